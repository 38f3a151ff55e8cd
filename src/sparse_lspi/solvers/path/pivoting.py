"""ℓ1-penalised equations with a sparse, diagonally dominant matrix, by block pivoting.

Such a matrix is a P-matrix, so the solution is unique and is the one on the homotopy's path. It is
found here by guessing every sign, solving, and correcting all the wrong guesses at once.
"""

import numpy as np
from scipy import sparse

from sparse_lspi.arrays import Vector
from sparse_lspi.solvers.path.square_system import SquareSystem
from sparse_lspi.solvers.solution import NEARLY_SINGULAR, NEGLIGIBLE_GAP, Solution

_MOST_ROUNDS = 500


def pivot_dominant(equations: SquareSystem, l1: Vector, start: Vector | None) -> Solution | None:
    """The solution; None if the matrix is of another kind, or the guesses do not settle."""
    if not equations.is_dominant:
        return None
    from scipy.sparse.linalg import spsolve

    live = np.isfinite(l1) & (equations.scales > 0)
    whole = equations.a.whole() + sparse.diags_array(equations.ridge)
    matrix = sparse.csc_array(whole)[:, live][live]
    b, bounds, ignored = equations.b[live], l1[live], NEGLIGIBLE_GAP * equations.units[live]
    signs = np.zeros(len(b)) if start is None else np.sign(start[live])
    tried: set[int] = set()
    while len(tried) < _MOST_ROUNDS and (guess := hash(signs.tobytes())) not in tried:
        tried.add(guess)
        active, part = (signs != 0) | (bounds == 0), np.zeros(len(b))
        if active.any():
            part[active] = spsolve(matrix[:, active][active], (b - bounds * signs)[active])
        residual = b - matrix @ part
        leaving = (part * signs < 0) & (bounds > 0)
        entering = ~active & (np.abs(residual) > bounds + ignored)
        if not (leaving.any() or entering.any()):
            x = np.zeros(len(l1))
            x[live] = part
            return Solution(x, equations.gap(x, l1), len(tried), NEARLY_SINGULAR)
        signs[leaving], signs[entering] = 0, np.sign(residual[entering])
    return None
