"""Other libraries' lasso solvers, each as a function of a problem, a start and a tolerance."""

import warnings
from functools import partial

import celer
import cvxpy
import skglm
from sklearn import linear_model


def _fit(model, problem, start):
    scale = problem.scale
    model.set_params(alpha=problem.penalty * scale / len(problem.target), fit_intercept=False)
    if start is not None:
        model.coef_, model.intercept_ = scale * start, 0.0
    with warnings.catch_warnings(action="ignore"):
        return model.fit(problem.design, scale * problem.target).coef_.ravel() / scale


def _descent(kind, problem, start, tolerance, **settings):
    model = kind(tol=tolerance, max_iter=10**6, warm_start=start is not None, **settings)
    return _fit(model, problem, start)


def _lars(problem, start, tolerance):
    return _fit(linear_model.LassoLars(max_iter=10**4, fit_path=False), problem, None)


def _clarabel(problem, start, tolerance):
    design, x = problem.design, cvxpy.Variable(problem.design.shape[1])
    loss = cvxpy.quad_form(x, design.T @ design, assume_PSD=True) / 2 - problem.target @ design @ x
    task = cvxpy.Problem(cvxpy.Minimize(loss + problem.penalty * cvxpy.norm1(x)))
    task.solve(cvxpy.CLARABEL, tol_gap_abs=tolerance, tol_gap_rel=tolerance)
    return x.value


# The likeliest winners come first, so that the others can be stopped early.
PEERS = {
    "LassoLars": _lars,
    "skglm": partial(_descent, skglm.Lasso),
    "scikit-learn": partial(_descent, linear_model.Lasso),
    "scikit-learn with Gram": partial(_descent, linear_model.Lasso, precompute=True),
    "celer": partial(_descent, celer.Lasso),
    "cvxpy": _clarabel,
}
