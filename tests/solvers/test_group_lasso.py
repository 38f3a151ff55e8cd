import numpy as np
import pytest
from scipy import sparse

from sparse_lspi.solvers.lasso.group import solve_group_lasso
from sparse_lspi.solvers.operators import Explicit, LeastSquares
from sparse_lspi.solvers.solution import times


def violation(design, target, x, l1, groups):
    """The optimality conditions, one group at a time."""
    pull = design.T @ (target - design @ x)
    worst = np.abs(pull[l1 == 0]).max(initial=0.0)
    penalised = (l1 > 0) & np.isfinite(l1) & design.any(axis=0)
    for group in np.unique(groups[penalised]):
        members = penalised & (groups == group)
        costs = l1[members] * np.sqrt(members.sum())
        z, p = costs * x[members], pull[members] / costs
        allowed = z / np.linalg.norm(z) if z.any() else p / max(1.0, np.linalg.norm(p))
        worst = max(worst, np.abs(costs * (p - allowed)).max())
    return worst


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
def test_awkward_problems_are_solved_from_any_start(awkward, store):
    for seed in range(60):
        design, target, weights = awkward(seed)
        rng, loss = np.random.default_rng(seed), LeastSquares(Explicit(store(design)), target)
        groups, start = rng.integers(1 + len(weights) // 2, size=len(weights)), None
        for penalty in (2.0, 1e-3, 0.3, 0.0):
            l1 = times(penalty, weights)
            found = solve_group_lasso(loss, l1, groups, start)
            assert found.converged, (seed, penalty)
            assert not found.x[np.isinf(l1)].any()
            assert violation(design, target, found.x, l1, groups) < 1e-6, (seed, penalty)
            start = found.x + rng.normal(size=len(l1)) * (seed % 2)


@pytest.mark.parametrize("penalty", [1e-2, 1e-5, 1e-8])
@pytest.mark.parametrize("start", [None, np.zeros(120)])
def test_nearly_dependent_columns(bumps, penalty, start):
    design, target = bumps
    l1, groups = np.full(120, penalty), np.arange(120) // 3
    found = solve_group_lasso(LeastSquares(Explicit(design), target), l1, groups, start)
    assert found.converged
    assert violation(design, target, found.x, l1, groups) < 1e-6
