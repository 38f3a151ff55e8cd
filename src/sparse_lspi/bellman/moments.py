"""Each feature's mean and spread over the batch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparse_lspi.arrays import Array, Vector
from sparse_lspi.bellman.sums import Side

_CONSTANT_BELOW = 1e-12  # Variance, as a share of the mean square, that is only rounding.
_INTERCEPT_RIDGE = 1e-6
_ROUNDING = 1e-9
_COMMON = 0.25  # Of mean²/square, which for an indicator is the share of rows that have it.


@dataclass(frozen=True, eq=False)
class Moments:
    """Sums of the features and of their squares by block, over the number of samples."""

    totals: Array
    squares: Array
    peaks: Vector | None
    """The largest size of each feature, for sparse features."""
    centre: bool
    """Whether features may be centred, which sparse sums would not survive."""

    @cached_property
    def intercept(self) -> int | None:
        """The first feature that is constant and not zero."""
        mean, square = self.totals.sum(axis=0), self.squares.sum(axis=0)
        found = np.flatnonzero((square > 0) & (square - mean**2 <= _CONSTANT_BELOW * square))
        return int(found[0]) if len(found) and self.centre else None

    @cached_property
    def exclusive(self) -> bool:
        """Whether the features are sparse and seem never to be active together, as in a table."""
        if self.peaks is None:
            return False
        active = self.peaks > 0
        shares = self.squares.sum(axis=0)[active] / self.peaks[active] ** 2
        return bool(shares.sum() <= 1 + _ROUNDING)

    @cached_property
    def mean(self) -> Vector:
        """What centring subtracts: nothing without an intercept, nor from the intercept."""
        mean = self.totals.sum(axis=0) * (self.intercept is not None)
        if self.intercept is not None:
            mean[self.intercept] = 0.0
        return np.asarray(mean)

    @cached_property
    def variance(self) -> Vector:
        """The mean square after centring; exactly 0 for a feature that then vanishes."""
        square = self.squares.sum(axis=0)
        variance = square - self.mean**2
        return np.where(variance > _CONSTANT_BELOW * square, variance, 0.0)

    @cached_property
    def scale(self) -> Vector:
        """Each feature's unit. Sparse ones use their peak, so that rare ones are not inflated.

        A graded one that is seldom zero, such as a count, uses its spread as a dense one would.
        """
        spread = np.sqrt(self.variance)
        if self.peaks is None:
            return spread
        mean, square = np.abs(self.totals.sum(axis=0)), self.squares.sum(axis=0)
        common = mean**2 > _COMMON * square
        graded = square < (1 - _ROUNDING) * self.peaks * mean
        return np.where(common & graded, spread, np.maximum(self.peaks, spread) * (spread > 0))

    def ridge(self, relative: float) -> Vector:
        """The projection's ridge for every weight: `relative` on standardised features."""
        square = self.squares.sum(axis=0)
        unit = np.where(self.variance > 0, self.variance, np.where(square > 0, square, 1.0))
        if self.intercept is not None:
            unit[self.intercept] *= _INTERCEPT_RIDGE
        return np.tile(relative * unit, len(self.totals))


def squared_totals(side: Side) -> Vector:
    """The diagonal of Σφφᵀ for dense features, without the rest of it."""
    everything = np.arange(len(side.actions))
    by_block = np.zeros((side.segment.layout.blocks, len(everything)))
    by_block[side.blocks(everything), everything] = side.weights(everything)
    rows = side.design.rows(slice(None), side.actions)
    return np.asarray(np.einsum("ai,ij,ij->aj", by_block, rows, rows)).ravel()
