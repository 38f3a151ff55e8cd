"""From the previous Q-function to the next actions and targets of one policy iteration.

With damping d, gap α and previous values V, the system has discount γ(1 − d) and targets

    r + γ·d·G(s′) + α·(Q(s, a) − V(s)),

where G(s′) is V(s′) or, for multi-step returns, the λ-return from s′ with λ = d. Either way M and
its factor stay as they are. Where V(s′) is clipped, its bound takes the place of the bootstrap.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sparse_lspi.arrays import Array, Vector
from sparse_lspi.bellman.segment import NOWHERE, Segment, by_segment, has_action
from sparse_lspi.data.returns import later_errors
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.layouts.layout import Design
from sparse_lspi.iteration.policy import QFunction

_TIE = 1e-10  # Relative. Without it, rounding makes tied actions swap for ever.


@dataclass(frozen=True)
class Targets:
    """The projection's `Rule` for the greedy policy of `previous`, or of Q = 0 at the start.

    `later` holds G(s′) − V(s′) for each segment, where that is not 0.
    """

    previous: QFunction | None
    gamma: float
    damping: float = 0.0
    gap: float = 0.0
    bounds: tuple[float, float] = (-np.inf, np.inf)
    later: dict[Segment, Vector] = field(default_factory=dict)

    @property
    def discount(self) -> float:
        return self.gamma * (1 - self.damping)

    def multistep(self, segments: Sequence[Segment]) -> "Targets":
        """The same with multi-step returns, which run on from one segment into the next."""
        if self.previous is None or not self.damping:
            return self
        parts = []
        for segment in segments:
            here, there = segment.designs()
            _, next_value, live = self._next(segment, there)
            value, margin = self._here(segment, here)
            value, next_value = np.clip([value, next_value], *self.bounds)
            parts.append([value, next_value * live, margin])
        batch = Transitions.concatenate([segment.batch for segment in segments])
        values, next_values, margins = np.hstack(parts)
        code = self.previous.code
        strayed = not (code and code.ordered) and margins < 0
        later = later_errors(batch, values, next_values, self.gamma, self.damping, strayed)
        return replace(self, later=by_segment(later, segments))

    def __call__(self, segment: Segment, here: Design, there: Design) -> tuple[Array, Vector]:
        follow, value, live = self._next(segment, there)
        targets = segment.batch.rewards
        if self.previous is not None:
            bounded = np.clip(value, *self.bounds)
            clipped = live & (np.abs(bounded - value) > _TIE * np.abs(value))
            if self.damping or clipped.any():
                damped = self.damping * (value + self.later.get(segment, 0.0))
                targets = targets + self.gamma * np.where(clipped, bounded, damped)
            if self.gap:
                targets = targets + self.gap * self._here(segment, here)[1]
            live &= ~clipped
        follow[~live] = NOWHERE
        return follow, targets

    def _next(self, segment: Segment, there: Design) -> tuple[Array, Vector, Array]:
        """Each next state's greedy action and value, and whether the episode goes on there."""
        batch, q = segment.batch, self._q(segment)
        legal = batch.next_action_masks
        scores = q.restrict(self._scores(segment, there, batch.successors, legal), legal)
        follow = q.best(scores, legal)
        value = q.at(scores, follow)
        live = ~batch.terminated & (value > -np.inf)
        value = np.where(live, value, 0.0)
        if q.code is None:
            tied = q.at(scores, segment.follow) >= value - _TIE * np.abs(value)
            follow = np.where(tied & has_action(segment.follow), segment.follow, follow)
        return follow, value, live

    def _here(self, segment: Segment, here: Design) -> tuple[Vector, Vector]:
        """Each state's value, and how far the action taken scores below it."""
        legal, q = segment.batch.action_masks, self._q(segment)
        if legal is not None and q.code is None:  # An action that was taken counts as legal.
            legal = legal | (np.arange(legal.shape[1]) == segment.actions[:, None])
        scores = q.restrict(self._scores(segment, here, segment.batch.observations, legal), legal)
        value = q.at(scores, q.best(scores, legal))
        margin = np.minimum(q.at(scores, segment.actions) - value, 0.0)
        return value, np.where(margin > -np.inf, margin, 0.0)

    def _q(self, segment: Segment) -> QFunction:
        layout = segment.layout
        return self.previous or QFunction(layout, np.zeros(layout.blocks * layout.features.size))

    def _scores(self, segment: Segment, design: Design, x: Any, legal: Array | None) -> Array:
        q = self._q(segment)
        if q.layout is segment.layout:
            return design.q_values(q.weights, legal)
        return q.scores(np.asarray(x).reshape(len(x), -1), legal)
