import numpy as np
import pytest

from sparse_lspi.solvers.linear.ridge import Ridge
from sparse_lspi.solvers.operators import Explicit, LeastSquares


@pytest.mark.parametrize("free", [0, 2])
@pytest.mark.parametrize("rows", [15, 60])
def test_tall_and_wide_designs_meet_the_normal_equations(rows, free):
    rng = np.random.default_rng(0)
    design, weights = rng.normal(size=(rows, 40)), rng.uniform(0.5, 2, 40)
    weights[:free], weights[-1] = 0, np.inf
    ridge, kept = Ridge(Explicit(design), weights), design[:, :-1]
    for penalty in (1e-3, 10.0):
        target = rng.normal(size=rows)
        matrix = kept.T @ kept + penalty * np.diag(weights[:-1] ** 2)
        found = ridge.solve(LeastSquares(Explicit(design), target), penalty, None)
        assert found.converged and found.x[-1] == 0
        np.testing.assert_allclose(found.x[:-1], np.linalg.solve(matrix, target @ kept), atol=1e-8)
