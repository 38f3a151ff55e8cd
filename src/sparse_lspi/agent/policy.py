"""The greedy policy of a linear Q-function."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from sparse_lspi.agent.fingerprint import Fingerprint
from sparse_lspi.agent.support import Support
from sparse_lspi.data.actions import Actions
from sparse_lspi.data.masks import require_legal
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
    After `fit`, the choice keeps to the log's `support`, values are held within the `bounds` of its
    returns, and the log can be recognised by `trained_on`.
    """

    layout: Layout
    weights: Vector
    gap: float = 0.0
    tried: Array | None = None
    support: Support | None = None
    bounds: tuple[float, float] = (-np.inf, np.inf)
    trained_on: Fingerprint | None = None

    def scores(self, x: Array, legal: Array | None = None) -> Array:
        """For flat observations, one a row."""
        return self.layout.q_values(x, self._arranged, legal)

    def q_values(self, x: Array, legal: Array | None = None) -> Array:
        scores = self.scores(x)
        allowed = self.supported(x, scores, legal)
        best = self.restrict(scores, allowed).max(axis=1, keepdims=True)
        values = np.clip(scores + self.gap * (best - scores), *self.bounds)
        if (
            self.support and allowed is not None
        ):  # What the log cannot vouch for ranks below the choice.
            cap = np.maximum(np.nextafter(np.clip(best, *self.bounds), -np.inf), self.bounds[0])
            values = np.where(allowed, values, np.minimum(values, cap))
        return np.asarray(values)

    def supported(self, x: Array, scores: Array, legal: Array | None) -> Array | None:
        """The legal actions that the log supports."""
        return legal if self.support is None else self.support.portable(x, legal, scores)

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
        scores = self.q.scores(x, masks)
        best = self.q.restrict(scores, self.q.supported(x, scores, masks)).argmax(axis=1)
        return self.actions.actions(best)

    def _choose(self, observation: Any, legal: Array | None) -> int:
        x = self.coordinates.flatten(observation)[None]
        legal = None if legal is None else require_legal(legal)[None]
        scores = self.q.scores(x, legal)
        scores = self.q.restrict(scores, self.q.supported(x, scores, legal))
        best = int(scores.argmax())
        if not abs(scores.item(best)) < np.inf:  # argmax stops at a NaN.
            raise ValueError(f"the features of the observation {observation} are not finite")
        return best
