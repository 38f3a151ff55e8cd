"""The Fourier basis of Konidaris, Osentoski and Thomas (2011)."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.features.base import FeatureMap, Sample
from sparse_lspi.features.placing.cube import Cube, Geometric
from sparse_lspi.features.placing.sizes import require_dense_fit
from sparse_lspi.limits import make_counts


@dataclass(frozen=True)
class Fourier(Geometric):
    """cos(π c·u) for whole numbers c from 0 to `order`, with each coordinate u scaled to [0, 1].

    With no limit on `interactions` there are (order + 1)^d features for d coordinates.

    Args:
        order: The highest frequency.
        interactions: The most coordinates that one feature depends on. By default all.
        columns: The coordinates to use, by name or position. By default all.
        bounds: A (low, high) for each of them. By default the range of the data.

    >>> from sparse_lspi import LSPI
    >>> agent = LSPI("CartPole-v1", Fourier(3, interactions=1), seed=0).learn(300)
    >>> agent.weights.shape
    (2, 13)
    """

    order: int = 3
    interactions: int | None = None

    def __post_init__(self) -> None:
        make_counts(self, "order", "interactions")

    def fit(self, sample: Sample) -> FeatureMap:
        cube = self.cube(sample)
        d, order = cube.dimensions, self.order
        arities = range(1, min(self.interactions or d, d) + 1)
        size = 1
        for arity in arities:
            size += math.comb(d, arity) * order**arity
            require_dense_fit(self, (order + 1) ** d if len(arities) == d else size, sample)
        frequencies = np.zeros((size, d))
        row = 1
        for arity in arities:
            block = 1 + np.indices((order,) * arity).reshape(arity, -1).T
            for group in combinations(range(d), arity):
                frequencies[row : row + len(block), group] = block
                row += len(block)
        return Cosines(cube, frequencies)


@dataclass(frozen=True, eq=False)
class Cosines(FeatureMap):
    cube: Cube
    frequencies: Array

    @cached_property
    def names(self) -> list[str]:
        sums = (
            " + ".join(f"{row[j]:.0f}π·{self.cube.labels[j]}" for j in np.flatnonzero(row))
            for row in self.frequencies
        )
        return [f"cos({angle})" if angle else "constant" for angle in sums]

    @property
    def size(self) -> int:
        return len(self.frequencies)

    def transform(self, x: Array) -> Array:
        angles: Array = (np.pi * self.cube.inside(x)) @ self.frequencies.T
        return np.cos(angles, out=angles)
