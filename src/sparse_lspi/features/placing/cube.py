"""What the geometric bases share: chosen coordinates, scaled so that their range is 0 to 1."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.features.base import Sample
from sparse_lspi.features.placing.scaling import Warp, usual_range


@dataclass(frozen=True, eq=False)
class Cube:
    """Maps `low` to 0 and `low + span` to 1 in the chosen columns, after their `warp`."""

    labels: tuple[str, ...]
    columns: Array
    low: Array
    span: Array
    warp: Warp = field(default_factory=Warp)

    @property
    def dimensions(self) -> int:
        return len(self.labels)

    def scale(self, x: Array) -> Array:
        """The rows in the cube's units. They may lie outside it."""
        return np.asarray((self.warp.apply(x.take(self.columns, axis=1)) - self.low) / self.span)

    def undo(self, u: Array) -> Array:
        """Points of the cube in the observation's own units."""
        return self.warp.undo(self.low + u * self.span)

    def inside(self, x: Array) -> Array:
        """The nearest points of the cube, so that features stay active beyond its faces."""
        scaled = self.scale(x)
        return np.minimum(np.maximum(scaled, 0.0, out=scaled), 1.0, out=scaled)


@dataclass(frozen=True, kw_only=True)
class Geometric:
    """Settings of a basis that is laid out over the range of the observations.

    `columns` picks coordinates by name or position (all by default). `bounds` gives each of them
    a (low, high). By default the range is that of the data, because a space's own bounds are often
    infinite or far too wide.
    """

    columns: Sequence[int | str] | None = None
    bounds: Sequence[tuple[float, float]] | None = None

    def cube(self, sample: Sample) -> Cube:
        names = sample.coordinates.names
        chosen = range(len(names)) if self.columns is None else self.columns
        if isinstance(chosen, str) or not len(chosen):
            raise ValueError(f"columns must be a list of names or positions, not {chosen!r}")
        columns = np.array([_position(column, names) for column in chosen])
        labels = tuple(names[column] for column in columns)
        if self.bounds is not None:
            return Cube(labels, columns, *_given_range(self.bounds, len(columns)))
        warp, low, high = usual_range(sample.x[:, columns])
        return Cube(labels, columns, low, np.where(high > low, high - low, 1.0), warp)


def _position(column: int | str, names: tuple[str, ...]) -> int:
    if isinstance(column, str) and column in names:
        return names.index(column)
    if not isinstance(column, str) and column in range(len(names)):
        return int(column)
    raise ValueError(
        f"there is no column {column!r}; the observation has {len(names)}: "
        f"{', '.join(names[:12])}{', ...' * (len(names) > 12)}"
    )


def _given_range(bounds: Sequence[tuple[float, float]], dimensions: int) -> tuple[Array, Array]:
    if [np.shape(pair) for pair in bounds] == [(2,)] * dimensions:
        low, high = np.array(bounds, dtype=float).T
        if np.isfinite([low, high]).all() and (low < high).all():
            return low, high - low
    raise ValueError(
        f"bounds must hold a finite (low, high), with low below high, for each of the "
        f"{dimensions} columns, not {bounds}"
    )
