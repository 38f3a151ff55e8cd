"""Polynomials in the coordinates."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.features.base import FeatureMap, Sample
from sparse_lspi.features.placing.cube import Cube, Geometric
from sparse_lspi.features.placing.sizes import require_dense_fit
from sparse_lspi.limits import make_counts

_HIGHEST_DEGREE = 50


@dataclass(frozen=True)
class Polynomial(Geometric):
    """Every product of up to `degree` coordinates, each scaled to [−1, 1], and a constant.

    Args:
        degree: The most factors in a product.
        columns: The coordinates to use, by name or position. By default all.
        bounds: A (low, high) for each of them. By default the range of the data.

    >>> from sparse_lspi import LSPI
    >>> agent = LSPI("CartPole-v1", Polynomial(2), seed=0).learn(300)
    >>> agent.weights.shape
    (2, 15)
    """

    degree: int = 2

    def __post_init__(self) -> None:
        make_counts(self, "degree")
        if self.degree > _HIGHEST_DEGREE:
            raise ValueError(
                f"degree must be at most {_HIGHEST_DEGREE}, not {self.degree}: higher powers "
                f"cannot be told apart in floating point; use Fourier or RBF for fine detail"
            )

    def fit(self, sample: Sample) -> FeatureMap:
        cube = self.cube(sample)
        require_dense_fit(self, math.comb(cube.dimensions + self.degree, self.degree), sample)
        return Monomials(cube, self.degree)


@dataclass(frozen=True, eq=False)
class Monomials(FeatureMap):
    """Ordered by degree, then alphabetically by the coordinates' positions."""

    cube: Cube
    degree: int

    @cached_property
    def names(self) -> list[str]:
        labels = self.cube.labels
        powers = (Counter(term).items() for term in self._terms[1:])
        products = (
            "·".join(labels[j] if power == 1 else f"{labels[j]}^{power}" for j, power in term)
            for term in powers
        )
        return ["constant", *products]

    @property
    def size(self) -> int:
        return math.comb(self.cube.dimensions + self.degree, self.degree)

    def transform(self, x: Array) -> Array:
        u = 2 * self.cube.scale(x) - 1
        features = np.ones((len(x), self.size))
        start = 1
        for lower, factor in self._steps:
            block = features[:, start : start + len(lower)]
            np.multiply(features.take(lower, axis=1), u.take(factor, axis=1), out=block)
            start += len(lower)
        return features

    @cached_property
    def _terms(self) -> list[tuple[int, ...]]:
        axes = range(self.cube.dimensions)
        degrees = range(self.degree + 1)
        return [term for n in degrees for term in combinations_with_replacement(axes, n)]

    @cached_property
    def _steps(self) -> list[Array]:
        """For each degree: the term one degree lower, and the coordinate that multiplies it."""
        position = {term: j for j, term in enumerate(self._terms)}
        return [
            np.array([(position[t[:-1]], t[-1]) for t in self._terms if len(t) == n]).T.copy()
            for n in range(1, self.degree + 1)
        ]
