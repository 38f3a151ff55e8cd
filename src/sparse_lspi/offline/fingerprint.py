"""Recognising the log that an agent was fitted on, without keeping any of it."""

from dataclasses import dataclass

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.transitions import Transitions

_SAMPLE = 256
_DISTINCT = 0.99
_SHARED = 0.1


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """The sum of the rows' hashes, and the `smallest` of them, which are a random sample.

    Where rows repeat, as in a small game, any two logs share rows, so no sample is kept.
    """

    total: int
    smallest: Array

    @classmethod
    def of(cls, batch: Transitions) -> "Fingerprint":
        hashes = _hashes(batch)
        distinct = np.unique(hashes, return_counts=True)[0]  # By sorting, which is faster.
        kept = _SAMPLE if len(distinct) >= _DISTINCT * len(hashes) else 0
        return cls(int(hashes.sum()), distinct[:kept].copy())

    def recognises(self, batch: Transitions) -> bool:
        """Whether this is the same log in any order, or one that is in good part made of it."""
        hashes = _hashes(batch)
        if int(hashes.sum()) == self.total:
            return True
        sample = hashes[hashes <= self.smallest[-1]] if len(self.smallest) else hashes[:0]
        return bool(np.isin(sample, self.smallest).sum() > _SHARED * len(sample))


def row_hashes(*tables: Array) -> Array:
    """One number for each row of these arrays, laid side by side. Equal rows get equal numbers."""
    hashes = np.zeros(len(tables[0]), np.uint64)
    for table in tables:
        for column in table.reshape(len(table), -1).T:
            hashes ^= (column.astype(float) + 0.0).view(np.uint64)  # The sum makes −0 into 0.
            hashes ^= hashes >> 32
            hashes *= np.uint64(0x9E3779B97F4A7C15)
    return hashes


def _hashes(batch: Transitions) -> Array:
    # In single precision, so that a copy in another file format is recognised too.
    x = batch.flat_observations
    x = x[:, :: 1 + x.shape[1] // 64]
    with np.errstate(over="ignore"):
        return row_hashes(x.astype(np.float32), batch.rewards.astype(np.float32))
