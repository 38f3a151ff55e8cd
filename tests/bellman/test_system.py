"""`BellmanSystem.from_features`, and evaluators on the forms that only large problems take."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

from sparse_lspi import BellmanSystem
from sparse_lspi.bellman.whiteners import whitened, whitener
from sparse_lspi.evaluators import L1BRM, L1LSTD, L1PBR, LARSTD, LSTD, Refit

PHI = np.array([[1.0, 0], [1, 1], [0, 2]])


def test_a_tiny_system_by_hand(assert_close):
    next_phi = [[0, 1], [0, 0], [1, 0]]
    system = BellmanSystem.from_features(PHI, next_phi, [1, 2, 4], 0.5, [0.5, 0.25, 0.25])
    assert_close(system.m, [[0.75, 0.25], [0.25, 1.25]])
    assert_close(system.a, [[0.75, 0.0], [0.0, 1.25]])
    assert_close(system.b, [1.0, 2.5])
    assert system.n_samples == pytest.approx(8 / 3)
    assert list(system.names) == ["phi[0]", "phi[1]"]


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_far_more_features_than_samples_with_a_ridge_is_equation_12(store):
    rng, (n, p), ridge = np.random.default_rng(0), (15, 1100), 0.5
    phi, next_phi = rng.normal(size=(2, n, p)) * (rng.random((2, n, p)) < 0.2)
    rewards = rng.normal(size=n)
    next_phi[::4] = 0
    onto = phi @ np.linalg.solve(phi.T @ phi + n * ridge * np.eye(p), phi.T)
    theta = cp.Variable(p)
    loss = cp.sum_squares(onto @ (rewards + 0.9 * next_phi @ theta) - phi @ theta) / (2 * n)
    cp.Problem(cp.Minimize(loss + 0.02 * cp.norm1(theta))).solve(
        cp.CLARABEL, tol_gap_abs=1e-11, tol_gap_rel=1e-11
    )
    system = BellmanSystem.from_features(store(phi), store(next_phi), rewards, 0.9, ridge=ridge)
    np.testing.assert_allclose(L1PBR(0.02).solve(system).weights, theta.value, atol=1e-6)


@pytest.mark.parametrize(
    "evaluator",
    [L1PBR(0.02), L1BRM(0.02), L1LSTD(0.01), LARSTD(0.05, l2=5), LSTD(0.1), Refit(L1PBR(0.1))],
    ids=lambda evaluator: type(evaluator).__name__,
)
def test_every_form_gives_the_values_of_the_zero_padded_system(case, evaluator, monkeypatch):
    plain = np.ones(case.size), np.arange(case.size), list
    found = evaluator.solve(BellmanSystem(case.equations(case.projection()), case.n, *plain))
    monkeypatch.undo()
    literal = case.literal()
    rows = literal.phi, literal.next_phi, literal.targets
    wanted = evaluator.solve(BellmanSystem.from_features(*rows, case.gamma, np.ones(case.n)))
    assert found.converged and wanted.converged
    np.testing.assert_allclose(literal.phi @ found.weights, literal.phi @ wanted.weights, atol=1e-6)


def test_column_norms_of_a_large_sparse_design_are_estimated():
    rng, size = np.random.default_rng(0), 1200
    m = sparse.diags_array([0.4, 1.0, 0.4], offsets=[-1, 0, 1], shape=(size, size), format="csc")
    a = sparse.csc_array(m - sparse.random_array((size, size), density=2e-3, rng=rng))
    design = whitened(whitener(m, np.zeros(size)), a)
    ratios = design.column_norms() / np.linalg.norm(design.whole(), axis=0)
    assert np.abs(ratios - 1).max() < 0.2
    assert np.std(ratios) < 0.05


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"phi": PHI[0]}, "phi has shape"),
        ({"next_phi": PHI[:2]}, "next_phi has shape"),
        ({"next_phi": PHI * [[1], [np.nan], [1]]}, "next_phi holds NaN in row 1"),
        ({"phi": sparse.csr_array(np.where(PHI == 2, np.inf, PHI))}, "infinite value in row 2"),
        ({"rewards": [1, 2]}, "rewards has shape"),
        ({"gamma": 1.1}, "gamma must lie"),
        ({"ridge": -1}, "ridge must be"),
        ({"sample_weights": [1, -1, 1]}, "must not be negative"),
        ({"names": ["one"]}, "1 names were given for 2"),
    ],
)
def test_bad_input_is_refused(change, message):
    given = {"phi": PHI, "next_phi": PHI, "rewards": [1, 2, 3], "gamma": 0.9} | change
    with pytest.raises(ValueError, match=message):
        BellmanSystem.from_features(**given)
