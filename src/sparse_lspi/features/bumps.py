"""Gaussians of two kinds, with linear terms: the default for continuous observations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.pieces import in_pieces
from sparse_lspi.digits import distinct_numbers
from sparse_lspi.features.base import FeatureMap, Sample
from sparse_lspi.features.placing.scaling import Scaling, Warp
from sparse_lspi.features.placing.sizes import require_dense_fit
from sparse_lspi.features.rbf import spread_out
from sparse_lspi.limits import make_counts, require_below_one, require_positive

_ARITIES = (2, 3)
_BROAD_SHARES = (4, 6, 8), (0.17, 0.5, 0.7)  # By the number of coordinates.
_BROAD_WIDTH = 1.6  # In standard deviations, for two coordinates.
_RECURRING, _NARROWING = 10, 4  # States seen this often need telling apart more than smoothing.
_JITTER = 0.25  # Of the spacing, so that a saved agent does not hold rows of the user's data.
_LEAST_EXPONENT = -30.0  # Smaller values would turn subnormal, and slow, in products.


@dataclass(frozen=True)
class Bumps:
    """A constant, Gaussians on the coordinates that are admitted, and those coordinates.

    Local Gaussians depend on all those coordinates. Broad ones depend on two or three each, so they
    generalise where data are thin.

    Args:
        count: The number of Gaussians.
        broad: The share that are broad. By default it grows with the number of coordinates.
        width: A local Gaussian's standard deviation, over the mean distance between neighbours.

    >>> from sparse_lspi import LSPI
    >>> agent = LSPI("CartPole-v1", Bumps(50), seed=0).learn(300)
    >>> agent.weights.shape
    (2, 55)
    """

    admits_inputs: ClassVar[bool] = True

    count: int = 300
    broad: float | None = None
    width: float = 2.0

    def __post_init__(self) -> None:
        make_counts(self, "count")
        require_positive(width=self.width)
        require_below_one(broad=self.broad)

    def fit(self, sample: Sample) -> FeatureMap:
        reads, rng = sample.columns, sample.rng
        x, d = np.asarray(sample.x[:, reads], dtype=float), len(reads)
        require_dense_fit(self, 1 + self.count + d, sample)
        scaling = Scaling.of(x)
        share = np.interp(d, *_BROAD_SHARES) if self.broad is None else self.broad
        broad = int(share * self.count)
        u = scaling.apply(x)
        centres, spacing = spread_out(u, self.count - broad, rng)
        if len(centres) < self.count - broad:  # Every distinct observation has its own already.
            broad = min(broad, len(centres))
            if len(x) >= _RECURRING * len(centres):
                spacing /= _NARROWING
        arities = np.minimum(rng.choice(_ARITIES, (broad, 1)), d)
        used = rng.permuted(np.arange(d) < arities, axis=1)
        widths = [
            np.full(centres.shape, self.width * spacing),
            np.where(used, _BROAD_WIDTH * np.sqrt(arities / 2), np.inf),
        ]
        centres = np.vstack([centres, np.resize(centres, (broad, d))])
        centres += rng.normal(0.0, _JITTER * spacing / np.sqrt(d), centres.shape)
        units = scaling.low, scaling.high, scaling.mean, scaling.unit
        shapes = np.arange(d), centres, np.vstack(widths)
        labels = tuple(sample.coordinates.names[column] for column in reads)
        return BumpsAndLines(labels, *units, *shapes, scaling.warp, reads=reads)


@dataclass(frozen=True, eq=False)
class BumpsAndLines(FeatureMap):
    """A constant, exp(−½ Σⱼ ((uⱼ − centreⱼ) / widthⱼ)²) for each centre, and u itself.

    u is the columns `reads` of the observation (or all) under `scaling`. The sum is over `columns`
    of u; an infinite width omits one. With `lines`, only those coordinates of u are features.
    """

    labels: Sequence[str]
    low: Array
    high: Array
    mean: Array
    unit: Array
    columns: Array
    centres: Array
    widths: Array
    warp: Warp = field(default_factory=Warp)
    lines: Array | None = None
    reads: Array | None = None

    @property
    def columns_read(self) -> Array | None:
        return self.reads

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling(self.low, self.high, self.mean, self.unit, self.warp)

    @cached_property
    def names(self) -> list[str]:
        labels = [self.labels[column] for column in self.columns]
        u = np.zeros((len(self.centres), len(self.labels)))
        u[:, self.columns] = self.centres
        below, places, above = (self.scaling.undo(u + d)[:, self.columns] for d in (-0.1, 0, 0.1))
        widths = self.widths * (above - below) / 0.2
        described = (
            ", ".join(
                f"{label}={distinct_numbers([at, at + width / 2])[0]}±{width:.2g}"
                for label, at, width in zip(labels, *bump, strict=True)
                if width < np.inf
            )
            for bump in zip(places.tolist(), widths.tolist(), strict=True)
        )
        return ["constant", *(f"near({bump})" for bump in described), *self._lines]

    @property
    def size(self) -> int:
        return 1 + len(self.centres) + len(self._lines)

    @property
    def _lines(self) -> Sequence[str]:
        return self.labels if self.lines is None else [self.labels[j] for j in self.lines]

    def transform(self, x: Array) -> Array:
        return in_pieces(self.portable, x)

    @cached_property
    def portable(self) -> Callable[[Array], Array]:
        precisions = self.widths**-2.0
        pulls = precisions * self.centres
        terms = np.column_stack([-np.vecdot(pulls, self.centres) / 2, pulls, -precisions / 2])
        terms = np.ascontiguousarray(np.vstack([np.zeros(terms.shape[1]), terms]).T)
        shapes = partial(bumps, columns=self.columns, terms=terms, lines=self.lines)
        return partial(shapes, reads=self.reads, scale=self.scaling.portable)


def bumps(
    x: Array,
    reads: Array | None,
    scale: Callable[[Array], Array],
    columns: Array,
    terms: Array,
    lines: Array | None,
) -> Array:
    """`terms` has a column for each exponent: its constant, then its coefficients of u and u²."""
    u = scale(x if reads is None else x.take(reads, axis=1))
    v = u if len(columns) == u.shape[1] else u.take(columns, axis=1)
    z = np.concatenate([v, v * v], axis=1) @ terms[1:]
    z += terms[0]
    np.exp(np.maximum(z, _LEAST_EXPONENT, out=z), out=z)
    return np.concatenate([z, u if lines is None else u[:, lines]], axis=1)
