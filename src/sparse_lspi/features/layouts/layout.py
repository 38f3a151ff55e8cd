"""The four ways in which features make a Q-function.

`PerAction`: Q(s, a) = φ(s)·θ_a, one block of weights per action.
`SharedWeights`: Q(s, a) = φ(s, a)·θ, one row of features per action.
`Coded`: Q(s, a) = φ(s)·Θ·code(a), where Θ is made from weights that all actions share.
`Searched`: Q(s, a) = φ(s, a)·θ for actions that are too many to list.

A layout's `design` for some observations is their design matrix: the features, one row for each.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, TypeAlias

import numpy as np
from scipy import sparse

from sparse_lspi.arrays import Array, Matrix, Vector
from sparse_lspi.data.actions import Actions, AnyActions
from sparse_lspi.data.spaces import Coordinates
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.base import FeatureMap
from sparse_lspi.features.function import ActionCalls
from sparse_lspi.features.layouts.action_code import ActionCode, Chooser
from sparse_lspi.features.layouts.products import AllProducts, Products, UnitProducts
from sparse_lspi.features.learned.joint import JointUnits, Search
from sparse_lspi.features.learned.units import Units
from sparse_lspi.solvers.operators import dense


@dataclass(frozen=True, eq=False)
class StateDesign:
    """The features of some observations, for `PerAction`."""

    matrix: Matrix

    def q_values(self, weights: Vector, legal: Array | None = None) -> Array:
        by_action = weights.reshape(-1, self.matrix.shape[1]).T
        if sparse.issparse(self.matrix):
            return np.asarray(self.matrix @ by_action)
        # BLAS copies the factors of a large product first, which doubles the time of a thin one.
        scores = np.empty((len(self.matrix), by_action.shape[1]))
        step = max(64, 1000 // by_action.shape[1])
        for start in range(0, len(scores), step):
            rows = slice(start, start + step)
            np.matmul(self.matrix[rows], by_action, out=scores[rows])
        return scores

    def rows(self, index: Array | slice, actions: Array) -> Matrix:
        return self.matrix[index]

    def at(self, actions: Array, weights: Vector) -> Vector:
        """Q for one action a row."""
        return np.asarray(self.q_values(weights)[np.arange(len(actions)), actions])

    def every(self, stride: int) -> "StateDesign":
        return StateDesign(self.matrix[::stride]) if stride > 1 else self


@dataclass(frozen=True, eq=False)
class ActionDesign:
    """One row per observation and action, for `SharedWeights`.

    With `features` the rows are kept unexpanded, and the features are computed when asked for.
    """

    matrix: Matrix
    n_actions: int
    features: FeatureMap | None = None

    def q_values(self, weights: Vector, legal: Array | None = None) -> Array:
        if self.features is None:
            return np.asarray(self.matrix @ weights).reshape(-1, self.n_actions)
        flat = None if legal is None else legal.ravel()
        return self.features.values(self.matrix, weights, flat).reshape(-1, self.n_actions)

    def rows(self, index: Array | slice, actions: Array) -> Matrix:
        if self.n_actions > 1:
            index = np.arange(0, self.matrix.shape[0], self.n_actions)[index] + actions
        chosen = self.matrix[index]
        return chosen if self.features is None else self.features.transform(chosen)

    def at(self, actions: Array, weights: Vector) -> Vector:
        wanted = actions[:, None] == np.arange(self.n_actions)
        return np.asarray(self.q_values(weights, wanted)[wanted])

    def every(self, stride: int) -> "ActionDesign":
        if stride == 1:
            return self
        index = np.arange(self.matrix.shape[0]).reshape(-1, self.n_actions)[::stride].ravel()
        return ActionDesign(self.matrix[index], self.n_actions, self.features)


@dataclass(frozen=True, eq=False)
class CodedDesign:
    """The state features of some observations, for `Coded`."""

    matrix: Array
    layout: "Coded"

    def q_values(self, weights: Vector, legal: Array | None = None) -> Array:
        return np.asarray(self.matrix @ self.layout.arrange(weights))

    def rows(self, index: Array | slice, actions: Array) -> Array:
        features = self.layout.features
        return features.combine(self.matrix[index], features.code.encode(actions))

    def at(self, actions: Array, weights: Vector) -> Vector:
        features = self.layout.features
        return features.code.value(self.matrix @ features.arrange(weights), actions)

    def every(self, stride: int) -> "CodedDesign":
        return CodedDesign(self.matrix[::stride], self.layout)


@dataclass(frozen=True, eq=False)
class SearchedDesign:
    """What the networks read in some observations, for `Searched`. These are their scores too."""

    matrix: Array
    layout: "Searched"

    def q_values(self, weights: Vector, legal: Array | None = None) -> Array:
        return self.matrix

    def rows(self, index: Array | slice, actions: Array) -> Array:
        return self.layout.features.combine(self.matrix[index], actions)

    def at(self, actions: Array, weights: Vector) -> Vector:
        return self.layout.chooser(weights).value(self.matrix, actions)

    def every(self, stride: int) -> "SearchedDesign":
        return SearchedDesign(self.matrix[::stride], self.layout)


Design: TypeAlias = StateDesign | ActionDesign | CodedDesign | SearchedDesign


class _Layout:
    """By default the actions are listed, and share one block of weights."""

    @property
    def blocks(self) -> int:
        return 1

    @property
    def index_shape(self) -> tuple[int, ...]:
        """Of one action's index."""
        return ()

    def arrange(self, weights: Vector) -> Array:
        """The weights in the form that `q_values` takes."""
        return weights

    def chooser(self, arranged: Array) -> Chooser | None:
        return None


@dataclass(frozen=True, eq=False)
class PerAction(_Layout):
    features: FeatureMap
    n_actions: int

    @property
    def blocks(self) -> int:
        return self.n_actions

    def design(self, observations: Array) -> Design:
        return StateDesign(_expanded(self.features, observations.reshape(len(observations), -1)))

    def arrange(self, weights: Vector) -> Array:
        return np.ascontiguousarray(weights.reshape(self.n_actions, -1).T)

    def q_values(self, x: Array, arranged: Array, legal: Array | None) -> Array:
        """Q for flat observations `x`, of shape (n, actions)."""
        return self.features.values(x, arranged)


@dataclass(frozen=True, eq=False)
class SharedWeights(_Layout):
    features: FeatureMap
    n_actions: int

    def design(self, observations: Array) -> Design:
        rows = self._rows(observations)
        if self.features.compact:
            return ActionDesign(rows, self.n_actions, self.features)
        return ActionDesign(_expanded(self.features, rows), self.n_actions)

    def q_values(self, x: Array, arranged: Array, legal: Array | None) -> Array:
        return ActionDesign(self._rows(x), self.n_actions, self.features).q_values(arranged, legal)

    @cached_property
    def _takes_action(self) -> bool:
        return isinstance(self.features, ActionCalls)

    def _rows(self, observations: Array) -> Array:
        n = len(observations)
        if not self._takes_action:
            return observations.reshape(n * self.n_actions, -1)
        repeated = np.repeat(observations.reshape(n, -1), self.n_actions, axis=0)
        return np.column_stack([repeated, np.tile(np.arange(self.n_actions), n)])


@dataclass(frozen=True, eq=False)
class Coded(_Layout):
    """With `n_actions` of 0 the actions are factored, and a state's scores are its outputs."""

    features: Products
    n_actions: int

    @property
    def index_shape(self) -> tuple[int, ...]:
        return (len(self.features.code.levels),)

    def chooser(self, arranged: Array) -> Chooser | None:
        return None if self.n_actions else self.features.code

    def design(self, observations: Array) -> Design:
        x = observations.reshape(len(observations), -1)
        return CodedDesign(dense(_expanded(self.features.state, x)), self)

    def arrange(self, weights: Vector) -> Array:
        arranged = self.features.arrange(weights)
        if not self.n_actions:
            return arranged
        own = arranged[:, 1:]
        return np.asarray(arranged[:, :1] + own - own.mean(axis=1, keepdims=True))

    def q_values(self, x: Array, arranged: Array, legal: Array | None) -> Array:
        return self.features.state.values(x, arranged)


@dataclass(frozen=True, eq=False)
class Searched(_Layout):
    features: JointUnits
    n_actions: ClassVar[int] = 0

    @property
    def index_shape(self) -> tuple[int, ...]:
        return (len(self.features.levels),)

    def design(self, observations: Array) -> Design:
        x = observations.reshape(len(observations), -1)
        return SearchedDesign(self.features.inputs.portable(x), self)

    def chooser(self, arranged: Array) -> Search:
        return Search(self.features, arranged)

    def q_values(self, x: Array, arranged: Array, legal: Array | None) -> Array:
        return self.features.inputs.portable(x)


Layout: TypeAlias = PerAction | SharedWeights | Coded | Searched


def layout_for(features: FeatureMap, coordinates: Coordinates, actions: AnyActions) -> Layout:
    listed = actions.size if isinstance(actions, Actions) else 0
    if coordinates.action_rows or isinstance(features, ActionCalls):
        return SharedWeights(features, listed)
    if isinstance(features, JointUnits):
        return Searched(features)
    if isinstance(features, Units):
        return Coded(UnitProducts(features, ActionCode.of(actions)), listed)
    if listed:
        return PerAction(features, listed)
    return Coded(AllProducts(features, ActionCode.of(actions)), listed)


def basis_of(layout: Layout) -> FeatureMap:
    """The feature map that the basis fitted."""
    return layout.features.state if isinstance(layout, Coded) else layout.features


def is_one_hot(layout: Layout, batch: Transitions) -> bool:
    """Whether the features are a table's on this batch: a single 1 in each row."""
    if layout.index_shape:
        return False
    for part in (batch[:16], batch):  # A few rows rule most features out.
        rows = layout.design(part.observations).rows(slice(None), np.zeros(len(part), dtype=int))
        if not (((rows != 0).sum(axis=1) == 1) & (rows.sum(axis=1) == 1)).all():
            return False
    return layout.features.size > 1 or bool(sparse.issparse(rows))


def _expanded(features: FeatureMap, x: Array) -> Matrix:
    matrix = features.transform(x)
    if not sparse.issparse(matrix):
        matrix = np.asarray(matrix, dtype=float)
    if matrix.shape != (len(x), features.size):
        raise ValueError(
            f"{type(features).__name__}.transform returned shape {matrix.shape} for {len(x)} rows "
            f"and {features.size} names; check_basis explains what a basis must do"
        )
    return sparse.csr_array(matrix, dtype=float) if sparse.issparse(matrix) else matrix
