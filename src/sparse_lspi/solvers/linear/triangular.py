"""Solves with a sparse unit lower triangle, for many right sides at once.

The right sides lie side by side, so each entry of the triangle is read once for all of them.
"""

from numpy import uint64  # Unsigned indices spare numba a test for negative ones.

from sparse_lspi.arrays import Index, Matrix, Vector
from sparse_lspi.solvers.kernel import kernel


@kernel
def solve_lower(starts: Index, rows: Index, values: Vector, x: Matrix) -> None:
    """Replace x by L⁻¹x, where the CSC arrays hold the part of L below its diagonal."""
    if x.shape[1] == 1:
        one = x.ravel()
        for j in range(len(one)):
            value = one[j]
            for at in range(uint64(starts[j]), uint64(starts[j + 1])):
                one[uint64(rows[at])] -= values[at] * value
        return
    for j in range(len(x)):
        known = x[j].copy()  # So that the compiler knows it overlaps no other row.
        if known.any():
            for at in range(starts[j], starts[j + 1]):
                i, value = rows[at], values[at]
                for k in range(len(known)):
                    x[i, k] -= value * known[k]


@kernel
def solve_transposed(starts: Index, rows: Index, values: Vector, x: Matrix) -> None:
    """Replace x by L⁻ᵀx, from the same arrays."""
    if x.shape[1] == 1:
        one = x.ravel()
        for j in range(len(one) - 1, -1, -1):
            total = 0.0
            for at in range(starts[j + 1] - 1, starts[j] - 1, -1):  # One stream through memory.
                total += values[uint64(at)] * one[uint64(rows[uint64(at)])]
            one[j] -= total
        return
    for j in range(len(x) - 1, -1, -1):
        totals = x[j].copy()
        for at in range(starts[j], starts[j + 1]):
            i, value = rows[at], values[at]
            for k in range(len(totals)):
                totals[k] -= value * x[i, k]
        x[j] = totals
