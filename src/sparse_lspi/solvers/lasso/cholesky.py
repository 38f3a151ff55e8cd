"""A Cholesky factor that follows an active set, and Newton's method under sign constraints.

With H = LLᵀ on the active entries and w = L⁻¹·pull, a move δ changes the objective by
½‖Lᵀδ − w‖² − ½‖w‖². The descent works on that least-squares problem. It needs LAPACK alone, so
a run on dense features does not wait for numba to load.
"""

import numpy as np
from scipy.linalg import blas, lapack

from sparse_lspi.arrays import Index, Matrix, Vector

_REFLECTORS_AT_ONCE = 8


class ActiveCholesky:
    """The factor of a positive definite matrix, restricted to the entries in `active`."""

    def __init__(self) -> None:
        self.active: Index = np.empty(0, dtype=np.intp)
        self._l = np.empty((0, 0))

    def append(self, index: Index, border: Matrix, corner: Matrix) -> None:
        """Add entries, given their rows of the matrix: against `active`, and among themselves."""
        old, new = len(self.active), len(self.active) + len(index)
        if new >= len(self._l):
            larger = np.zeros((2 * new, 2 * new))
            larger[:old, :old] = self._l[:old, :old]
            self._l = larger
        lift = np.finfo(float).eps * corner.diagonal()
        if old:
            self._l[old:new, :old] = solved = self.forward(border.T).T
            corner = corner - solved @ solved.T
        # Rounding can leave the complement of dependent columns slightly indefinite.
        while (factored := lapack.dpotrf(corner.T))[1]:
            lift = 100 * lift
            corner = corner + np.diag(lift)
        self._l[old:new, old:new] = factored[0].T
        self.active = np.concatenate([self.active, index])

    def forward(self, right: Matrix) -> Matrix:
        """L⁻¹·right."""
        return lapack.dtrtrs(self._l[: len(self.active)].T, right, trans=True)[0]

    def descend(self, x: Vector, pull: Vector, signs: Vector) -> None:
        """Move x to the minimum over the active entries that do not hit zero on the way.

        `pull` is the negative gradient and `signs` gives each entry's side of zero (0: either).
        Entries that end at zero leave.
        """
        w = self.forward(pull[self.active])
        while len(active := self.active):
            step, part, sides = self._backward(w), x[active], signs[active]
            crossing = ((part + step) * sides < 0).nonzero()[0]
            if not len(crossing):
                x[active] = part + step
                return
            # Those that would start on the wrong side of zero are all refused at once.
            leaving = crossing[part[crossing] == 0]
            if not len(leaving):
                length, leaving = self._advance(w, step, crossing, -part[crossing] / step[crossing])
                x[active] = part + length * step
                x[active[leaving]] = 0.0
            w = self._remove(leaving, w)

    def _advance(
        self, w: Vector, step: Vector, crossing: Index, arrivals: Vector
    ) -> tuple[float, Index]:
        """Follow the step, holding entries at zero as they reach it, while the objective falls.

        Gives how far that is and the entries held, and brings w up to date.
        """
        velocity, now = w.copy(), 0.0
        held: list[int] = []
        for arrival, j in sorted(zip(arrivals.tolist(), crossing.tolist(), strict=True)):
            span = arrival - now
            if held and blas.ddot(w, velocity) <= span * blas.ddot(velocity, velocity):
                break
            blas.daxpy(velocity, w, len(w), -span)
            blas.daxpy(self._l[j], velocity, j + 1, -step[j])
            now = arrival
            held.append(j)
        return now, np.array(sorted(held))

    def _remove(self, leaving: Index, w: Vector) -> Vector:
        """Reflect the columns of those that leave into the later ones, and give the new w."""
        factor, size, first = self._l, len(w), leaving[0]
        staying = np.ones(size + 1, dtype=bool)
        staying[leaving] = False
        factor[size, :size] = w  # As one more row, it undergoes the same reflections.
        later = first + staying[first:].nonzero()[0]
        rows, end = factor[later, : size + 1], first + len(later)
        triangle, spare = rows.take(later, axis=1), rows.take(leaving, axis=1)
        block = min(_REFLECTORS_AT_ONCE, len(later))
        lapack.dtpqrt(0, block, triangle.T, spare.T, overwrite_a=True, overwrite_b=True)
        factor[first:end, :first], factor[first:end, first:end] = rows[:, :first], triangle
        self.active = self.active[staying[:size]]
        return factor[end - 1, : end - 1].copy()

    def _backward(self, right: Matrix) -> Matrix:
        return lapack.dtrtrs(self._l[: len(self.active)].T, right)[0]
