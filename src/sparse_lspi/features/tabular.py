"""One feature per state."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from sparse_lspi.data.spaces import Array
from sparse_lspi.features.base import FeatureMap, Sample
from sparse_lspi.features.sizes import require_sparse_fit
from sparse_lspi.solvers.operators import Matrix


@dataclass(frozen=True)
class Tabular:
    """A one-hot code of the whole observation, which must be made of bounded whole numbers."""

    def fit(self, sample: Sample) -> FeatureMap:
        coordinates = sample.coordinates
        if not coordinates.levels.all():
            name = coordinates.names[int(coordinates.levels.argmin())]
            raise ValueError(f"Tabular needs bounded whole numbers, but {name} is not one")
        require_sparse_fit(
            self,
            math.prod(coordinates.levels.tolist()),
            "choose a basis that generalises, or leave the choice to the agent",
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
        pattern = ", ".join(label.replace("%", "%%") + "=%d" for label in self.labels)
        return [pattern % tuple(state) for state in states.tolist()]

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

    def states(self, x: Array) -> Array:
        """The number of each row's state."""
        offsets = x - self.low
        inside = (offsets >= 0) & (offsets < self.levels)
        if offsets.dtype.kind == "f":
            inside &= offsets == np.floor(offsets)
        if not inside.all():
            row, column = np.argwhere(~inside)[0]
            raise ValueError(
                f"an observation has {self.labels[column]} = {x[row, column]}, but its space holds "
                f"the whole numbers from {self.low[column]} to "
                f"{self.low[column] + self.levels[column] - 1}"
            )
        return np.asarray(offsets @ self._strides, dtype=np.intp)
