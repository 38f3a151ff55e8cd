"""What an evaluator can ask of a system, in every form and in standardised variables."""

from dataclasses import replace

import numpy as np
import pytest

from sparse_lspi.bellman import equations as equations_module
from sparse_lspi.bellman.variables import EVERY_ACTION
from sparse_lspi.solvers.operators import dense


@pytest.fixture(params=["plain", "standardised"])
def pair(request, case):
    """A system with sample weights in two segments, its literal rows, and T."""
    case.weights = case.rng.uniform(0.2, 1.8, case.n)
    projection = case.projection(slice(0, 50), slice(50, 120))
    equations = case.equations(projection)
    if request.param == "plain":
        return equations, case.literal(), np.eye(case.size)
    variables = projection.standardised()
    return variables.substitute(equations), case.literal(), dense(variables.matrix)


def test_a_b_and_m(pair, assert_close):
    equations, literal, t = pair
    a, m = t.T @ literal.a @ t, t.T @ literal.m @ t
    x, index = np.cos(np.arange(len(a))), np.array([5, 1])
    for operator, matrix in ((equations.a, a), (equations.m, m)):
        assert_close(operator, matrix)
        assert_close(operator.apply(x), matrix @ x)
        assert_close(operator.apply_transposed(x), x @ matrix)
        assert_close(operator.columns(index), matrix[:, index])
    assert_close(equations.b, literal.b @ t)
    assert_close(equations.feature_scales**2, m.diagonal())


@pytest.mark.parametrize("ridge", [0.0, 0.05])
def test_the_projected_residual_is_equation_12(pair, assert_same_loss, ridge):
    equations, literal, t = pair
    inverse = np.linalg.pinv(literal.m + ridge * np.eye(len(t)), rcond=1e-13, hermitian=True)
    onto = literal.phi @ inverse @ literal.phi.T
    psi = literal.phi - literal.gamma * onto @ literal.next_phi
    assert_same_loss(equations.projected(ridge), psi @ t, onto @ literal.targets, tolerance=1e-5)
    assert equations.projected(ridge) is equations.projected(ridge)


def test_the_bellman_residual(pair, assert_same_loss):
    equations, literal, t = pair
    assert_same_loss(equations.residual, literal.differences @ t, literal.targets, tolerance=1e-5)


def test_td_errors(pair, assert_close):
    equations, literal, t = pair
    values = np.cos(np.arange(t.shape[1]))
    wanted = (literal.targets - literal.differences @ t @ values) * np.sqrt(len(literal.phi))
    assert_close(equations.td_errors(values), wanted)


def test_td_errors_of_a_large_batch_are_a_spread_sample(case, assert_close, monkeypatch):
    monkeypatch.setattr(equations_module, "_ERRORS_SAMPLED", 24)
    literal, weights = case.literal(), np.cos(np.arange(case.size))
    wanted = (literal.targets - literal.differences @ weights) * np.sqrt(case.n)
    assert_close(case.equations(case.projection()).td_errors(weights), wanted[::5])


def test_standardised_variables_can_express_every_q_function(case):
    t, phi = dense(case.projection().standardised().matrix), case.literal().phi
    assert np.linalg.matrix_rank(phi @ t, 1e-9) == np.linalg.matrix_rank(phi, 1e-9)


def test_shared_variables_are_centred_and_scaled_but_for_a_free_intercept(case):
    variables = case.projection().standardised()
    columns = np.sqrt(case.n) * case.literal().phi @ dense(variables.matrix)
    if isinstance(case.layout.features.table, np.ndarray):
        assert np.flatnonzero(variables.penalty_weights == 0).tolist() == [1]
        chosen = (variables.actions == EVERY_ACTION) & ~np.isin(variables.features, [1, 3])
        np.testing.assert_allclose(columns[:, chosen].mean(axis=0), 0, atol=1e-9)
        np.testing.assert_allclose(columns[:, chosen].std(axis=0), 1)
    else:
        assert variables.penalty_weights.all()
        assert np.abs(columns).max() == pytest.approx(1)


def test_a_features_unit_does_not_reach_the_evaluator(case, assert_same_loss):
    def loss():
        projection = case.projection(ridge=0.1)
        return projection.standardised().substitute(case.equations(projection)).projected(0.0)

    before, features = loss(), case.layout.features
    scaled = features.table @ np.diag(10 ** case.rng.uniform(-3, 3, features.size))
    table = scaled if isinstance(features.table, np.ndarray) else type(features.table)(scaled)
    case.layout = replace(case.layout, features=replace(features, table=table))
    assert_same_loss(loss(), dense(before.design.whole()), before.target)
