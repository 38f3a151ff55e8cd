import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

from sparse_lspi.solvers.lasso import solve as lasso
from sparse_lspi.solvers.lasso.solve import solve_lasso
from sparse_lspi.solvers.operators import Explicit, LeastSquares, Product
from sparse_lspi.solvers.solution import times


def problem(design, target):
    return LeastSquares(Explicit(design), target)


@pytest.mark.parametrize("seed", range(5))
def test_agrees_with_cvxpy(seed):
    rng = np.random.default_rng(seed)
    design, target = rng.normal(size=(30, 50)), rng.normal(size=30)
    l1, l2 = rng.uniform(0, 2, 50), rng.uniform(0, 0.5, 50)
    x = cp.Variable(50)
    cost = cp.sum_squares(design @ x - target) / 2 + l1 @ cp.abs(x) + l2 @ cp.square(x) / 2
    cp.Problem(cp.Minimize(cost)).solve(cp.CLARABEL, tol_gap_abs=1e-12, tol_gap_rel=1e-12)
    np.testing.assert_allclose(solve_lasso(problem(design, target), l1, l2).x, x.value, atol=1e-7)


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
def test_awkward_problems_are_solved_from_any_start(awkward, violation, store):
    for seed in range(100):
        design, target, weights = awkward(seed)
        loss, start = problem(store(design), target), None
        for penalty, l2 in ((2.0, 0.0), (1e-3, 0.0), (0.3, 0.1), (0.0, 0.0)):
            l1 = times(penalty, weights)
            found = solve_lasso(loss, l1, l2, start)
            pull = design.T @ (target - design @ found.x) - l2 * found.x
            assert found.converged, seed
            assert violation(pull, found.x, l1) < 1e-8, seed
            start = found.x + np.random.default_rng(seed).normal(size=len(l1)) * (seed % 2)


def test_tied_correlations_enter_together():
    found = solve_lasso(problem(np.eye(3), np.array([1, 1, 0.5])), np.full(3, 0.1))
    np.testing.assert_allclose(found.x, [0.9, 0.9, 0.4])


@pytest.mark.parametrize("penalty", [1e-2, 1e-5, 1e-8])
def test_nearly_dependent_columns(bumps, violation, penalty):
    design, target = bumps
    l1 = np.full(120, penalty)
    found = solve_lasso(problem(design, target), l1)
    assert found.converged
    assert violation(design.T @ (target - design @ found.x), found.x, l1) < 1e-9


def test_units_change_neither_the_answer_nor_the_work():
    rng = np.random.default_rng(0)
    design, target, l1 = rng.normal(size=(40, 60)), rng.normal(size=40), np.ones(60)
    units = 2.0 ** rng.integers(-30, 30, 60)
    plain = solve_lasso(problem(design, target), l1)
    scaled = solve_lasso(problem(design * units, target * 2.0**-40), l1 * units * 2.0**-40)
    np.testing.assert_allclose(scaled.x * units * 2.0**40, plain.x, atol=1e-12)
    assert (scaled.steps, scaled.converged) == (plain.steps, True)


def test_a_start_at_the_solution_takes_no_step_and_is_not_overwritten(bumps):
    loss, l1 = problem(*bumps), np.full(120, 0.1)
    start = solve_lasso(loss, l1).x
    copy = start.copy()
    assert solve_lasso(loss, l1, start=start).steps == 0
    solve_lasso(loss, 5 * l1, start=start)
    np.testing.assert_array_equal(start, copy)


def test_reaching_the_limit_is_reported(bumps, monkeypatch):
    monkeypatch.setattr(lasso, "MAX_STEPS", 1)
    found = solve_lasso(problem(*bumps), np.full(120, 1e-3))
    assert not found.converged
    assert "not solved in 1 passes" in found.obstacle


def test_a_product_is_solved_like_its_matrix():
    rng = np.random.default_rng(0)
    left, right, target = rng.normal(size=(20, 8)), rng.normal(size=(8, 30)), rng.normal(size=20)
    lazy = solve_lasso(LeastSquares(Product(Explicit(left), Explicit(right)), target), np.ones(30))
    np.testing.assert_allclose(lazy.x, solve_lasso(problem(left @ right, target), np.ones(30)).x)


@pytest.mark.parametrize("penalty", [0.0, 1e-4, 0.03])
def test_a_large_sparse_problem_that_is_mostly_active(violation, penalty):
    size, rng = 1500, np.random.default_rng(0)
    walk = sparse.eye_array(size, k=1) * 0.8 + sparse.eye_array(size, k=-1) * 0.2
    design = sparse.eye_array(size) - 0.95 * walk
    design = sparse.hstack([design, design.tocsc()[:, :5], np.zeros((size, 1))], format="csc")
    weights = np.concatenate([[0.0, np.inf], np.ones(size + 4)])
    l1, start = times(penalty, weights), None
    for _ in range(2):
        target = rng.normal(size=size) * (rng.random(size) < 0.2)
        found = solve_lasso(problem(design, target), l1, start=start)
        assert violation(design.T @ (target - design @ found.x), found.x, l1) < 1e-8
        assert np.count_nonzero(found.x) > 500
        start = found.x


def test_a_target_of_zero():
    found = solve_lasso(problem(np.eye(3), np.zeros(3)), np.ones(3), start=np.ones(3))
    assert found.converged
    assert not found.x.any()


@pytest.mark.parametrize(
    ("entry", "l1", "message"),
    [(np.nan, 1.0, "NaN"), (1.0, -1.0, "negative"), (1, np.nan, "numbers")],
)
def test_bad_input_is_refused(entry, l1, message):
    with pytest.raises(ValueError, match=message):
        solve_lasso(problem(np.array([[entry]], dtype=float), np.ones(1)), np.array([l1]))


@pytest.mark.parametrize("steps", [4000, 30], ids=["alone", "finished by the active set"])
def test_quasi_newton_steps_on_a_sparse_product_reach_the_same_minimum(steps, monkeypatch):
    rng = np.random.default_rng(0)
    left, target = rng.normal(size=(80, 80)), rng.normal(size=80)
    right = sparse.random_array((80, 60), density=0.1, rng=rng, format="csc")
    l1 = np.r_[0.0, np.inf, np.full(58, 0.5)]
    exact = solve_lasso(LeastSquares(Explicit(left @ right), target), l1, 0.1)
    monkeypatch.setattr("sparse_lspi.solvers.lasso.solve._QUASI_NEWTON_FROM", 0)
    monkeypatch.setattr("sparse_lspi.solvers.lasso.quasi_newton._MOST_STEPS", steps)
    found = solve_lasso(LeastSquares(Product(Explicit(left), Explicit(right)), target), l1, 0.1)
    assert found.converged and (found.steps == 0) == (steps == 4000)
    np.testing.assert_allclose(found.x, exact.x, atol=1e-5)
