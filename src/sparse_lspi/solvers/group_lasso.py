"""The group lasso: cvxpy on a working set of groups, grown until no other group would enter."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sparse_lspi.solvers.convex import solve_convex
from sparse_lspi.solvers.operators import Explicit, Index, LeastSquares, Vector
from sparse_lspi.solvers.solution import Solution

_FEWEST_ADDED = 20


def solve_group_lasso(
    problem: LeastSquares, l1: Vector, groups: Index, start: Vector | None
) -> Solution:
    """Minimise ½‖Cx − y‖² + Σ √|g|·‖(l1ⱼxⱼ) for j in g‖ over the groups g.

    A column with l1ⱼ = 0 is unpenalised and in no group. One with l1ⱼ = ∞ stays at zero.
    """
    live = np.isfinite(l1) & (problem.column_norms > 0)
    free, penalised = live & (l1 == 0), live & (l1 > 0)
    groups = np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(groups, penalised)
    limits = np.where(penalised, l1, np.inf) * np.sqrt(np.maximum(sizes, 1))[groups]
    solution = Solution(np.zeros(len(l1)), 0.0, 0, "")
    x = solution.x if start is None else start * live
    working, solved = np.bincount(groups, (x != 0) & penalised) > 0, False
    while True:
        pull = problem.design.apply_transposed(problem.target - problem.design.apply(x))
        # A group belongs at zero if the pull on it there would be within its limit.
        strain = np.bincount(groups, ((pull + problem.column_norms**2 * x) / limits) ** 2)
        outside = np.flatnonzero(~working & (strain > 1))
        if solved and not len(outside):
            return replace(solution, x=np.where(penalised & (strain < 1)[groups], 0, x))
        working[outside[np.argsort(-strain[outside])[: max(_FEWEST_ADDED, working.sum())]]] = True
        index = np.flatnonzero(free | (penalised & working[groups]))
        x, solved = np.zeros(len(l1)), True
        if len(index):
            solution = _solve_on(problem, index, limits[index], groups[index])
            x[index] = solution.x


def _solve_on(problem: LeastSquares, index: Index, limits: Vector, groups: Index) -> Solution:
    # Scaled here, since the solver cannot rescale the variables that cvxpy adds for the norms.
    norms, length = problem.column_norms[index], float(np.linalg.norm(problem.target)) or 1.0
    part = LeastSquares(Explicit(problem.design.columns(index) / norms), problem.target / length)
    solution = solve_convex(part, partial(_norms, limits / norms / length, groups))
    return replace(solution, x=solution.x * length / norms)


def _norms(limits: Vector, groups: Index, x: Any) -> tuple[Any, list[Any]]:
    import cvxpy

    members = np.flatnonzero(np.isfinite(limits))
    members = members[np.argsort(groups[members], kind="stable")]
    sizes = np.bincount(groups[members])[groups[members]]
    total = cvxpy.Constant(0.0)
    # One expression for all the groups of a size, which cvxpy compiles far faster than one each.
    for size in np.unique(sizes):
        index = members[sizes == size]
        costs = np.repeat(limits[index][::size], size)
        table = cvxpy.reshape(cvxpy.multiply(limits[index] / costs, x[index]), (-1, size), "C")
        total += costs[::size] @ cvxpy.norm(table, 2, axis=1)
    return total, []
