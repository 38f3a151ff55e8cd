"""Least squares with any convex penalty and constraints, through cvxpy."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from sparse_lspi.solvers.operators import LeastSquares
from sparse_lspi.solvers.solution import Solution

Terms: TypeAlias = Callable[[Any], tuple[Any, Sequence[Any]]]
"""From the cvxpy expression for x to a penalty and a list of constraints."""

_TOLERANCES = {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-10}
_NEGLIGIBLE = 1e-8
"""An interior-point method never reaches zero. A share of the fit this small is taken for it."""


def solve_convex(problem: LeastSquares, terms: Terms) -> Solution:
    """Minimise ½‖Cx − y‖² plus the penalty, under the constraints, with Clarabel.

    The gap is the largest of Clarabel's duality gap and residuals, with y and every column scaled
    to unit length.
    """
    import cvxpy
    from scipy import sparse

    length = float(np.linalg.norm(problem.target)) or 1.0
    inverse = 1 / np.where(problem.column_norms > 0, problem.column_norms, 1.0)
    design = problem.design.whole() @ sparse.diags_array(inverse)
    scaled = cvxpy.Variable(len(inverse))
    penalty, constraints = terms(cvxpy.multiply(length * inverse, scaled))
    if design.shape[0] < design.shape[1] / 2:
        loss = cvxpy.sum_squares(design @ scaled - problem.target / length) / 2
    else:
        loss = cvxpy.quad_form(scaled, design.T @ design, assume_PSD=True) / 2
        loss -= (design.T @ problem.target / length) @ scaled
    task = cvxpy.Problem(cvxpy.Minimize(loss + penalty / length**2), list(constraints))
    if not task.is_dcp() or task.is_mixed_integer():
        raise ValueError("the penalty and constraints must be convex by cvxpy's DCP rules")
    # In three steps, since `Problem.solve` does not pass on Clarabel's residuals.
    data, chain, inverse_data = task.get_problem_data(cvxpy.CLARABEL, solver_opts=_TOLERANCES)
    raw = chain.solve_via_data(task, data, solver_opts=dict(_TOLERANCES))
    found = chain.invert(raw, inverse_data)
    if found.status in (cvxpy.INFEASIBLE, cvxpy.UNBOUNDED):
        raise ValueError(f"the problem is {found.status}; check the penalty and the constraints")
    obstacle = f"Clarabel stopped with the status {raw.status}"
    if found.status not in cvxpy.settings.SOLUTION_PRESENT:
        return Solution(np.zeros(len(inverse)), np.inf, raw.iterations, obstacle)
    values = found.primal_vars[scaled.id]
    x = np.where(np.abs(values) > _NEGLIGIBLE, values, 0.0) * length * inverse
    gap = max(abs(raw.obj_val - raw.obj_val_dual), raw.r_prim, raw.r_dual)
    return Solution(x, gap, raw.iterations, obstacle)
