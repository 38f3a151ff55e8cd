"""Gaussian radial basis functions, on a grid or where the data are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.features.base import FeatureMap, Sample
from sparse_lspi.features.placing.cube import Cube, Geometric
from sparse_lspi.features.placing.sizes import require_dense_fit
from sparse_lspi.limits import as_count, make_counts, require_positive

_NEGLIGIBLE_EXPONENT = -30.0
_CANDIDATES_PER_CENTRE = 20


@dataclass(frozen=True)
class RBFGrid(Geometric):
    """A constant, and Gaussians on a grid with `points` along each axis.

    Args:
        points: The number along each axis. A list gives several grids, coarse and fine.
        widths: Standard deviations, as multiples of the grid's spacing.
        normalise: Whether the Gaussians are scaled to sum to 1.
        columns: The coordinates to use, by name or position. By default all.
        bounds: A (low, high) for each of them. By default the range of the data.

    >>> from sparse_lspi import LSPI
    >>> agent = LSPI("CartPole-v1", RBFGrid(3, columns=[2, 3]), seed=0).learn(300)
    >>> agent.weights.shape
    (2, 10)
    """

    points: int | Sequence[int] = 5
    widths: float | Sequence[float] = 1.0
    normalise: bool = False

    def __post_init__(self) -> None:
        points = tuple(as_count(n, "points", 2) for n in np.ravel(self.points).tolist() or [()])
        object.__setattr__(self, "points", points if np.ndim(self.points) else points[0])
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

    Args:
        centres: The most centres.
        widths: Standard deviations, as multiples of the mean distance between neighbours.
        normalise: Whether the Gaussians are scaled to sum to 1.
        columns: The coordinates to use, by name or position. By default all.
        bounds: A (low, high) for each of them. By default the range of the data.

    >>> from sparse_lspi import LSPI
    >>> agent = LSPI("CartPole-v1", RBF(20, widths=(1, 3)), seed=0).learn(300)
    >>> agent.weights.shape
    (2, 41)
    """

    centres: int = 100
    widths: float | Sequence[float] = 1.5
    normalise: bool = False

    def __post_init__(self) -> None:
        make_counts(self, "centres")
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
    candidates = min(len(points), _CANDIDATES_PER_CENTRE * count)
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
