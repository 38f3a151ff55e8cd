"""Solves with a sparse unit lower triangle, for many right sides at once.

The right sides lie side by side, so each entry of the triangle is read once for all of them.
"""

from sparse_lspi.solvers.kernel import kernel
from sparse_lspi.solvers.operators import Index, Matrix, Vector


@kernel
def solve_lower(starts: Index, rows: Index, values: Vector, x: Matrix) -> None:
    """Replace x by L⁻¹x, where the CSC arrays hold the part of L below its diagonal."""
    for j in range(len(x)):
        known = x[j].copy()  # So that the compiler knows it overlaps no other row.
        if known.any():
            for at in range(starts[j], starts[j + 1]):
                i, value = rows[at], values[at]
                for k in range(len(known)):
                    x[i, k] -= value * known[k]


@kernel
def solve_lower_transposed(starts: Index, rows: Index, values: Vector, x: Matrix) -> None:
    """Replace x by L⁻ᵀx."""
    for j in range(len(x) - 1, -1, -1):
        total = x[j].copy()
        for at in range(starts[j], starts[j + 1]):
            i, value = rows[at], values[at]
            for k in range(len(total)):
                total[k] -= value * x[i, k]
        x[j] = total
