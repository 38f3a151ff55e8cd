"""Features of a state and an action, as products of state features and the action's code."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparse_lspi.arrays import Array, Vector
from sparse_lspi.features.base import FeatureMap
from sparse_lspi.features.layouts.action_code import ActionCode
from sparse_lspi.features.learned.units import Units
from sparse_lspi.solvers.operators import dense


@dataclass(frozen=True, eq=False)
class Products(FeatureMap):
    """Takes rows that hold an observation and then an action index.

    Any weights make a Q-function of the form state(s)·Θ·code(a), and `arrange` gives that Θ.
    """

    state: FeatureMap
    code: ActionCode

    def transform(self, x: Array) -> Array:
        seen, indices = np.split(x, [-len(self.code.levels)], axis=1)
        return self.combine(dense(self.state.transform(seen)), self.code.encode(indices))

    @abstractmethod
    def combine(self, states: Array, codes: Array) -> Array:
        """The features, from the state features and the codes of the same rows."""

    @abstractmethod
    def arrange(self, weights: Vector) -> Array: ...


@dataclass(frozen=True, eq=False)
class AllProducts(Products):
    """The state features times the first entry of the code, then times the second, and so on."""

    @cached_property
    def names(self) -> list[str]:
        own = self.state.names
        return [*own, *(f"{name} * {term}" for term in self.code.names for name in own)]

    def combine(self, states: Array, codes: Array) -> Array:
        return np.asarray(codes[:, :, None] * states[:, None]).reshape(len(states), -1)

    def arrange(self, weights: Vector) -> Array:
        return np.ascontiguousarray(weights.reshape(self.code.size, -1).T)


@dataclass(frozen=True, eq=False)
class UnitProducts(Products):
    """The networks' value and advantage, and two corrections for each unit of the first twin.

    One is the unit itself. The other is its part in the advantage: the unit times the effect of the
    action that the network has learned for it. So there are as many features for any actions.
    """

    state: Units

    @cached_property
    def names(self) -> list[str]:
        own = self.state.names[: 2 + self.state.width]
        return [*own, "network advantage", *(f"{name} * action" for name in own[2:])]

    @cached_property
    def start(self) -> Array:
        return np.isin(np.arange(self.size), (1, 2 + self.state.width)).astype(float)

    @cached_property
    def _effects(self) -> Array:
        return self.state.head * (np.arange(self.code.size) > 0)

    def combine(self, states: Array, codes: Array) -> Array:
        own = 2 + self.state.width
        features = np.empty((len(states), self.size))
        features[:, :own] = states[:, :own]
        features[:, own] = np.vecdot(states @ self._effects, codes)
        np.multiply(states[:, 2:own], codes @ self._effects[2:own].T, out=features[:, own + 1 :])
        return features

    def arrange(self, weights: Vector) -> Array:
        own = 2 + self.state.width
        arranged = weights[own] * self._effects
        arranged[:own, 0] = weights[:own]
        arranged[2:own] += weights[own + 1 :, None] * self._effects[2:own]
        return np.asarray(arranged)
