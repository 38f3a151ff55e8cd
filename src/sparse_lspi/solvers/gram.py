"""Inner products between a design's columns, computed when first asked for and then kept."""

import numpy as np

from sparse_lspi.solvers.operators import Index, Matrix, Operator, Vector, dense


class Gram:
    """The entries of CᵀC among the columns that a solver has touched."""

    def __init__(self, design: Operator) -> None:
        self._design = design
        self._slot = np.full(design.shape[1], -1)
        self._count = 0
        self._columns = np.empty((0, design.shape[0]))
        self._entries = np.empty((0, 0))

    def block(self, rows: Index, columns: Index) -> Matrix:
        slots = self.slots(np.concatenate([rows, columns]))
        return self._entries[np.ix_(slots[: len(rows)], slots[len(rows) :])]

    def times(self, rows: Index, columns: Index, x: Vector) -> Vector:
        slots = self.slots(np.concatenate([rows, columns]))
        return np.asarray(x @ self._entries[slots[len(rows) :], : self._count])[slots[: len(rows)]]

    def slots(self, index: Index) -> Index:
        missing = np.unique(index[self._slot[index] < 0])
        if len(missing):
            self._append(missing)
        return self._slot[index]

    def _append(self, index: Index) -> None:
        old, new = self._count, self._count + len(index)
        if new > len(self._entries):
            room = min(2 * new, len(self._slot))
            columns, entries = np.empty((room, self._design.shape[0])), np.empty((room, room))
            columns[:old], entries[:old, :old] = self._columns[:old], self._entries[:old, :old]
            self._columns, self._entries = columns, entries
        added = self._columns[old:new]
        added[:] = dense(self._design.columns(index)).T
        self._entries[old:new, :old] = added @ self._columns[:old].T
        self._entries[:old, old:new] = self._entries[old:new, :old].T
        self._entries[old:new, old:new] = added @ added.T
        self._slot[index] = np.arange(old, new)
        self._count = new
