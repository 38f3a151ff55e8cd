import numpy as np
import pytest
from scipy import sparse

from sparse_lspi.solvers.lasso.solve import solve_lasso
from sparse_lspi.solvers.operators import Explicit, LeastSquares
from sparse_lspi.solvers.path.follow import follow_path, solve_along_path, solve_from
from sparse_lspi.solvers.path.pivoting import pivot_dominant
from sparse_lspi.solvers.path.square_system import SquareSystem
from sparse_lspi.solvers.solution import times


def lasso_path(design, target, weights, until=0.0, max_active=10_000):
    system = SquareSystem.normal(LeastSquares(Explicit(design), target), np.zeros(len(weights)))
    return follow_path(system, weights, until, max_active)


def square(a, b):
    return SquareSystem(Explicit(a), b, np.ones(len(b)), np.zeros(len(b)))


def lopsided(rng, size):
    """A P-matrix that is far from symmetric."""
    root, twist = rng.normal(size=(2, size, size))
    return root @ root.T / size + 0.05 * np.eye(size) + (twist - twist.T) / 4


def test_awkward_paths_are_optimal_at_and_between_breakpoints(awkward, violation):
    for seed in range(100):
        design, target, weights = awkward(seed)
        path = lasso_path(design, target, weights)
        assert path.converged, seed
        assert path.penalties[-1] == 0
        assert (np.diff(path.penalties) < 0).all()
        between = (path.penalties[1:] + path.penalties[:-1]) / 2
        for penalty in [2 * path.penalties[0], *path.penalties, *between[::3]]:
            x = path.at(penalty)
            pull = design.T @ (target - design @ x)
            assert violation(pull, x, times(penalty, weights)) < 1e-7, seed


def test_tied_correlations_enter_together():
    path = lasso_path(np.eye(3), np.array([1, 1, 0.5]), np.ones(3))
    np.testing.assert_allclose(path.penalties, [1, 0.5, 0])
    np.testing.assert_allclose(path.at(0.1), [0.9, 0.9, 0.4])


def test_a_long_path_with_drops_ends_at_least_squares():
    rng = np.random.default_rng(0)
    design, target = rng.normal(size=(400, 380)), rng.normal(size=400)
    path = lasso_path(design, target, np.ones(380))
    assert len(path.penalties) > 500
    np.testing.assert_allclose(path.at(0), np.linalg.lstsq(design, target)[0], atol=1e-9)


def test_nearly_dependent_columns_agree_with_point_solutions(bumps):
    design, target = bumps
    path = lasso_path(design, target, np.ones(120), until=1e-5)
    assert path.converged
    for penalty in (1.0, 1e-2, 1e-5):
        point = solve_lasso(LeastSquares(Explicit(design), target), np.full(120, penalty))
        np.testing.assert_allclose(design @ path.at(penalty), design @ point.x, atol=1e-6)


def test_a_path_stops_where_asked_and_refuses_to_guess_beyond():
    target = np.array([4.0, 3.0, 2.0, 1.0])
    short = lasso_path(np.eye(4), target, np.ones(4), max_active=2)
    np.testing.assert_allclose(short.weights[-1], [2, 1, 0, 0])
    assert short.converged
    with pytest.raises(ValueError, match="ends at penalty 2"):
        short.at(1.0)
    assert lasso_path(np.eye(4), target, np.ones(4), until=2.5).penalties.tolist() == [4, 3, 2.5]
    assert not lasso_path(np.eye(4), target, np.ones(4), until=9.0).at(9.0).any()


@pytest.mark.parametrize("seed", range(10))
def test_a_p_matrix_is_solved_alike_from_zero_and_from_any_start(violation, seed):
    rng = np.random.default_rng(seed)
    a, b, weights = lopsided(rng, 30), rng.normal(size=30), np.r_[0, np.inf, rng.uniform(1, 2, 28)]
    cold = solve_along_path(square(a, b), weights, 0.1, 30)
    warm = solve_from(square(a, b), 0.1 * weights, rng.normal(size=30).round(), 30)
    assert cold.converged
    assert violation(b - a @ cold.x, cold.x, 0.1 * weights) < 1e-10
    np.testing.assert_allclose(warm.x, cold.x, atol=1e-9)
    nearby = solve_from(square(a, 1.01 * b), 0.1 * weights, cold.x, 30)
    assert nearby.converged
    assert nearby.steps < cold.steps / 4


def test_other_matrices_never_give_a_wrong_answer_as_converged(violation):
    verdicts = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        a, b, ones = np.eye(8) + 0.5 * rng.normal(size=(8, 8)), rng.normal(size=8), np.ones(8)
        for found in (
            solve_along_path(square(a, b), ones, 0.2, 8),
            solve_from(square(a, b), 0.2 * ones, rng.normal(size=8).round(), 8),
        ):
            assert found.converged == (violation(b - a @ found.x, found.x, 0.2 * ones) < 1e-7)
            verdicts.append(found.converged)
        path = follow_path(square(a, b), ones, 0.0, 8)
        assert path.converged == (path.penalties[-1] == 0)
        for penalty, x in zip(path.penalties, path.weights, strict=True):
            assert violation(b - a @ x, x, penalty * ones) < 1e-7
    assert 20 < sum(verdicts) < 180


@pytest.mark.parametrize("seed", range(5))
def test_block_pivoting_finds_the_paths_point_of_a_dominant_matrix_only(seed):
    rng, size = np.random.default_rng(seed), 60
    moves = sparse.random_array((size, size), density=0.05, rng=rng) + sparse.eye_array(size, k=1)
    moves = sparse.diags_array(1 / np.maximum(moves.sum(axis=1), 1)) @ moves
    b, weights = rng.normal(size=size), np.r_[0, np.inf, rng.uniform(0.5, 2, size - 2)]

    def equations(gamma):
        matrix = sparse.csc_array(sparse.eye_array(size) - gamma * moves)
        return SquareSystem(Explicit(matrix), b, np.ones(size), np.zeros(size))

    wanted = solve_along_path(equations(0.95), weights, 0.4, size)
    assert wanted.converged and 5 < np.count_nonzero(wanted.x) < size - 5
    for start in (None, rng.normal(size=size)):
        found = pivot_dominant(equations(0.95), 0.4 * weights, start)
        np.testing.assert_allclose(found.x, wanted.x, atol=1e-9)
    assert pivot_dominant(equations(1.5), 0.4 * weights, None) is None
