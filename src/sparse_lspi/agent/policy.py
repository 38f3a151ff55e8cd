"""The greedy policy of a linear Q-function."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from sparse_lspi.data.actions import Actions
from sparse_lspi.data.policies import require_legal
from sparse_lspi.data.spaces import Array, Coordinates
from sparse_lspi.data.transitions import require_finite
from sparse_lspi.features.layout import Layout
from sparse_lspi.solvers.operators import Vector

_WHOLE = int, np.integer
_MOST_REMEMBERED = 100_000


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
    _choices: dict[tuple[Any, bytes | None], int] = field(default_factory=dict, repr=False)
    """What was chosen in numbered states, which recur, by state and mask."""

    def act(self, observation: Any, mask: Any = None) -> Any:
        legal = None if mask is None else self.actions.mask(mask)
        if not isinstance(observation, _WHOLE) or len(self._choices) > _MOST_REMEMBERED:
            return self.actions.action(self._choose(observation, legal))
        key = observation, None if legal is None else legal.tobytes()
        if key not in self._choices:
            self._choices[key] = self._choose(observation, legal)
        return self.actions.action(self._choices[key])

    def act_many(self, observations: Array, masks: Array | None) -> Array:
        x = observations.reshape(len(observations), -1)
        require_finite(x, "the observations")
        best = self.q.restrict(self.q.scores(x, masks), masks).argmax(axis=1)
        return np.asarray(self.actions.table.take(best, axis=0))

    def _choose(self, observation: Any, legal: Array | None) -> int:
        x = self.coordinates.flatten(observation)[None]
        if np.count_nonzero(np.isfinite(x)) < x.size:  # The quickest test of a few numbers.
            require_finite(x, "the observation")
        legal = None if legal is None else require_legal(legal)[None]
        scores = self.q.restrict(self.q.scores(x, legal), legal)
        best = int(scores.argmax())
        if not abs(scores.item(best)) < np.inf:  # argmax stops at a NaN.
            raise ValueError(f"the features of the observation {observation} are not finite")
        return best
