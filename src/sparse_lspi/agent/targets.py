"""From the previous Q-function to the next actions and targets of one policy iteration.

With damping d, gap α and previous values V, the system has discount γ(1 − d) and targets

    r + γ·d·V(s′) + α·(Q(s, a) − V(s)).

Where V(s′) is clipped, its bound takes the place of the whole bootstrap.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sparse_lspi.agent.policy import QFunction
from sparse_lspi.bellman.segment import NOWHERE, Segment
from sparse_lspi.data.spaces import Array
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.layout import Table
from sparse_lspi.solvers.operators import Vector

_TIE = 1e-10  # Relative. Without it, rounding makes tied actions swap for ever.


@dataclass(frozen=True)
class Targets:
    """The projection's `Rule` for the greedy policy of `previous`, or of Q = 0 at the start."""

    previous: QFunction | None
    gamma: float
    damping: float = 0.0
    gap: float = 0.0
    bounds: tuple[float, float] = (-np.inf, np.inf)

    @property
    def discount(self) -> float:
        return self.gamma * (1 - self.damping)

    def __call__(self, segment: Segment, here: Table, there: Table) -> tuple[Array, Vector]:
        batch, rows = segment.batch, np.arange(len(segment))
        scores = self._scores(segment, there, batch.next_observations, batch.next_action_masks)
        follow = scores.argmax(axis=1)
        value = scores[rows, follow]
        live = ~batch.terminated & (value > -np.inf)
        value = np.where(live, value, 0.0)
        tied = scores[rows, segment.follow] >= value - _TIE * np.abs(value)
        follow = np.where(tied & (segment.follow != NOWHERE), segment.follow, follow)
        targets = batch.rewards
        if self.previous is None:
            return np.where(live, follow, NOWHERE), targets

        bounded = np.clip(value, *self.bounds)
        clipped = live & (np.abs(bounded - value) > _TIE * np.abs(value))
        if self.damping or clipped.any():
            targets = targets + self.gamma * np.where(clipped, bounded, self.damping * value)
        if self.gap:
            legal = batch.action_masks
            if legal is not None:  # An action that was taken counts as legal.
                legal = legal | (np.arange(legal.shape[1]) == segment.actions[:, None])
            scores = self._scores(segment, here, batch.observations, legal)
            margin = scores[rows, segment.actions] - scores[rows, scores.argmax(axis=1)]
            targets = targets + self.gap * np.where(margin > -np.inf, margin, 0.0)
        return np.where(live & ~clipped, follow, NOWHERE), targets

    def _scores(self, segment: Segment, table: Table, x: Array, legal: Array | None) -> Array:
        if self.previous is None:
            zeros = np.zeros((len(segment), segment.layout.n_actions))
            return zeros if legal is None else np.where(legal, zeros, -np.inf)
        if self.previous.layout is segment.layout:
            return self.previous.restrict(table.q_values(self.previous.weights, legal), legal)
        return self.previous.restrict(self.previous.scores(x.reshape(len(x), -1), legal), legal)


def value_bounds(batches: Iterable[Transitions], gamma: float) -> tuple[float, float]:
    """The least and greatest discounted return that the rewards seen can add up to.

    A return is a weighted mean of the last reward and of the others kept up for ever.
    """
    ends = []
    for batch in batches:
        for chosen, last in ((batch.terminated, True), (~batch.terminated, False)):
            if chosen.any():
                rewards = batch.rewards[chosen]
                ends += [r if last else _for_ever(r, gamma) for r in (rewards.min(), rewards.max())]
    low, high = float(min(ends)), float(max(ends))
    # Undiscounted and unending, every return is infinite: no finite value is out of bounds.
    return (-np.inf if low == np.inf else low), (np.inf if high == -np.inf else high)


def _for_ever(reward: float, gamma: float) -> float:
    return reward / (1 - gamma) if gamma < 1 else reward and float(np.copysign(np.inf, reward))
