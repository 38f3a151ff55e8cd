"""The weighted lasso and elastic net, by a warm-started active-set method."""

from weakref import WeakKeyDictionary

import numpy as np
from scipy import linalg, sparse

from sparse_lspi.solvers.gram import Gram
from sparse_lspi.solvers.operators import LeastSquares, Vector
from sparse_lspi.solvers.solution import Solution

_GRAMS: WeakKeyDictionary[LeastSquares, Gram] = WeakKeyDictionary()


def solve_lasso(
    problem: LeastSquares, l1: Vector, l2: Vector | float = 0.0, start: Vector | None = None
) -> Solution:
    """Minimise ½‖Cx − y‖² + Σ l1ⱼ|xⱼ| + ½ Σ l2ⱼ xⱼ²."""
    from scipy.sparse.linalg import splu

    design, p = problem.design, problem.design.shape[1]
    l2 = np.broadcast_to(l2, p)
    is_sparse = p > 400 and sparse.issparse(design.columns(np.arange(1)))
    gram = _GRAMS.setdefault(problem, Gram(design))
    curvature = problem.column_norms**2 + l2
    live = (problem.column_norms > 0) & np.isfinite(l1)
    l1 = np.where(live, l1, 0.0)
    unit = np.where(live, np.sqrt(curvature), 1.0) * (np.linalg.norm(problem.target) or 1.0)
    x = np.zeros(p) if start is None else np.where(live, start, 0.0)
    steps, best, stalled = 0, np.inf, 0
    for outer in range(500):
        pull = design.apply_transposed(problem.target - design.apply(x)) - l2 * x
        signs = np.sign(np.where(x != 0, x, pull))
        slope = pull - l1 * signs
        excess = np.where(x != 0, np.abs(slope), slope * signs) * live / unit
        gap = max(float(excess.max()), 0.0)
        stalled = stalled + 1 if best / 2 < gap < 1e-8 else 0
        best = min(best, gap)
        if gap < 1e-12 or stalled > 3 or outer == 499:
            break
        held = (x != 0) | (live & (l1 == 0))
        entering = np.flatnonzero(~held & (excess > 1e-12))
        room = p if is_sparse else max(20, held.sum() // 3)
        if outer == 0 and x.any():
            room = 0
        entering = entering[np.argsort(-excess[entering])[:room]]
        work = np.concatenate([np.flatnonzero(held), entering])
        extra = l2[work] + 1e-13 * curvature[work]
        if is_sparse:
            columns = design.columns(work)
            h = sparse.csc_array(columns.T @ columns + sparse.diags_array(extra))
        else:
            h = gram.block(work, work) + np.diag(extra)
        x0, g0, s = x[work], slope[work], (signs * (l1 > 0))[work]

        def newton(keep, h=h, x0=x0, g0=g0):  # type: ignore[no-untyped-def]
            rhs = (g0 + h @ (x0 * ~keep))[keep]
            z = np.zeros(len(keep))
            if keep.any():
                block = h[keep][:, keep]
                if is_sparse:
                    lu = splu(block, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
                    z[keep] = x0[keep] + lu.solve(rhs)
                else:
                    factor = linalg.cho_factor(block.T, True, True, False)
                    z[keep] = x0[keep] + linalg.cho_solve(factor, rhs, check_finite=False)
            return z

        keep = np.ones(len(work), bool)
        while ((z := newton(keep)) * s < 0).any():  # type: ignore[no-untyped-call]
            keep &= z * s >= 0
            steps += 1
        d = z - x0
        if not keep.all() and d @ (g0 - h @ d / 2) <= 0:
            keep[:], here = True, x0.copy()
            while (wrong := (z := newton(keep)) * s < 0).any():  # type: ignore[no-untyped-call]
                reach = np.where(wrong, here / np.where(wrong, here - z, 1), np.inf)
                here += reach.min() * (z - here)
                keep &= reach > reach.min()
                steps += 1
        x[work] = z
        steps += 1
    return Solution(x, gap, steps)
