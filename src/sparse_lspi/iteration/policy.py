"""The greedy policy of a linear Q-function."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from sparse_lspi.arrays import Array, Vector
from sparse_lspi.data.actions import AnyActions
from sparse_lspi.data.pieces import in_pieces
from sparse_lspi.data.spaces import Coordinates
from sparse_lspi.data.transitions import require_finite
from sparse_lspi.features.layouts.action_code import Chooser
from sparse_lspi.features.layouts.layout import Layout
from sparse_lspi.features.layouts.portable import portable_scores
from sparse_lspi.features.memory import Memory

_FEW_NUMBERS, _MOST_REMEMBERED = 8, 100_000


@dataclass(frozen=True, eq=False)
class QFunction:
    """Features and their weights.

    The weights give scores, whose margins below the best action are those of Q widened by
    1/(1 − `gap`). Actions that are not `tried` had no data, and are chosen only for want of others.
    After `fit`, the action keeps to the log's `support` (see `offline`), values are held within
    the `bounds` of its returns, and the log can be recognised by `trained_on`. With a `memory`,
    the rows that it is given must end with that.
    """

    layout: Layout
    weights: Vector
    gap: float = 0.0
    tried: Array | None = None
    support: Any = None
    bounds: tuple[float, float] = (-np.inf, np.inf)
    trained_on: Any = None
    memory: Memory | None = None

    def scores(self, x: Array, legal: Array | None = None) -> Array:
        """For flat observations, one a row."""
        return self.layout.q_values(x, self._arranged, legal)

    def q_values(self, x: Array, legal: Array | None = None) -> Array:
        scores = self.scores(x)
        allowed = self.supported(x, scores, legal)
        best = self.restrict(scores, allowed).max(axis=1, keepdims=True)
        values = np.clip(scores + self.gap * (best - scores), *self.bounds)
        if self.support and allowed is not None:
            # An action that the log does not support ranks below the chosen one.
            cap = np.maximum(np.nextafter(np.clip(best, *self.bounds), -np.inf), self.bounds[0])
            values = np.where(allowed, values, np.minimum(values, cap))
        return np.asarray(values)

    def q_values_of(self, x: Array, legal: Array | None, indices: Array) -> Vector:
        """For one flat observation, the values of some factored actions."""
        scores = self.scores(x)
        best, own = self.at(scores, self.best(scores, legal)), self.at(scores, indices)
        return np.asarray(np.clip(own + self.gap * (best - own), *self.bounds))

    def supported(self, x: Array, scores: Array, legal: Array | None) -> Array | None:
        """The legal actions that the log supports; for a `Box`, their range."""
        return legal if self._allowing is None else self._allowing(x, legal, scores)

    def restrict(self, scores: Array, legal: Array | None) -> Array:
        """The scores of listed actions, with −∞ for those that may not be chosen."""
        return scores if self.code else restrict(scores, legal, self.tried)

    def best(self, scores: Array, legal: Array | None) -> Array:
        """The indices of the greedy actions, for scores that have been restricted."""
        return self.code.best(scores, legal) if self.code else np.asarray(scores.argmax(axis=1))

    def bootstrap(self, scores: Array, legal: Array | None) -> Array:
        """The actions whose values are bootstrapped from: `best`, or a quick guess at them."""
        return self.code.guess(scores, legal) if self.code else self.best(scores, legal)

    def at(self, scores: Array, indices: Array) -> Vector:
        """The score of one action a row."""
        if self.code:
            return self.code.value(scores, indices)
        return np.asarray(scores[np.arange(len(scores)), indices])

    def choose(self, x: Array, legal: Array | None) -> Array:
        """The indices of the greedy actions for flat observations, within masks and support."""
        if len(x) > 1 or x.size > _FEW_NUMBERS or x.dtype.kind == "f":
            return self._choosing(x, legal, self.scores)
        key = x.dtype, x.tobytes(), None if legal is None else legal.tobytes()
        if (chosen := self._chosen.get(key)) is None:
            chosen = self._choosing(x, legal, self.scores)
            if len(self._chosen) < _MOST_REMEMBERED:
                self._chosen[key] = chosen
        return chosen.copy()

    @property
    def portable(self) -> Callable[[Array, Array | None], Array]:
        """`choose`, as a function that needs numpy alone. Not every basis has one."""
        return partial(self._choosing, score=portable_scores(self.layout, self._arranged))

    @cached_property
    def code(self) -> Chooser | None:
        """What makes values and choices of the scores, where actions are factored."""
        return self.layout.chooser(self._arranged)

    @cached_property
    def _chosen(self) -> dict[Any, Array]:
        """What was chosen in numbered states, which recur, by state and mask."""
        return {}

    @cached_property
    def _arranged(self) -> Array:
        return self.layout.arrange(self.weights)

    @cached_property
    def _choosing(self) -> Callable[..., Array]:
        best = self.code.best if self.code else partial(best_listed, tried=self.tried)
        return partial(greedy_indices, best=best, allow=self._allowing)

    @cached_property
    def _allowing(self) -> Callable[..., Array] | None:
        allow = None if self.support is None else self.support.portable
        if allow is not None and self.code and not self.code.additive:
            return partial(without_scores, allow=allow)
        return allow


def without_scores(
    x: Array, legal: Array | None, scores: Array, allow: Callable[..., Array]
) -> Array:
    return allow(x, legal)


def greedy_indices(
    x: Array,
    legal: Array | None,
    score: Callable[[Array, Array | None], Array],
    best: Callable[[Array, Array | None], Array],
    allow: Callable[..., Array] | None,
) -> Array:
    """The index of the `best` allowed action by `score`, for each flat observation."""
    scores = score(x, legal)
    if not math.isfinite(scores.sum()):
        row = x[np.isfinite(scores).all(axis=1).argmin()]
        raise ValueError(f"the features of the observation {row} are not finite")
    return best(scores, legal if allow is None else allow(x, legal, scores))


def best_listed(scores: Array, legal: Array | None, tried: Array | None) -> Array:
    return np.asarray(restrict(scores, legal, tried).argmax(axis=1))


def restrict(scores: Array, legal: Array | None, tried: Array | None) -> Array:
    """−∞ for the illegal actions, and for those not `tried` where a tried one is legal."""
    if tried is not None:
        known = tried if legal is None else legal & tried
        legal = known if legal is None else np.where(known.any(1, keepdims=True), known, legal)
    return scores if legal is None else np.where(legal, scores, -np.inf)


@dataclass(frozen=True, eq=False)
class GreedyPolicy:
    q: QFunction
    coordinates: Coordinates
    actions: AnyActions

    def act(self, observation: Any, mask: Any = None) -> Any:
        legal = None if mask is None else self.actions.require_legal(self.actions.mask(mask))[None]
        x = self.coordinates.flatten(observation)[None]
        return self.actions.action(self.q.choose(x, legal)[0])

    def act_many(self, observations: Array, masks: Array | None) -> Array:
        x = observations.reshape(len(observations), -1)
        require_finite(x, "the observations")
        return self.actions.actions(in_pieces(self.q.choose, x, masks))
