"""Tile coding: several shifted grids, each with one active tile."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise, product

import numpy as np
from scipy import sparse

from sparse_lspi.arrays import Array, Matrix
from sparse_lspi.digits import distinct_numbers
from sparse_lspi.features.base import FeatureMap, Sample
from sparse_lspi.features.placing.cube import Cube, Geometric
from sparse_lspi.features.placing.sizes import require_sparse_fit
from sparse_lspi.limits import make_counts, require_memory


@dataclass(frozen=True)
class TileCoding(Geometric):
    """A constant, and `tilings` shifted grids of `tiles` tiles along each axis, held sparse.

    The outer tiles reach to infinity.

    Args:
        tiles: The number along each axis of a grid.
        tilings: The number of grids.
        interactions: Tiles each set of this many coordinates on its own. By default all together.
        columns: The coordinates to use, by name or position. By default all.
        bounds: A (low, high) for each of them. By default the range of the data.

    >>> from sparse_lspi import LSPI
    >>> agent = LSPI("CartPole-v1", TileCoding(4, 2, interactions=1), seed=0).learn(300)
    >>> agent.weights.shape
    (2, 33)
    """

    tiles: int = 8
    tilings: int = 8
    interactions: int | None = None

    def __post_init__(self) -> None:
        make_counts(self, "tiles", least=2)
        make_counts(self, "tilings", "interactions")

    def fit(self, sample: Sample) -> FeatureMap:
        cube = self.cube(sample)
        d, tiles, tilings = cube.dimensions, self.tiles, self.tilings
        arity = min(self.interactions or d, d)
        grids = math.comb(d, arity) * tilings
        require_sparse_fit(self, 1 + grids * tiles**arity)
        require_memory(
            16 * grids * len(sample.x),
            f"TileCoding with {grids:,} active tiles for each of {len(sample.x):,} observations",
            "use fewer tilings or columns",
        )
        # Unequal strides keep the grids off the diagonal; coprime ones use every shift once.
        strides = [step for step in range(1, 2 * tilings, 2) if math.gcd(step, tilings) == 1]
        shifts = np.outer(np.arange(tilings), np.resize(strides, d)) % tilings / tilings
        return Tiles(cube, tiles, shifts, np.array(list(combinations(range(d), arity))))


@dataclass(frozen=True, eq=False)
class Tiles(FeatureMap):
    """`shifts` is (tilings, coordinates), in tiles; `groups` lists those tiled jointly."""

    cube: Cube
    tiles: int
    shifts: Array
    groups: Array

    @cached_property
    def names(self) -> list[str]:
        names = ["constant"]
        for tiling, shifts in enumerate(self.shifts):
            cuts = self.cube.undo((np.arange(1, self.tiles)[:, None] - shifts) / self._stretch)
            intervals = list(map(_intervals, self.cube.labels, cuts.T))
            for group in self.groups:
                cells = product(*(intervals[axis] for axis in group))
                names += [f"tile{tiling}({', '.join(cell)})" for cell in cells]
        return names

    @property
    def size(self) -> int:
        return 1 + len(self.shifts) * len(self.groups) * int(self.tiles ** self.groups.shape[1])

    def transform(self, x: Array) -> Matrix:
        active = self._active(x)
        starts = np.arange(len(x) + 1) * active.shape[1]
        return sparse.csr_array((np.ones(active.size), active.ravel(), starts), (len(x), self.size))

    def values(self, x: Array, weights: Array, legal: Array | None = None) -> Array:
        if len(x) > 1:
            return super().values(x, weights)
        # Building a sparse matrix costs more than the rest of choosing one action.
        return np.asarray(weights.take(self._active(x), axis=0).sum(axis=1))

    @cached_property
    def _stretch(self) -> float:
        """Tiles per unit, such that the most shifted grid ends exactly on the upper bound."""
        return self.tiles - 1 + 1 / len(self.shifts)

    @cached_property
    def _first_tiles(self) -> Array:
        firsts = np.arange(1, self.size, self.tiles ** self.groups.shape[1])
        return firsts.reshape(len(self.shifts), len(self.groups))

    def _active(self, x: Array) -> Array:
        positions = (self.cube.inside(x) * self._stretch)[:, None, :] + self.shifts
        cells = np.minimum(positions.astype(np.intp), self.tiles - 1)
        numbers = cells.take(self.groups[:, 0], axis=2)
        for axes in self.groups.T[1:]:
            numbers = numbers * self.tiles + cells.take(axes, axis=2)
        active = np.zeros((len(x), 1 + self._first_tiles.size), dtype=np.intp)
        active[:, 1:] = (numbers + self._first_tiles).reshape(len(x), self._first_tiles.size)
        return active


def _intervals(label: str, cuts: Array) -> list[str]:
    edges = distinct_numbers(cuts.tolist(), 4)
    between = [f"{low} ≤ {label} < {high}" for low, high in pairwise(edges)]
    return [f"{label} < {edges[0]}", *between, f"{label} ≥ {edges[-1]}"]
