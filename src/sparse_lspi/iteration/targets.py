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
from sparse_lspi.data.episodes import link
from sparse_lspi.features.layouts.layout import Design
from sparse_lspi.iteration.policy import QFunction
from sparse_lspi.iteration.returns import lambda_targets

_TIE = 1e-10  # Relative. Without it, rounding makes tied actions swap for ever.


@dataclass(frozen=True)
class Targets:
    """The projection's `Rule` for the greedy policy of `previous`, or of Q = 0 at the start.

    `known` holds the answers for the segments of multi-step returns.
    """

    previous: QFunction | None
    gamma: float
    damping: float = 0.0
    gap: float = 0.0
    bounds: tuple[float, float] = (-np.inf, np.inf)
    known: dict[Segment, tuple[Array, Vector]] = field(default_factory=dict)

    @property
    def discount(self) -> float:
        return self.gamma * (1 - self.damping)

    def multistep(self, segments: Sequence[Segment]) -> "Targets":
        """The same with multi-step returns, which run on from one segment into the next."""
        if self.previous is None or not self.damping:
            return self
        parts = [self._assess(segment, *segment.designs(), True) for segment in segments]
        follows, *columns = zip(*parts, strict=True)
        batches = [segment.batch for segment in segments]
        links = [(b.episode_ids, b.episode_steps, b.terminated | b.truncated) for b in batches]
        following = link(*map(np.concatenate, zip(*links, strict=True))).following
        rewards = np.concatenate([batch.rewards for batch in batches])
        targets = self._targets(rewards, following, *map(np.concatenate, columns))
        answers = zip(follows, by_segment(targets, segments).values(), strict=True)
        return replace(self, known=dict(zip(segments, answers, strict=True)))

    def __call__(self, segment: Segment, here: Design, there: Design) -> tuple[Array, Vector]:
        if segment in self.known:
            return self.known[segment]
        follow, *columns = self._assess(segment, here, there, bool(self.gap))
        rewards = segment.batch.rewards
        if not (self.damping or self.gap or columns[1][columns[3] == 0].any()):
            return follow, rewards  # The projection has their sums already.
        return follow, self._targets(rewards, np.zeros(0), *columns)

    def _targets(
        self,
        rewards: Vector,
        following: Array,
        values: Vector,
        next_values: Vector,
        margins: Vector,
        solved: Vector,
    ) -> Vector:
        """The whole targets, less the share `solved` of V(s′) that the system finds itself."""
        code = self.previous.code if self.previous else None
        amounts = bool(code and code.ordered)
        trace = self.damping if len(following) else 0.0
        whole = lambda_targets(
            rewards, following, values, next_values, self.gamma, trace, margins, self.gap, amounts
        )
        return whole - self.gamma * solved * next_values

    def _assess(
        self, segment: Segment, here: Design, there: Design, margins: bool
    ) -> tuple[Array, Vector, Vector, Vector, Vector]:
        """The next actions, and then the last four arguments of `_targets`."""
        follow, ahead, live = self._next(segment, there)
        values = below = np.zeros(len(segment))
        if self.previous is not None:
            if margins:
                values, below = self._here(segment, here)
            bounded = np.clip(ahead, *self.bounds) * live
            live &= np.abs(bounded - ahead) <= _TIE * np.abs(ahead)
            values, ahead = np.clip(values, *self.bounds), bounded
        follow[~live] = NOWHERE
        return follow, values, ahead, below, live * (1 - self.damping)

    def _next(self, segment: Segment, there: Design) -> tuple[Array, Vector, Array]:
        """Each next state's greedy action and value, and whether the episode goes on there."""
        batch, q = segment.batch, self._q(segment)
        legal = batch.next_action_masks
        scores = q.restrict(self._scores(segment, there, batch.successors, legal), legal)
        follow = q.bootstrap(scores, legal)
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
        value = q.at(scores, q.bootstrap(scores, legal))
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
