"""Sparse systems whose diagonal outweighs the rest of each row, as those of a table do."""

import numpy as np
from scipy import sparse

from sparse_lspi.arrays import Matrix, Vector
from sparse_lspi.solvers.operators import SPARSE_FROM

_KRYLOV_STEPS = 100
_RESIDUAL = 1e-14  # Relative to the solution.


def solve_dominant(matrix: Matrix, b: Vector) -> Vector | None:
    """The solution of matrix·x = b, or None unless the matrix is strictly diagonally dominant.

    An unknown whose row and column are both empty is 0. A factorisation fills in where every state
    soon leads to every other, and just there BiCGSTAB needs few steps. So that is tried first.
    """
    from scipy.sparse.linalg import bicgstab, splu

    if not sparse.issparse(matrix) or matrix.shape != (len(b), len(b)):
        return None
    entries = sparse.coo_array(matrix)
    filled, is_used = entries.data != 0, np.zeros(len(b), bool)
    places = np.array(entries.coords)[:, filled]
    is_used[places] = True
    used, places = np.flatnonzero(is_used), is_used.cumsum()[places] - 1
    part = sparse.csr_array((entries.data[filled], tuple(places)), (len(used), len(used)))
    diagonal = part.diagonal()
    if not len(used) or (2 * np.abs(diagonal) <= (1 + 1e-12) * abs(part).sum(axis=1)).any():
        return None
    unit = sparse.diags_array(1 / diagonal) @ part
    x, right = np.zeros(len(b)), b[used] / diagonal
    size = np.abs(right).max() or 1.0
    if len(used) >= SPARSE_FROM and unit.nnz > 2 * len(used):  # One successor each never fills in.
        with np.errstate(all="ignore"):
            found = size * bicgstab(unit, right / size, rtol=_RESIDUAL, maxiter=_KRYLOV_STEPS)[0]
        if np.abs(unit @ found - right).max() <= 10 * _RESIDUAL * np.abs(found).max() < np.inf:
            x[used] = found
            return x
    x[used] = splu(sparse.csc_array(unit)).solve(right)
    return x
