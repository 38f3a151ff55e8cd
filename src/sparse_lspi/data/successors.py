"""Next observations that are held by reference, since most are other rows' observations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparse_lspi.arrays import Array, Index, LazyArray

_NUMBERS_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class Successors(LazyArray):
    """Reads as the array `concatenate([observations, others])[index]`, which it never holds."""

    observations: Array
    others: Array
    index: Index

    @classmethod
    def of(cls, observations: Array, given: Array, following: Index) -> "Successors":
        """Refer to the `following` row wherever that is the `given` next observation."""
        own, step = following < 0, max(1, _NUMBERS_AT_ONCE // max(1, given[0].size))
        for start in range(0, len(own), step):
            rows = slice(start, start + step)
            differs = observations[following[rows]] != given[rows]
            own[rows] |= differs.reshape(len(differs), -1).any(axis=1)
        return cls._numbered(observations, given[own], following, own)

    @classmethod
    def joined(cls, observations: Array, parts: Sequence["Successors"]) -> "Successors":
        """For the `observations` of all the parts, one after another."""
        starts = np.cumsum([0, *map(len, parts)])
        index = np.concatenate([part.index + at for part, at in zip(parts, starts, strict=False)])
        own = np.concatenate([part.index >= len(part) for part in parts])
        return cls._numbered(observations, np.concatenate([p.others for p in parts]), index, own)

    def part(self, rows: slice | Array) -> "Successors | Array":
        """For some of the rows. Only a run of them stays held by reference."""
        if not isinstance(rows, slice) or rows.step not in (None, 1):
            return self[rows]
        start, stop, _ = rows.indices(len(self))
        index = self.index[rows]
        own = (index < start) | (index >= stop)
        others = self[start + np.flatnonzero(own)]
        return self._numbered(self.observations[rows], others, index - start, own)

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, rows: slice | Array) -> Array:
        index = self.index[rows]
        found = self.observations.take(index, axis=0, mode="clip")
        found = found.astype(np.result_type(found, self.others), copy=False)
        own = index >= len(self)
        found[own] = self.others[index[own] - len(self)]
        return found

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)

    @classmethod
    def _numbered(cls, rows: Array, others: Array, index: Index, own: Array) -> "Successors":
        return cls(rows, others, np.where(own, len(own) + own.cumsum() - 1, index))
