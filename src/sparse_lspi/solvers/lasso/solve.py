"""The weighted lasso and elastic net, by a warm-started active-set method.

Coordinate descent crawls when columns are nearly dependent. This method solves exactly on the
support, so conditioning hardly slows it, and every step lowers the objective, so it cannot cycle.
"""

import numpy as np

from sparse_lspi.arrays import Vector
from sparse_lspi.solvers.lasso.dense_descent import DenseDescent
from sparse_lspi.solvers.lasso.elastic_net import ElasticNet
from sparse_lspi.solvers.lasso.gram import Gram
from sparse_lspi.solvers.lasso.quasi_newton import descend_quasi_newton
from sparse_lspi.solvers.lasso.sparse_descent import SparseDescent
from sparse_lspi.solvers.linear.dominant import solve_dominant
from sparse_lspi.solvers.operators import SPARSE_FROM, LeastSquares, Product
from sparse_lspi.solvers.solution import ACCEPTED_GAP, NEGLIGIBLE_GAP, Solution, unbalanced
from sparse_lspi.solvers.threads import threads_for

MAX_STEPS = 500
_QUASI_NEWTON_FROM = 800
"""The support from which quasi-Newton steps on a sparse product beat a dense factor."""
_PATIENCE = 5
"""Steps that may pass without halving an accepted gap before rounding is taken to be the limit."""


def solve_lasso(
    problem: LeastSquares, l1: Vector, l2: Vector | float = 0.0, start: Vector | None = None
) -> Solution:
    """Minimise ½‖Cx − y‖² + Σ l1ⱼ|xⱼ| + ½ Σ l2ⱼ xⱼ².

    l1ⱼ = 0 leaves an entry unpenalised and l1ⱼ = ∞ holds it at zero. Inner products of columns
    are kept for as long as `problem` lives, so solving it again with other penalties is cheaper.
    The optimality gap is the largest violation of the optimality conditions, each divided by the
    lengths of its column and of y. After `MAX_STEPS` passes the answer is returned as it stands.
    """
    with threads_for(len(l1)):
        return _descend(problem, ElasticNet.of(problem, l1, l2), start)


def _descend(problem: LeastSquares, net: ElasticNet, start: Vector | None) -> Solution:
    gram, enough = Gram.of(problem), NEGLIGIBLE_GAP
    x = np.where(np.isfinite(net.l1), 0.0 if start is None else start, 0.0)
    if gram.is_sparse and not (net.l1[np.isfinite(net.l1)].any() or net.l2.any()):
        solved = solve_dominant(problem.design.whole(), problem.target)  # As for a table.
        if solved is not None and not solved[np.isinf(net.l1)].any():
            x, enough = solved, ACCEPTED_GAP / 100
    descent: DenseDescent | SparseDescent | None = None
    steps, best, waited = 0, np.inf, 0
    design = problem.design
    cheap = design if isinstance(design, Product) and design.right.has_sparse_columns() else None
    while True:
        pull = problem.design.apply_transposed(gram.residual(x)) - net.l2 * x
        gap = float(np.max(np.abs(unbalanced(x, pull, net.l1)) / net.units))
        best, waited = (gap, 0) if gap < best / 2 else (best, waited + 1)
        stalled = waited >= _PATIENCE and gap <= ACCEPTED_GAP / 100
        if gap <= enough or stalled or steps == MAX_STEPS:
            return Solution(x, gap, steps, f"the lasso was not solved in {steps} passes")
        held = np.count_nonzero((x != 0) | (net.l1 == 0))
        if cheap is not None and held > _QUASI_NEWTON_FROM:
            descend_quasi_newton(net, cheap, pull, x)
            cheap, descent, enough = None, None, ACCEPTED_GAP  # If it fell short, the rest finish.
            continue
        large = gram.is_sparse and held > max(SPARSE_FROM, len(x) // 12)
        if large and not isinstance(descent, SparseDescent):
            descent = SparseDescent(net, problem)
        descent = descent or DenseDescent(net, gram, x)
        descent.improve(x, pull)
        steps += 1
