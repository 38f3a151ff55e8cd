"""A Cholesky factor that follows an active set, and Newton's method under sign constraints.

With H = RᵀR on the active entries and w = R⁻ᵀ·pull, a move δ changes the objective by
½‖Rδ − w‖² − ½‖w‖². The kernels work on that least-squares problem, in place. An entry that
leaves is only marked, and its row of R is rotated into the rows below it.
"""

import numpy as np
from scipy.linalg import lapack

from sparse_lspi.solvers.kernel import Flags, kernel
from sparse_lspi.solvers.operators import Index, Matrix, Vector


class ActiveCholesky:
    """The factor of a positive definite matrix, restricted to the entries in `active`."""

    def __init__(self) -> None:
        self.active: Index = np.empty(0, dtype=np.intp)
        self._r = np.empty((0, 0))

    def append(self, index: Index, border: Matrix, corner: Matrix) -> None:
        """Add entries, given their rows of the matrix: against `active`, and among themselves."""
        old, new = len(self.active), len(self.active) + len(index)
        if new > len(self._r):
            r = np.empty((2 * new, 2 * new))
            r[:old, :old] = self._r[:old, :old]
            self._r = r
        lift = np.finfo(float).eps * corner.diagonal()
        if old:
            self._r[:old, old:new] = solved = self._forward(border.T)
            corner = corner - solved.T @ solved
        # Rounding can leave the complement of dependent columns slightly indefinite.
        while (factored := lapack.dpotrf(corner.T, lower=True, clean=False))[1]:
            lift = 100 * lift
            corner = corner + np.diag(lift)
        self._r[old:new, old:new] = factored[0].T
        self.active = np.concatenate([self.active, index])

    def descend(self, x: Vector, pull: Vector, signs: Vector, newest: int) -> None:
        """Move x to the minimum over the active entries that do not hit zero on the way.

        `pull` is the negative gradient and `signs` gives each entry's side of zero (0: either).
        The last `newest` entries have just joined at zero. Those that end at zero leave.
        """
        active = self.active
        part, alive = x[active], np.ones(len(active), dtype=np.bool_)
        w = self._forward(pull[active])
        _descend(self._r, w, alive, part, signs[active], len(active) - newest)
        x[active] = part
        _close_gaps(self._r, np.flatnonzero(alive))
        self.active = active[alive]

    def _forward(self, right: Matrix) -> Matrix:
        return lapack.dtrtrs(self._r[: len(self.active)].T, right, lower=True)[0]


@kernel
def _descend(r: Matrix, w: Vector, alive: Flags, x: Vector, signs: Vector, settled: int) -> None:
    size = len(w)
    step, leaving = np.empty(size), np.empty(size, np.intp)
    while True:
        # The newest entries come last, so those that would start on the wrong side of zero are
        # found and refused without solving for the rest.
        _back_substitute(r, w, alive, step, settled, size)
        count = 0
        for j in range(settled, size):
            if x[j] == 0 and step[j] * signs[j] < 0:
                leaving[count] = j
                count += 1
        if count == 0:
            _back_substitute(r, w, alive, step, 0, settled)
            count = _advance(r, w, alive, x, signs, step, leaving)
            if count == 0:
                return
        _rotate_out(r, w, alive, leaving[:count])


@kernel
def _back_substitute(
    r: Matrix, w: Vector, alive: Flags, step: Vector, first: int, last: int
) -> None:
    for i in range(last - 1, first - 1, -1):
        step[i] = 0.0
        if alive[i]:
            row, known = r[i, i + 1 : len(w)], step[i + 1 :]
            total = 0.0
            for k in range(len(row)):
                total += row[k] * known[k]
            step[i] = (w[i] - total) / r[i, i]


@kernel
def _advance(
    r: Matrix, w: Vector, alive: Flags, x: Vector, signs: Vector, step: Vector, leaving: Index
) -> int:
    """Follow the step, holding entries at zero as they reach it, while the objective falls.

    Lists the held entries in `leaving` and returns their number.
    """
    size = len(w)
    arrival, velocity = np.empty(size), np.empty(size)
    for j in range(size):
        arrival[j] = -x[j] / step[j] if (x[j] + step[j]) * signs[j] < 0 else np.inf
        velocity[j] = w[j]
    now, count = 0.0, 0
    while True:
        j, slope, curvature = 0, 0.0, 0.0
        for i in range(size):
            j = i if arrival[i] < arrival[j] else j
            slope += w[i] * velocity[i]
            curvature += velocity[i] ** 2
        if arrival[j] > 1:
            now = now if count else 1.0
            break
        span = arrival[j] - now
        if count and slope <= span * curvature:
            break
        for i in range(size):
            w[i] -= span * velocity[i]
            if i <= j and alive[i]:
                velocity[i] -= step[j] * r[i, j]
        now, arrival[j], leaving[count] = arrival[j], np.inf, j
        count += 1
    for j in range(size):
        x[j] += now * step[j]
    for j in leaving[:count]:
        x[j] = 0.0
    return count


@kernel
def _rotate_out(r: Matrix, w: Vector, alive: Flags, leaving: Index) -> None:
    size = len(w)
    for j in leaving:
        alive[j] = False
    for i in range(size):
        for j in leaving:
            if j < i and alive[i]:
                row, spare = r[i, i:size], r[j, i:size]
                length = np.sqrt(row[0] ** 2 + spare[0] ** 2)
                c, s = row[0] / length, spare[0] / length
                for k in range(len(row)):
                    row[k], spare[k] = c * row[k] + s * spare[k], c * spare[k] - s * row[k]
                w[i], w[j] = c * w[i] + s * w[j], c * w[j] - s * w[i]
    for j in leaving:
        w[j] = 0.0


@kernel
def _close_gaps(r: Matrix, kept: Index) -> None:
    unmoved = 0
    while unmoved < len(kept) and kept[unmoved] == unmoved:
        unmoved += 1
    for i in range(len(kept)):
        for k in range(max(i, unmoved), len(kept)):
            r[i, k] = r[kept[i], kept[k]]
