import numpy as np
import pytest
from scipy import sparse

from sparse_lspi.solvers.linear.dominant import solve_dominant
from sparse_lspi.solvers.linear.solve import solve_linear
from sparse_lspi.solvers.operators import Explicit, Product


@pytest.mark.parametrize("ridge", [0.0, 0.3, np.r_[0.0, 0.0, np.ones(38)]])
@pytest.mark.parametrize("form", ["dense", "product"])
def test_a_singular_matrix_gets_the_least_norm_answer(form, ridge):
    rng = np.random.default_rng(0)
    left, right = rng.normal(size=(40, 10)), rng.normal(size=(10, 40))
    b = left @ rng.normal(size=10)
    a = Explicit(left @ right) if form == "dense" else Product(Explicit(left), Explicit(right))
    found = solve_linear(a, b, ridge)
    wanted = np.linalg.pinv(left @ right + ridge * np.eye(40), rcond=1e-12) @ b
    assert found.converged
    np.testing.assert_allclose(found.x, wanted, atol=1e-9)


@pytest.mark.parametrize("unvisited", [[], [3, 200]])
def test_a_sparse_matrix(unvisited):
    visits = np.random.default_rng(0).uniform(1e-4, 1, 400)
    visits[unvisited] = 0
    a = sparse.diags_array(visits) @ (sparse.eye_array(400) - 0.99 * sparse.eye_array(400, k=1))
    found = solve_linear(Explicit(a.tocsc()), visits)
    assert found.converged
    # Without the empty rows the matrix has full rank, so no cutoff decides the least-norm answer.
    rows = a.toarray()[visits > 0] / visits[visits > 0, None]
    wanted = rows.T @ np.linalg.solve(rows @ rows.T, np.ones(len(rows)))
    np.testing.assert_allclose(found.x, wanted, atol=1e-5)


def test_equations_without_a_solution_are_reported():
    found = solve_linear(Explicit(np.diag([1.0, 0.0])), np.array([3.0, 4.0]))
    np.testing.assert_allclose(found.x, [3, 0])
    assert not found.converged
    assert found.optimality_gap == pytest.approx(0.8)


def test_unknowns_in_very_different_units_are_not_taken_for_singular():
    rng = np.random.default_rng(0)
    a, x, units = np.eye(5) + 0.1 * rng.normal(size=(5, 5)), np.ones(5), np.logspace(-6, 6, 5)
    found = solve_linear(Explicit(units[:, None] * a * units), units * (a @ x))
    np.testing.assert_allclose(found.x * units, x)


@pytest.mark.parametrize("successors", [1, 5])
def test_a_dominant_system_is_solved_and_no_other(successors):
    rng, n = np.random.default_rng(0), 600
    places = np.repeat(np.arange(n), successors), rng.integers(n, size=n * successors)
    moves = sparse.csr_array((np.full(n * successors, 1 / successors), places), (n, n))
    b, matrix = rng.normal(size=n), sparse.eye_array(n) - 0.999 * moves
    np.testing.assert_allclose(solve_dominant(matrix, b), np.linalg.solve(matrix.toarray(), b))
    assert solve_dominant(sparse.eye_array(n) - moves, b) is None
