"""One feature per state."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from sparse_lspi.arrays import Array, Matrix
from sparse_lspi.features.base import FeatureMap, Sample
from sparse_lspi.features.placing.sizes import require_sparse_fit


@dataclass(frozen=True)
class Tabular:
    """A one-hot code of the whole observation, which must be made of bounded whole numbers.

    >>> from sparse_lspi import LSPI
    >>> LSPI("CliffWalking-v1", Tabular(), seed=0).learn(300).weights.shape
    (4, 48)
    """

    def fit(self, sample: Sample) -> "JointCode":
        coordinates = sample.coordinates
        if not coordinates.levels.all():
            name = coordinates.names[int(coordinates.levels.argmin())]
            raise ValueError(f"Tabular needs bounded whole numbers, but {name} is not one")
        require_sparse_fit(
            self,
            math.prod(coordinates.levels.tolist()),
            "choose a basis that generalises, or observe a Box where the numbers have an order",
        )
        return JointCode(coordinates.names, coordinates.low.astype(np.int64), coordinates.levels)


@dataclass(frozen=True, eq=False)
class JointCode(FeatureMap):
    labels: tuple[str, ...]
    low: Array
    levels: Array

    @cached_property
    def names(self) -> list[str]:
        states = np.arange(self.size)[:, None] // self._strides % self.levels + self.low
        # A category's flags are named "input=label" already, and only the one that is set is told.
        flags = ["=" in label and n == 2 for label, n in zip(self.labels, self.levels, strict=True)]
        return [
            ", ".join(
                label if flag else f"{label}={value}"
                for label, flag, value in zip(self.labels, flags, state, strict=True)
                if value or not flag
            )
            for state in states.tolist()
        ]

    @property
    def size(self) -> int:
        return math.prod(self.levels.tolist())

    def transform(self, x: Array) -> Matrix:
        n = len(x)
        return sparse.csr_array((np.ones(n), self.states(x), np.arange(n + 1)), (n, self.size))

    def values(self, x: Array, weights: Array, legal: Array | None = None) -> Array:
        return weights[self.states(x)]

    @cached_property
    def _strides(self) -> Array:
        return self.size // np.cumprod(self.levels)

    @cached_property
    def states(self) -> Callable[[Array], Array]:
        """Gives the number of each row's state."""
        return partial(
            state_numbers,
            labels=self.labels,
            low=self.low,
            levels=self.levels,
            strides=self._strides,
        )

    @property
    def portable_values(self) -> Callable[[Array, Array], Array]:
        return partial(table_values, states=self.states)


def table_values(x: Array, weights: Array, states: Callable[[Array], Array]) -> Array:
    return weights[states(x)]


def state_numbers(
    x: Array, labels: tuple[str, ...], low: Array, levels: Array, strides: Array
) -> Array:
    offsets = x - low
    inside = (offsets >= 0) & (offsets < levels)
    if offsets.dtype.kind == "f":
        inside &= offsets == np.floor(offsets)
    if not inside.all():
        row, column = np.argwhere(~inside)[0]
        raise ValueError(
            f"an observation has {labels[column]} = {x[row, column]}, but its space holds "
            f"the whole numbers from {low[column]} to {low[column] + levels[column] - 1}"
        )
    return np.asarray(offsets @ strides, dtype=np.intp)
