"""Gaussian radial basis functions, on a grid or where the data are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparse_lspi.data.spaces import Array
from sparse_lspi.features.base import FeatureMap, Sample
from sparse_lspi.features.cube import Cube, Geometric
from sparse_lspi.features.sizes import require_counts, require_dense_fit, require_positive

_NEGLIGIBLE_EXPONENT = -30.0
_CANDIDATES_PER_CENTRE = 20


@dataclass(frozen=True)
class RBFGrid(Geometric):
    """A constant, and Gaussians on a grid with `points` along each axis.

    A list of `points` gives several grids, coarse and fine. Each of `widths` is a standard
    deviation, as a multiple of the grid's spacing. With `normalise` the Gaussians sum to 1.
    """

    points: int | Sequence[int] = 5
    widths: float | Sequence[float] = 1.0
    normalise: bool = False

    def __post_init__(self) -> None:
        require_counts(2, points=self.points)
        require_positive(widths=self.widths)

    def fit(self, sample: Sample) -> FeatureMap:
        cube = self.cube(sample)
        d, grids = cube.dimensions, np.ravel(self.points).tolist()
        require_dense_fit(self, 1 + sum(m**d for m in grids) * np.size(self.widths), sample)
        centres = np.vstack([np.indices((m,) * d).reshape(d, -1).T / (m - 1) for m in grids])
        spacings = np.repeat([1 / (m - 1) for m in grids], [m**d for m in grids])
        return _gaussians(self, cube, sample, centres, spacings)


@dataclass(frozen=True)
class RBF(Geometric):
    """A constant, and Gaussians on up to `centres` observations that are spread over the data.

    Each of `widths` is a standard deviation, as a multiple of the mean distance from a centre to
    the next. With `normalise` the Gaussians sum to 1.
    """

    centres: int = 100
    widths: float | Sequence[float] = 1.5
    normalise: bool = False

    def __post_init__(self) -> None:
        require_counts(1, centres=self.centres)
        require_positive(widths=self.widths)

    def fit(self, sample: Sample) -> FeatureMap:
        cube = self.cube(sample)
        require_dense_fit(self, 1 + self.centres * np.size(self.widths), sample)
        centres, spacing = spread_out(cube.scale(sample.x), self.centres, sample.rng)
        return _gaussians(self, cube, sample, centres, np.full(len(centres), spacing))


@dataclass(frozen=True, eq=False)
class Gaussians(FeatureMap):
    """A constant, then exp(−|u − centre|² / 2 width²), with u held between `lower` and `upper`."""

    cube: Cube
    centres: Array
    widths: Array
    lower: Array
    upper: Array
    normalise: bool

    @cached_property
    def names(self) -> list[str]:
        places = self.cube.undo(self.centres)
        names = ["constant"]
        for place, width in zip(places.tolist(), self.widths.tolist(), strict=True):
            at = ", ".join(f"{x}={c:.3g}" for x, c in zip(self.cube.labels, place, strict=True))
            names.append(f"rbf({at}; width {width:.2g})")
        return names

    @property
    def size(self) -> int:
        return 1 + len(self.centres)

    def transform(self, x: Array) -> Array:
        u = np.minimum(np.maximum(self.cube.scale(x), self.lower), self.upper)
        powers = np.ones((len(u), u.shape[1] + 2))
        powers[:, 2:] = u
        powers[:, 1] = np.vecdot(u, u)
        z: Array = powers @ self._coefficients
        bumps = z[:, 1:]
        if self.normalise:
            bumps -= bumps.max(axis=1, keepdims=True)
        # Far tails become exact zeros: subnormal numbers slow every later product many times over.
        alive = z > _NEGLIGIBLE_EXPONENT
        np.exp(np.maximum(z, _NEGLIGIBLE_EXPONENT, out=z), out=z)
        z *= alive
        if self.normalise:
            bumps /= bumps.sum(axis=1, keepdims=True)
        return z

    @cached_property
    def _coefficients(self) -> Array:
        """Of 1, |u|² and u in each exponent. The constant's are all zero."""
        squares = np.vecdot(self.centres, self.centres)
        terms = np.vstack([-squares / 2, np.full(len(squares), -0.5), self.centres.T])
        return np.hstack([np.zeros((len(terms), 1)), terms / self.widths**2])


def _gaussians(
    basis: RBF | RBFGrid, cube: Cube, sample: Sample, centres: Array, spacings: Array
) -> Gaussians:
    seen = cube.scale(np.array([sample.x.min(axis=0), sample.x.max(axis=0)]))
    return Gaussians(
        cube,
        np.tile(centres, (np.size(basis.widths), 1)),
        np.outer(basis.widths, spacings).ravel(),
        np.minimum(seen[0], 0.0),
        np.maximum(seen[1], 1.0),
        basis.normalise,
    )


def spread_out(points: Array, count: int, rng: np.random.Generator) -> tuple[Array, float]:
    """Distinct points chosen as k-means++ does, and their mean distance to the nearest other."""
    candidates = min(len(points), _CANDIDATES_PER_CENTRE * int(count))
    points, chosen = points[rng.choice(len(points), candidates, replace=False)], [0]
    to_chosen = np.full(len(points), np.inf)
    to_another = np.full(len(points), np.inf)
    while True:
        offsets = points - points[chosen[-1]]
        squares = np.vecdot(offsets, offsets)
        np.minimum(to_chosen, squares, out=to_chosen)
        np.minimum(to_another, squares, out=to_another, where=squares > 0)
        reach = np.cumsum(to_chosen)
        if len(chosen) == count or reach[-1] == 0:
            break
        chosen.append(int(np.searchsorted(reach, rng.random() * reach[-1], side="right")))
    return points[chosen], float(np.sqrt(to_another[chosen]).mean()) if len(chosen) > 1 else 1.0
