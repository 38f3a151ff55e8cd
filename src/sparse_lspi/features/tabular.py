"""One feature per state."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from sparse_lspi.data.limits import require_memory
from sparse_lspi.data.spaces import Array
from sparse_lspi.features.base import FeatureMap, Sample
from sparse_lspi.solvers.operators import Matrix

_BYTES_PER_STATE = 1000  # Its name, and its entries in the vectors of a few actions.


@dataclass(frozen=True)
class Tabular:
    """A one-hot code of the whole observation, which must be made of bounded whole numbers."""

    def fit(self, sample: Sample) -> FeatureMap:
        coordinates = sample.coordinates
        if not coordinates.levels.all():
            name = coordinates.names[int(coordinates.levels.argmin())]
            raise ValueError(f"Tabular needs bounded whole numbers, but {name} is not one")
        states = math.prod(coordinates.levels.tolist())
        require_memory(
            min(states, 10**300) * _BYTES_PER_STATE,
            f"a table of {states:,} states",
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
        states = np.indices(tuple(self.levels)).reshape(len(self.levels), -1).T + self.low
        pattern = ", ".join(label.replace("%", "%%") + "=%d" for label in self.labels)
        return [pattern % tuple(state) for state in states.tolist()]

    @property
    def size(self) -> int:
        return math.prod(self.levels.tolist())

    def transform(self, x: Array) -> Matrix:
        n = len(x)
        return sparse.csr_array((np.ones(n), self._states(x), np.arange(n + 1)), (n, self.size))

    def values(self, x: Array, weights: Array, legal: Array | None = None) -> Array:
        return weights[self._states(x)]

    def _states(self, x: Array) -> Array:
        try:
            return np.asarray(np.ravel_multi_index((_whole(x) - self.low).T, self.levels))
        except ValueError:
            inside = (x >= self.low) & (x < self.low + self.levels) & (x == np.round(x))
            row, column = np.argwhere(~inside)[0]
            raise ValueError(
                f"an observation has {self.labels[column]} = {x[row, column]}, but its space holds "
                f"the whole numbers from {self.low[column]} to "
                f"{self.low[column] + self.levels[column] - 1}"
            ) from None


def _whole(x: Array) -> Array:
    if x.dtype.kind == "f" and not ((np.abs(x) < 2**53) & (x == np.round(x))).all():
        raise ValueError("not whole numbers")
    return x.astype(np.int64, copy=False)
