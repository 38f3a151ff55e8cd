"""What every penalised evaluator must do with awkward systems and settings."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators import (
    L1BRM,
    L1LSTD,
    L1PBR,
    L2PBR,
    LARSTD,
    LCTD,
    LSTD,
    MCPPBR,
    OMPTD,
    AdaptivePBR,
    ConvexPBR,
    DantzigLSTD,
    GroupPBR,
    RidgeProjection,
)

SHRINKING = [L1PBR, L1BRM, L1LSTD, LARSTD, LCTD, DantzigLSTD, GroupPBR, ConvexPBR]
SPARSE = [*SHRINKING, AdaptivePBR, MCPPBR, OMPTD]
every_evaluator = pytest.mark.parametrize("kind", [*SPARSE, L2PBR])


def drifting(n=400, p=30):
    """An on-policy process whose value is 2·φ₀ − 2·φ₁ at γ = 0.5; the rest is irrelevant."""
    rng = np.random.default_rng(0)
    phi = rng.normal(size=(n, p))
    next_phi = 0.6 * phi + 0.8 * rng.normal(size=(n, p))
    return phi, next_phi, 1.4 * (phi[:, 0] - phi[:, 1])


def identity_system(b):
    return BellmanSystem.from_features(np.eye(3), np.zeros((3, 3)), b, 0.9, np.ones(3))


@pytest.mark.parametrize("kind", SHRINKING)
def test_tied_correlations(kind):
    weights = kind(penalty=0.1).solve(identity_system([1, 1, 0.5])).weights
    np.testing.assert_allclose(weights, [0.9, 0.9, 0.4], atol=1e-6)


@every_evaluator
def test_the_chosen_penalty_finds_the_value_whatever_the_rewards_unit(kind):
    phi, next_phi, rewards = drifting()
    one, other = (
        kind().solve(BellmanSystem.from_features(phi, next_phi, unit * rewards, 0.5))
        for unit in (1, 1e-6)
    )
    assert one.converged
    assert one.penalty > 0
    # The sampled Bellman residual also pays for the variance of the next value, (0.5·0.8)².
    size = 1.4 * 0.7 / (0.7**2 + 0.4**2) if kind is L1BRM else 2
    np.testing.assert_allclose(one.weights, np.r_[size, -size, np.zeros(28)], atol=0.35)
    np.testing.assert_allclose(other.weights * 1e6, one.weights, atol=1e-4)
    assert kind is L2PBR or np.count_nonzero(one.weights) < 15


@every_evaluator
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_duplicate_zero_and_excluded_columns(kind, store):
    phi, next_phi, rewards = drifting(p=6)
    plain = kind(penalty=1e-7).solve(BellmanSystem.from_features(phi, next_phi, rewards, 0.5))
    wider = [
        np.column_stack([x, x[:, 0], x[:, 1] - x[:, 2], 0 * x[:, 0], x[:, 1]])
        for x in (phi, next_phi)
    ]
    system = BellmanSystem.from_features(*map(store, wider), rewards, 0.5)
    estimate = kind(penalty=1e-7).solve(system.with_penalty_weights([1] * 9 + [np.inf]))
    assert estimate.converged, estimate.note
    assert not estimate.weights[-2:].any()
    np.testing.assert_allclose(wider[0] @ estimate.weights, phi @ plain.weights, atol=1e-4)


@every_evaluator
@pytest.mark.parametrize("penalty", [None, 0.0, 0.1])
def test_no_reward_gives_no_weights(kind, penalty):
    estimate = kind(penalty).solve(identity_system(np.zeros(3)), start=np.ones(3))
    assert estimate.converged
    np.testing.assert_allclose(estimate.weights, 0, atol=1e-9)


@every_evaluator
@pytest.mark.parametrize("penalty", [None, 0.1])
def test_features_that_are_all_zero(kind, penalty):
    system = BellmanSystem.from_features(np.zeros((5, 2)), np.zeros((5, 2)), np.ones(5), 0.9)
    assert not kind(penalty).solve(system).weights.any()


@pytest.mark.parametrize("kind", [LARSTD, LCTD, OMPTD, DantzigLSTD])
def test_reaching_max_active_is_reported(kind):
    estimate = kind(1e-4, max_active=12).solve(BellmanSystem.from_features(*drifting(), 0.5))
    assert not estimate.converged
    assert "12" in estimate.note
    assert 2 <= np.count_nonzero(estimate.weights) <= 12


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: L1PBR(penalty=-1), "penalty"),
        (lambda: L1PBR(l2=np.nan), "l2"),
        (lambda: LSTD(ridge=-1), "ridge"),
        (lambda: RidgeProjection(L1PBR(), np.inf), "ridge"),
        (lambda: MCPPBR(reach=1), "reach"),
        (lambda: OMPTD(max_active=0), "max_active"),
        (lambda: L1PBR().path(identity_system(np.ones(3)), max_active=1.5), "max_active"),
        (lambda: L1PBR().path(identity_system(np.ones(3)), penalty=-1), "penalty"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"regulariser": lambda theta, system: -cp.norm1(theta)}, "must be convex"),
        ({"constraints": lambda theta, system: [theta >= 1, theta <= 0]}, "infeasible"),
    ],
)
def test_bad_cvxpy_terms_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        ConvexPBR(0.1, **settings).solve(identity_system(np.ones(3)))


@pytest.mark.parametrize(
    ("kind", "penalty"), [(LARSTD, 1e-9), (LCTD, 1e-9), (DantzigLSTD, 1e-9), (OMPTD, 0.0)]
)
def test_a_table_may_keep_more_than_max_active(kind, penalty):
    here = sparse.eye_array(30, format="csr")
    system = BellmanSystem.from_features(here, sparse.eye_array(30, k=1), np.ones(30), 0.9)
    estimate = kind(penalty, max_active=5).solve(system)
    assert estimate.converged
    np.testing.assert_allclose(estimate.weights, 10 * (1 - 0.9 ** np.arange(30, 0, -1)), atol=1e-5)


def test_a_wide_system_gives_the_scales_and_weights_of_its_full_matrices():
    rng = np.random.default_rng(0)
    phi, next_phi = rng.normal(size=(2, 30, 1100))
    system = BellmanSystem.from_features(phi, next_phi, rng.normal(size=30), 0.5)
    a, m = phi.T @ (phi - 0.5 * next_phi) / 30, phi.T @ phi / 30
    assert system.a.is_low_rank
    np.testing.assert_allclose(system.a.column_norms(), np.linalg.norm(a, axis=0))
    np.testing.assert_allclose(L1LSTD().score_scales(system) ** 2, np.diag(a.T @ m @ a))
    smallest = np.linalg.lstsq(a, system.b, rcond=1e-10)[0]
    np.testing.assert_allclose(LSTD().solve(system).weights, smallest, atol=1e-10)
