"""Equations restricted to an active set that changes by one unknown at a time."""

import numpy as np

from sparse_lspi.arrays import Index, Matrix, Vector
from sparse_lspi.solvers.kernel import kernel
from sparse_lspi.solvers.path.square_system import SquareSystem
from sparse_lspi.solvers.solution import SINGULAR

_FETCHED_TOGETHER = 96


class ActiveSystem:
    """The active block as L·D·U, with unit triangles, and the active columns in full.

    Rows are never exchanged, so a new unknown's pivot is the ratio of two principal minors and
    tells whether the matrix can be a P-matrix. `_triangles` holds Lᵀ and U, or for a symmetric
    matrix the one triangle that is both.
    """

    def __init__(self, equations: SquareSystem) -> None:
        size = len(equations.b)
        self._equations = equations
        self.active: Index = np.empty(0, dtype=np.intp)
        self._triangles = np.empty((1 if equations.symmetric else 2, 0, 0))
        self._pivots = np.empty(size)
        self._slot = np.full(size, -1)
        self._columns, self._fetched = np.empty((0, size)), 0

    def fetch(self, j: int, promise: Vector) -> None:
        """Have column j at hand. One product fetches it and the most promising others."""
        if self._slot[j] >= 0:
            return
        others = np.flatnonzero(self._slot < 0)
        index = np.union1d(others[np.argsort(-promise[others])[:_FETCHED_TOGETHER]], [j])
        old, new = self._fetched, self._fetched + len(index)
        if new > len(self._columns):
            columns = np.empty((min(4 * new, len(self._slot)), len(self._slot)))
            columns[:old] = self._columns[:old]
            self._columns = columns
        self._columns[old:new] = self._equations.columns(index).T
        self._slot[index], self._fetched = np.arange(old, new), new

    def append(self, j: int, *, any_sign: bool = False) -> bool:
        """Activate a fetched unknown, unless its pivot is zero or, by default, negative."""
        count = len(self.active)
        if count == self._triangles.shape[1]:
            room = min(2 * count + 64, len(self._slot))
            triangles = np.empty((len(self._triangles), room, room))
            triangles[:, :count, :count] = self._triangles
            self._triangles = triangles
        pivot = _border(self._triangles, self._pivots, self._columns, self._slot, self.active, j)
        if (abs(pivot) if any_sign else pivot) <= SINGULAR * self._equations.scales[j] ** 2:
            return False
        self.active = np.concatenate([self.active, [j]])
        return True

    def remove(self, j: int) -> None:
        staying = self.active != j
        _remove(self._triangles, self._pivots, len(self.active), int(staying.argmin()))
        self.active = self.active[staying]

    def solve(self, right: Vector) -> tuple[Vector, Vector]:
        """The x that meets the active equations and is zero elsewhere, and its product A·x."""
        x, image = np.zeros(len(right)), np.zeros(len(right))
        part = right[self.active]
        _solve(self._triangles, self._pivots, part)
        x[self.active] = part
        if self._equations.is_sparse:
            return x, self._equations.apply(x)
        _combine(self._columns, self._slot[self.active], part, image)
        return x, image


@kernel
def _forward(triangle: Matrix, v: Vector) -> None:
    for j in range(len(v)):
        row, rest, known = triangle[j, j + 1 : len(v)], v[j + 1 :], v[j]
        for k in range(len(row)):
            rest[k] -= known * row[k]


@kernel
def _solve(triangles: Matrix, pivots: Vector, v: Vector) -> None:
    _forward(triangles[0], v)
    for j in range(len(v) - 1, -1, -1):
        row, known, total = triangles[-1, j, j + 1 : len(v)], v[j + 1 :], 0.0
        for k in range(len(row)):
            total += row[k] * known[k]
        v[j] = v[j] / pivots[j] - total


@kernel
def _combine(columns: Matrix, slots: Index, weights: Vector, total: Vector) -> None:
    # Four columns at a time, to read and write the total a quarter as often.
    whole = len(slots) - len(slots) % 4
    for j in range(0, whole, 4):
        a, b = columns[slots[j]], columns[slots[j + 1]]
        c, d = columns[slots[j + 2]], columns[slots[j + 3]]
        wa, wb, wc, wd = weights[j], weights[j + 1], weights[j + 2], weights[j + 3]
        for k in range(len(total)):
            total[k] += wa * a[k] + wb * b[k] + wc * c[k] + wd * d[k]
    for j in range(whole, len(slots)):
        a, wa = columns[slots[j]], weights[j]
        for k in range(len(total)):
            total[k] += wa * a[k]


@kernel
def _border(
    triangles: Matrix, pivots: Vector, columns: Matrix, slot: Index, active: Index, j: int
) -> float:
    count, sides = len(active), len(triangles)
    edges = np.empty((sides, count))
    for side in range(sides):
        for k in range(count):
            edges[side, k] = columns[slot[active[k]], j] if side else columns[slot[j], active[k]]
        _forward(triangles[side], edges[side])
        for k in range(count):
            triangles[sides - 1 - side, k, count] = edges[side, k] / pivots[k]
    pivot: float = columns[slot[j], j]
    for k in range(count):
        pivot -= edges[0, k] * edges[-1, k] / pivots[k]
    pivots[count] = pivot
    return pivot


@kernel
def _remove(triangles: Matrix, pivots: Vector, count: int, gone: int) -> None:
    """Bennett's rank-one update of the trailing block, written one place up and to the left."""
    sides = len(triangles)
    spare, weight = np.empty((sides, count)), pivots[gone]
    for side in range(sides):
        for k in range(gone + 1, count):
            spare[side, k] = triangles[side, gone, k]
        for j in range(gone):
            row = triangles[side, j, gone:count]
            for k in range(len(row) - 1):
                row[k] = row[k + 1]
    for j in range(gone + 1, count):
        pivot = pivots[j] + weight * spare[0, j] * spare[-1, j]
        for side in range(sides):
            lead, gain = spare[side, j], weight * spare[sides - 1 - side, j] / pivot
            old, new = triangles[side, j, j + 1 : count], triangles[side, j - 1, j:]
            rest = spare[side, j + 1 :]
            for k in range(len(old)):
                rest[k] -= lead * old[k]
                new[k] = old[k] + gain * rest[k]
        weight, pivots[j - 1] = weight * pivots[j] / pivot, pivot
