"""Inner products between a design's columns, computed when first asked for and then kept."""

from weakref import WeakKeyDictionary

import numpy as np

from sparse_lspi.arrays import Index, Matrix, Vector
from sparse_lspi.solvers.operators import LeastSquares, Operator, dense

_KEPT: WeakKeyDictionary[LeastSquares, "Gram"] = WeakKeyDictionary()


class Gram:
    """The entries of CᵀC among the columns that a solver has touched, which are `known`."""

    def __init__(self, design: Operator, target: Vector) -> None:
        self._design, self._target = design, target
        self._slot = np.full(design.shape[1], -1)
        self.known: Index = np.empty(0, dtype=np.intp)
        self.is_sparse = design.has_sparse_columns()
        self._entries = np.empty((0, 0))
        # Dense columns are kept side by side, as rows. Sparse ones are cheap to fetch again.
        self._columns = np.empty((0, 0 if self.is_sparse else design.shape[0]))

    @classmethod
    def of(cls, problem: LeastSquares) -> "Gram":
        """The same one for as long as `problem` lives."""
        if problem not in _KEPT:
            _KEPT[problem] = cls(problem.design, problem.target)
        return _KEPT[problem]

    def block(self, rows: Index, columns: Index) -> Matrix:
        """A copy of the entries among known columns."""
        return self._entries[self._slot[rows], : len(self.known)].take(self._slot[columns], axis=1)

    def times(self, x: Vector) -> Vector:
        """CᵀC·x, where both x and the result follow the order of `known`."""
        return np.asarray(self._entries[: len(x), : len(x)] @ x)

    def residual(self, x: Vector) -> Vector:
        """y − C·x, from the kept columns when they cover the support of x."""
        part = x[self.known]
        if self.is_sparse or np.count_nonzero(part) < np.count_nonzero(x):
            return np.asarray(self._target - self._design.apply(x))
        return np.asarray(self._target - part @ self._columns[: len(part)])

    def pull(self, x: Vector) -> Vector:
        """Cᵀ(y − C·x), right in the known columns at least."""
        if self.is_sparse:
            return np.asarray(self._design.apply_transposed(self.residual(x)))
        pull = np.zeros(len(x))
        pull[self.known] = self._columns[: len(self.known)] @ self.residual(x)
        return pull

    def learn(self, index: Index) -> None:
        """Make these columns known."""
        index = index[self._slot[index] < 0]
        if not len(index):
            return
        old, new = len(self.known), len(self.known) + len(index)
        if new > len(self._entries):
            self._reserve(min(4 * new, len(self._slot)))
        self._slot[index] = np.arange(old, new)
        self.known = np.concatenate([self.known, index])
        added = self._design.columns(index).T
        if self.is_sparse:
            self._entries[old:new, :new] = dense(added @ self._design.columns(self.known))
        else:
            self._columns[old:new] = added
            self._entries[old:new, :old] = added @ self._columns[:old].T
            self._entries[old:new, old:new] = added @ added.T
        self._entries[:old, old:new] = self._entries[old:new, :old].T

    def _reserve(self, room: int) -> None:
        count = len(self.known)
        columns, entries = np.empty((room, self._columns.shape[1])), np.empty((room, room))
        columns[:count] = self._columns[:count]
        entries[:count, :count] = self._entries[:count, :count]
        self._columns, self._entries = columns, entries
