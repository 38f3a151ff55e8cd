"""What a basis is: settings that, given a sample of observations, yield a feature map."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Protocol, runtime_checkable

import numpy as np

from sparse_lspi.data.actions import AnyActions
from sparse_lspi.data.spaces import Array, Coordinates
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.solvers.operators import Matrix


@dataclass(frozen=True, eq=False)
class Sample:
    """What a basis may look at to place its features.

    `x` has one flat observation a row, as floats; for `ActionRows`, one legal action's row, in the
    space's own dtype. `batch` holds the transitions that `x` was drawn from. `budget` is how
    many the agent will have in all, counting those that it has yet to collect.

    A basis that learns gets all the `batches`, the discount `gamma`, the `previous`
    feature map if there is one, and how many transitions are `fresh` since then.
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

    @cached_property
    def whole(self) -> Transitions | None:
        return Transitions.concatenate(self.batches) if self.batches else self.batch


class FeatureMap(ABC):
    """A fixed function from rows of coordinates to rows of features.

    Make it a frozen dataclass of arrays and plain values, and agents that use it can be saved. A
    constant column, if there is one, becomes the agent's unpenalised intercept.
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

    @abstractmethod
    def transform(self, x: Array) -> Matrix:
        """The features of each row of `x`: a float array or a CSR array of shape (n, size)."""

    def values(self, x: Array, weights: Array, legal: Array | None = None) -> Array:
        """`transform(x) @ weights`, for weights of shape (size,) or (size, actions).

        The result may hold anything finite in the rows where `legal` is false.
        """
        return self.transform(x) @ weights  # type: ignore[no-any-return]

    def fit(self, sample: Sample) -> "FeatureMap":
        """A feature map is also a basis, with nothing left to place."""
        return self


@runtime_checkable
class Basis(Protocol):
    """Settings from which features are made. `learn` fits them anew as its batch grows."""

    def fit(self, sample: Sample) -> FeatureMap: ...
