"""The greedy policy of a linear Q-function."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sparse_lspi.data.actions import Actions
from sparse_lspi.data.policies import require_legal
from sparse_lspi.data.spaces import Array, Coordinates
from sparse_lspi.data.transitions import require_finite
from sparse_lspi.features.layout import Layout
from sparse_lspi.solvers.operators import Vector


@dataclass(frozen=True, eq=False)
class QFunction:
    """Features and their weights.

    The weights give scores, whose margins below the best action are those of Q widened by
    1/(1 − `gap`). Actions that are not `tried` had no data, and are chosen only for want of others.
    """

    layout: Layout
    weights: Vector
    gap: float = 0.0
    tried: Array | None = None

    def scores(self, x: Array, legal: Array | None = None) -> Array:
        """For flat observations, one a row."""
        return self.layout.q_values(x, self._arranged, legal)

    def q_values(self, x: Array, legal: Array | None = None) -> Array:
        scores = self.scores(x)
        best = self.restrict(scores, legal).max(axis=1, keepdims=True)
        return np.asarray(scores + self.gap * (best - scores))

    def restrict(self, scores: Array, legal: Array | None) -> Array:
        """The scores, with −∞ for the actions that may not be chosen."""
        if self.tried is not None:
            known = self.tried if legal is None else legal & self.tried
            legal = known if legal is None else np.where(known.any(1, keepdims=True), known, legal)
        return scores if legal is None else np.where(legal, scores, -np.inf)

    @cached_property
    def _arranged(self) -> Array:
        return self.layout.arrange(self.weights)


@dataclass(frozen=True, eq=False)
class GreedyPolicy:
    q: QFunction
    coordinates: Coordinates
    actions: Actions

    def act(self, observation: Any, mask: Any = None) -> Any:
        x = self.coordinates.flatten(observation)[None]
        legal = None if mask is None else require_legal(self.actions.mask(mask))[None]
        scores = self.q.restrict(self.q.scores(x, legal), legal)
        best = int(scores.argmax())
        if not abs(scores.item(best)) < np.inf:  # argmax stops at a NaN.
            require_finite(x, "the observation")
            raise ValueError(f"the features of the observation {observation} are not finite")
        return self.actions.action(best)

    def act_many(self, observations: Array, masks: Array | None) -> Array:
        x = observations.reshape(len(observations), -1)
        require_finite(x, "the observations")
        best = self.q.restrict(self.q.scores(x, masks), masks).argmax(axis=1)
        return self.actions.table.take(best, axis=0)
