"""Scaling of inputs that outliers and skew cannot move.

Most columns are only shifted and divided. A column with outliers or a strong skew is first warped:
sent through a rising, piecewise linear function that gives most of its length to most of the data.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
from scipy.special import ndtri

from sparse_lspi.arrays import Array

_FENCE = 3.0  # An outlier lies this many times the width of the other values beyond them.
_LEAST_FENCE = 10.0  # Among few values, in steps between the two closest.
_SKEWED = 50.0  # The range, over the distance from the median to the nearer quartile.
_PIECES = 64  # Of a warp, over the range of the data.
_MARGIN = 0.5  # Of that range. A better policy goes further, and must tell those states apart.
_RIDGE = 0.1  # Of whitening.
_MOST_UNITS_IN_RANGE = 10  # So that a rare flag does not dwarf the other columns.


def warp(x: Array, columns: Array, knots: Array) -> Array:
    """Rows `x`, in which each of `columns` is replaced by its position among its row of `knots`."""
    if len(columns):
        x, positions = x.astype(float), np.arange(float(knots.shape[1]))
        for row, column in enumerate(columns.tolist()):
            x[:, column] = np.interp(x[:, column], knots[row], positions)
    return x


def scale(
    x: Array, columns: Array, knots: Array, low: Array, high: Array, mean: Array, unit: Array
) -> Array:
    """What `Scaling` does to rows `x`, as a new array."""
    u: Array = np.minimum(np.maximum(warp(x, columns, knots), low), high)
    u -= mean
    u /= unit
    return u


@dataclass(frozen=True, eq=False)
class Warp:
    """The `columns` that have outliers or a skew, and a row of `knots` for each."""

    columns: Array = field(default_factory=lambda: np.zeros(0, dtype=int))
    knots: Array = field(default_factory=lambda: np.zeros((0, 0)))

    def apply(self, x: Array) -> Array:
        return warp(x, self.columns, self.knots)

    def undo(self, warped: Array) -> Array:
        """Warped rows in the observation's own units."""
        x = warped.astype(float)
        for column, knots in zip(self.columns, self.knots, strict=True):
            x[:, column] = np.interp(x[:, column], np.arange(len(knots)), knots)
        return x


def usual_range(x: Array) -> tuple[Warp, Array, Array]:
    """The warp for rows `x`, and each warped column's least and greatest value but for outliers."""
    low, high = x.min(axis=0).astype(float), x.max(axis=0).astype(float)
    found = {j: k for j in np.flatnonzero(low < high) if (k := _knots(x[:, j])) is not None}
    if not found:
        return Warp(), low, high
    columns = np.array(list(found))
    low[columns], high[columns] = _MARGIN * _PIECES, (1 + _MARGIN) * _PIECES
    return Warp(columns, np.array(list(found.values()))), low, high


@dataclass(frozen=True, eq=False)
class Scaling:
    """Brings each column to a mean near 0 and a standard deviation of at most about 1.

    After the `warp`, rows are held between `low` and `high`, which lie half of the data's range
    beyond it, and are measured from `mean` in `unit`s. No result exceeds 15 in size.

    >>> x = np.append(np.linspace(-1, 1, 1000), 999.0)[:, None]
    >>> Scaling.of(x).apply(np.array([[-1.0], [0.5], [1.5], [999.0]])).round(1).ravel().tolist()
    [-1.7, 0.9, 2.6, 3.5]
    """

    low: Array
    high: Array
    mean: Array
    unit: Array
    warp: Warp = field(default_factory=Warp)

    @classmethod
    def of(cls, x: Array) -> "Scaling":
        """Fitted to a sample, one observation a row."""
        fitted, low, high = usual_range(x)
        usual, span = np.clip(fitted.apply(x), low, high), high - low
        unit = np.where(span > 0, np.maximum(usual.std(axis=0), span / _MOST_UNITS_IN_RANGE), 1.0)
        return cls(low - _MARGIN * span, high + _MARGIN * span, usual.mean(axis=0), unit, fitted)

    def apply(self, x: Array) -> Array:
        return self.portable(x)

    @cached_property
    def portable(self) -> Callable[[Array], Array]:
        ends = {"low": self.low, "high": self.high}
        return partial(scale, **vars(self.warp), **ends, mean=self.mean, unit=self.unit)

    def undo(self, u: Array) -> Array:
        """Scaled rows in the observation's own units."""
        return self.warp.undo(self.mean + self.unit * u)


def standardised(x: Array) -> tuple[Array, Array, Array]:
    """Columns with mean 0 and variance 1, or all 0; and the mean and the unit of each."""
    mean, unit = x.mean(axis=0), x.std(axis=0)
    unit = np.where((x != x[0]).any(axis=0) & (unit > 0), unit, np.inf)
    return (x - mean) / unit, mean, np.where(unit < np.inf, unit, 1)


def whitening(x: Array) -> Array:
    """The matrix that takes a row and a 1 to nearly uncorrelated columns of unit size, and a 1."""
    u, mean, unit = standardised(x.astype(float))
    sizes, axes = np.linalg.eigh(u.T @ u / len(u))
    forth = np.eye(len(mean) + 1)
    forth[:-1, :-1] = (axes / np.sqrt(sizes + _RIDGE)) @ axes.T / unit[:, None]
    forth[-1, :-1] = -mean @ forth[:-1, :-1]
    return forth


def _knots(column: Array) -> Array | None:
    """The values that a warp spaces evenly, or None for a column that needs no warp."""
    values, counts = np.unique(column.astype(float), return_counts=True)
    if len(values) < 3:
        return None
    # Among distinct values, a code for "no reading" is an outlier however often it comes.
    step, tail = np.diff(values).min(), 1 + len(values) // 100
    reach = max(_FENCE * (values[-1 - tail] - values[tail]), _LEAST_FENCE * step)
    usual = (values >= values[tail] - reach) & (values <= values[-1 - tail] + reach)
    values, counts = values[usual], counts[usual]
    places = (values - values[0]) / (values[-1] - values[0])
    if values[-1] - values[0] > _SKEWED * max(_quartile_distance(values, counts), step):
        # Normal scores spread the crowded values out. The linear half keeps clusters apart.
        scores = ndtri((counts.cumsum() - counts / 2) / counts.sum())
        places = (places + (scores - scores[0]) / (scores[-1] - scores[0])) / 2
    elif usual.all():
        return None
    knots = np.interp(np.linspace(0, 1, _PIECES + 1), places, values)
    beyond = np.arange(1, _MARGIN * _PIECES + 1)
    below, above = (knots[1] - knots[0]) * beyond[::-1], (knots[-1] - knots[-2]) * beyond
    return np.concatenate([knots[0] - below, knots, knots[-1] + above])


def _quartile_distance(values: Array, counts: Array) -> float:
    """From the median to the nearer quartile, without the commonest value, which may fill both."""
    ranks = np.where(np.arange(len(counts)) == counts.argmax(), 0, counts).cumsum()
    return float(np.diff(values[ranks.searchsorted(ranks[-1] * np.array([0.25, 0.5, 0.75]))]).min())
