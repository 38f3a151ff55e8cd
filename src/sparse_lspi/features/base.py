"""What a basis is: settings that, given a sample of observations, yield a feature map."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol, runtime_checkable

import numpy as np

from sparse_lspi.arrays import Array, Matrix
from sparse_lspi.data.actions import AnyActions
from sparse_lspi.data.pieces import in_pieces
from sparse_lspi.data.spaces import Coordinates
from sparse_lspi.data.transitions import Transitions


@dataclass(frozen=True, eq=False)
class Sample:
    """What a basis may look at to place its features.

    Attributes:
        coordinates: The names and bounds of the columns of `x`.
        x: One flat observation a row, as floats; for `ActionRows`, one legal action's row, in the
            space's own dtype.
        rng: The source of any random numbers, so that a seed fixes the features.
        actions: The agent's actions.
        batch: The transitions that `x` was drawn from.
        budget: How many transitions the agent will have in all, with those yet to be collected.
        batches: All the transitions so far, for a basis that learns.
        gamma: The discount.
        previous: The feature map that the last fit gave, if any.
        fresh: How many of the transitions have come since that fit.
        spent: The share of `learn`'s steps that have been taken. 0 in `fit`.
        admitted: The columns that the evaluator admits, for a basis that sets `admits_inputs`.
    """

    coordinates: Coordinates
    x: Array
    rng: np.random.Generator
    actions: AnyActions | None = None
    batch: Transitions | None = None
    budget: int = 0
    batches: Sequence[Transitions] = ()
    gamma: float = 0.0
    previous: "FeatureMap | None" = None
    fresh: int = 0
    spent: float = 0.0
    admitted: Array | None = None

    @property
    def columns(self) -> Array:
        """The positions of the coordinates that are admitted."""
        return np.arange(self.coordinates.size) if self.admitted is None else self.admitted


class FeatureMap(ABC):
    """A fixed function from rows of coordinates to rows of features.

    Make it a frozen dataclass of arrays and plain values, and agents that use it can be saved. A
    constant column, if there is one, becomes the agent's unpenalised intercept.

    >>> class Squares(FeatureMap):
    ...     names = ["constant", "x^2"]
    ...     def transform(self, x):
    ...         return np.column_stack([np.ones(len(x)), x[:, 0] ** 2])
    >>> Squares().values(np.array([[3.0]]), np.array([1.0, 2.0])).tolist()
    [19.0]
    """

    compact: ClassVar[bool] = False
    """True where `values` is cheap enough that expanded features need never be kept."""

    @property
    @abstractmethod
    def names(self) -> Sequence[str]:
        """A readable name for each feature."""

    @property
    def size(self) -> int:
        return len(self.names)

    @property
    def start(self) -> Array | None:
        """Weights for policy iteration to start from, if fitting the features has found some."""
        return None

    @property
    def columns_read(self) -> Array | None:
        """The positions of the coordinates that the features depend on, or None for all."""
        return None

    @abstractmethod
    def transform(self, x: Array) -> Matrix:
        """The features of each row of `x`: a float array or a CSR array of shape (n, size)."""

    def values(self, x: Array, weights: Array, legal: Array | None = None) -> Array:
        """`transform(x) @ weights`, for weights of shape (size,) or (size, actions).

        The result may hold anything finite in the rows where `legal` is false.
        """
        return in_pieces(lambda rows: self.transform(rows) @ weights, x)

    def fit(self, sample: Sample) -> "FeatureMap":
        """A feature map is also a basis, with nothing left to place."""
        return self


@runtime_checkable
class Basis(Protocol):
    """Settings from which features are made. `learn` fits them anew as its batch grows.

    >>> from sparse_lspi.features import RBF
    >>> isinstance(RBF(), Basis)
    True
    """

    def fit(self, sample: Sample) -> FeatureMap: ...
