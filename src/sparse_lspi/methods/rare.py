"""Rare large losses that strike at random, replaced by what they cost on average.

A loss that comes once in hundreds of steps misses most states by luck, and any basis that can tell
states apart learns that they are safe. So the losses are pooled over all the rows of an action,
and kept apart only between regions that the data show to differ. Losses that the state foretells,
as at a cliff's edge, stay where they are.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import AnyActions
from sparse_lspi.data.transitions import Transitions

LARGE = 20.0  # A loss is so many times the usual distance of a reward from its median.
MOST_RATE = 0.05  # Where losses are commoner than this, they are foretold.
LEAST_LOSSES = 8
SPLIT = 5.0  # The gain in log-likelihood that tells two regions apart, if there is one column.
_MOST_COLUMNS, _CUTS = 64, 31


@dataclass(frozen=True, eq=False)
class Region:
    """Rows whose `column` is below the `cut` belong to the first of the `parts`, if it has any."""

    rate: float
    column: int = 0
    cut: float = 0.0
    parts: tuple["Region", ...] = ()

    @classmethod
    def of(cls, x: Array, struck: Array) -> "Region":
        """A tree that splits only on strong evidence."""
        cuts = np.quantile(x, np.arange(1, _CUTS + 1) / (_CUTS + 1), axis=0, method="lower")
        rows, hits = ((x[among] <= cuts[:, None]).sum(axis=1) for among in (slice(None), struck))
        whole = len(x), struck.sum()
        gains = _fit(rows, hits) + _fit(whole[0] - rows, whole[1] - hits) - _fit(*whole)
        at, column = np.unravel_index(gains.argmax(), gains.shape)
        if gains[at, column] < SPLIT + np.log(x.shape[1]):
            return cls(struck.mean())
        low = x[:, column] <= cuts[at, column]
        parts = cls.of(x[low], struck[low]), cls.of(x[~low], struck[~low])
        return cls(struck.mean(), int(column), float(cuts[at, column]), parts)

    def rates(self, x: Array) -> Array:
        if not self.parts:
            return np.full(len(x), self.rate)
        low, high = (part.rates(x) for part in self.parts)
        return np.where(x[:, self.column] <= self.cut, low, high)


@dataclass(frozen=True, eq=False)
class RareLosses:
    """Rewards below the `limit` are losses. They come at the `regions`' rates, and cost `size`."""

    columns: Array
    limit: float
    usual: float
    size: float
    regions: Region

    @classmethod
    def of(
        cls, batches: Sequence[Transitions], actions: AnyActions, columns: Array
    ) -> "RareLosses | None":
        """None unless there are such losses. `columns` are those that may bear on them."""
        rewards = np.concatenate([batch.rewards for batch in batches])
        low, usual, high = np.quantile(rewards, [MOST_RATE, 0.5, 1 - MOST_RATE])
        limit = low - LARGE * np.abs(np.clip(rewards, low, high) - usual).mean()
        struck = rewards < limit
        if struck.sum() < LEAST_LOSSES or len(columns) > _MOST_COLUMNS:
            return None
        x = np.concatenate([_rows(batch, actions, columns) for batch in batches])
        regions = Region.of(x, struck)
        if regions.rates(x).max() > MOST_RATE:
            return None
        return cls(columns, limit, usual, usual - rewards[struck].mean(), regions)

    def spread(self, batch: Transitions, actions: AnyActions) -> Transitions:
        """The batch with each row's expected loss in place of its actual one."""
        kept = np.where(batch.rewards < self.limit, self.usual, batch.rewards)
        rates = self.regions.rates(_rows(batch, actions, self.columns))
        return batch.with_arrays(rewards=kept - self.size * rates)


def _rows(batch: Transitions, actions: AnyActions, columns: Array) -> Array:
    indices = actions.indices(batch.actions)
    return np.column_stack([batch.flat_observations[:, columns], indices]).astype(np.float32)


def _fit(rows: Array | int, hits: Array | int) -> Array:
    """The log-likelihood of so many hits at their own rate."""
    rate = hits / np.maximum(rows, 1)
    return np.asarray(xlogy(hits, rate) + xlogy(rows - hits, 1 - rate))
