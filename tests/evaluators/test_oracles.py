"""Each evaluator against its definition, written with n×n matrices and solved by cvxpy."""

from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np
import pytest

from sparse_lspi.arrays import Matrix
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.adaptive_pbr import AdaptivePBR
from sparse_lspi.evaluators.convex_pbr import ConvexPBR
from sparse_lspi.evaluators.dantzig_lstd import DantzigLSTD
from sparse_lspi.evaluators.group_pbr import GroupPBR
from sparse_lspi.evaluators.l1_brm import L1BRM
from sparse_lspi.evaluators.l1_lstd import L1LSTD
from sparse_lspi.evaluators.l1_pbr import L1PBR
from sparse_lspi.evaluators.l2_pbr import L2PBR
from sparse_lspi.evaluators.lars_td import LARSTD, LCTD
from sparse_lspi.evaluators.lstd import LSTD
from sparse_lspi.evaluators.mcp_pbr import MCPPBR
from sparse_lspi.evaluators.omp_td import OMPTD
from sparse_lspi.evaluators.ridge_projection import RidgeProjection

GAMMA, PENALTY = 0.9, 0.03


@dataclass
class Batch:
    phi: Matrix
    next_phi: Matrix
    rewards: Matrix
    weights: Matrix

    @classmethod
    def random(cls, seed, n=80, p=12):
        """Off-policy, with terminals, unequal penalties and an unpenalised first column."""
        rng = np.random.default_rng(seed)
        phi = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
        next_phi = (0.5 * phi + rng.normal(size=(n, p))) * (rng.random((n, 1)) > 0.1)
        rewards = phi[:, :4] @ [1, -1, 0.5, 0.2] + 0.5 * rng.normal(size=n)
        return cls(phi, next_phi, rewards, np.r_[0, rng.uniform(0.5, 2, p - 1)])

    def system(self, **settings):
        made = BellmanSystem.from_features(self.phi, self.next_phi, self.rewards, GAMMA, **settings)
        return made.with_penalty_weights(self.weights)

    def a_and_b(self):
        n = len(self.phi)
        return self.phi.T @ (self.phi - GAMMA * self.next_phi) / n, self.phi.T @ self.rewards / n

    def equation_12(self, ridge=0.0):
        n, p = self.phi.shape
        projection = self.phi @ np.linalg.solve(
            self.phi.T @ self.phi + n * ridge * np.eye(p), self.phi.T
        )
        psi = self.phi - GAMMA * projection @ self.next_phi
        return psi / np.sqrt(n), projection @ self.rewards / np.sqrt(n)

    def l1(self, theta):
        return PENALTY * self.weights @ cp.abs(theta)


@pytest.fixture(params=range(3))
def batch(request):
    return Batch.random(request.param)


def minimiser(design, target, penalty, constraints=lambda theta: []):
    theta = cp.Variable(design.shape[1])
    cost = cp.sum_squares(design @ theta - target) / 2 + penalty(theta)
    tight = {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11}
    cp.Problem(cp.Minimize(cost), constraints(theta)).solve(cp.CLARABEL, **tight)
    return theta.value


def assert_solves(estimate, wanted, atol=1e-6):
    assert estimate.converged, estimate.note
    np.testing.assert_allclose(estimate.weights, wanted, atol=atol)


@pytest.mark.parametrize(("n", "p", "ridge"), [(80, 12, 0), (80, 12, 0.2), (20, 50, 0.2)])
@pytest.mark.parametrize("seed", range(3))
def test_l1_pbr_and_its_path_are_equation_12(seed, n, p, ridge):
    batch = Batch.random(seed, n, p)
    wanted, system = minimiser(*batch.equation_12(ridge), batch.l1), batch.system(ridge=ridge)
    assert 1 < np.count_nonzero(wanted.round(7)) < p + (ridge > 0)
    assert_solves(L1PBR(PENALTY).solve(system), wanted)
    assert_solves(RidgeProjection(L1PBR(PENALTY), ridge).solve(batch.system()), wanted)
    np.testing.assert_allclose(L1PBR().path(system).at(PENALTY), wanted, atol=1e-6)


def test_the_elastic_net_spares_unpenalised_columns(batch):
    wanted = minimiser(*batch.equation_12(), lambda t: batch.l1(t) + 0.25 * cp.sum_squares(t[1:]))
    assert_solves(L1PBR(PENALTY, l2=0.5).solve(batch.system()), wanted)
    np.testing.assert_allclose(
        L1PBR(PENALTY, 0.5).path(batch.system()).weights[-1], wanted, atol=1e-6
    )


@pytest.mark.parametrize(
    "kind",
    [L1PBR, L1LSTD, L2PBR, AdaptivePBR, MCPPBR, GroupPBR, ConvexPBR, LARSTD, DantzigLSTD, OMPTD],
)
def test_no_penalty_gives_lstd(batch, kind):
    assert_solves(kind(penalty=0.0).solve(batch.system()), np.linalg.solve(*batch.a_and_b()))


@pytest.mark.parametrize(
    ("n", "p", "ridge"), [(80, 12, 0), (80, 12, 0.2), (20, 50, 0), (20, 50, 1)]
)
def test_lstd(n, p, ridge):
    batch = Batch.random(0, n, p)
    a, b = batch.a_and_b()
    wanted = np.linalg.pinv(a + ridge * np.diag(batch.weights > 0), rcond=1e-12) @ b
    assert_solves(LSTD(ridge).solve(batch.system()), wanted)


def test_l2_2(batch):
    wanted = minimiser(*batch.equation_12(0.2), lambda t: 0.15 * batch.weights**2 @ cp.square(t))
    assert_solves(RidgeProjection(L2PBR(0.3), 0.2).solve(batch.system()), wanted)


def test_l1_brm_sampled_and_with_expected_next_features(batch):
    root, expected = np.sqrt(80), 0.45 * batch.phi
    for following, given in ((batch.next_phi, None), (expected, expected)):
        wanted = minimiser((batch.phi - GAMMA * following) / root, batch.rewards / root, batch.l1)
        assert_solves(L1BRM(PENALTY).solve(batch.system(expected_next_features=given)), wanted)


def test_l1_lstd(batch):
    assert_solves(L1LSTD(PENALTY).solve(batch.system()), minimiser(*batch.a_and_b(), batch.l1))


def test_adaptive_lasso(batch):
    design, target = batch.equation_12()
    pilot = minimiser(design, target, batch.l1)
    kept = np.abs(pilot) > 1e-7
    adapted = ((PENALTY * batch.weights) ** 2 / (design**2).sum(axis=0) / np.abs(pilot))[kept]
    wanted = np.zeros(12)
    wanted[kept] = minimiser(design[:, kept], target, lambda theta: adapted @ cp.abs(theta))
    assert_solves(AdaptivePBR(PENALTY).solve(batch.system()), wanted, atol=1e-5)


def test_mcp_is_stationary_and_improves_on_the_lasso(batch):
    design, target = batch.equation_12()
    l1, bend = PENALTY * batch.weights, (design**2).sum(axis=0) / 3

    def cost(theta):
        size = np.minimum(np.abs(theta), l1 / bend)
        return np.sum((design @ theta - target) ** 2) / 2 + np.sum(l1 * size - bend * size**2 / 2)

    estimate = MCPPBR(PENALTY).solve(batch.system())
    assert estimate.converged
    for nudge in 1e-4 * np.vstack([np.eye(12), -np.eye(12)]):
        assert cost(estimate.weights + nudge) > cost(estimate.weights)
    assert cost(estimate.weights) < cost(L1PBR(PENALTY).solve(batch.system()).weights)


@pytest.mark.parametrize("p", [30, 90])
def test_group_lasso_keeps_or_drops_whole_groups(p):
    batch = Batch.random(0, n=300, p=p)
    groups = np.arange(p) % (p // 3)
    members = [np.flatnonzero((groups == g) & (batch.weights > 0)) for g in range(p // 3)]

    def norms(theta):
        weighted = cp.multiply(batch.weights, theta)
        return 0.06 * sum(np.sqrt(len(g)) * cp.norm(weighted[g]) for g in members)

    estimate = GroupPBR(0.06).solve(replace(batch.system(), groups=groups))
    assert_solves(estimate, minimiser(*batch.equation_12(), norms), atol=1e-5)
    assert {np.mean(estimate.weights[g] != 0) for g in members} == {0, 1}


def test_any_convex_penalty_and_constraints(batch):
    def limits(theta, system=None):
        return [theta >= 0, cp.sum(theta) <= 1]

    fused = ConvexPBR(PENALTY, lambda theta, system: cp.norm1(cp.diff(theta)), limits)
    wanted = minimiser(*batch.equation_12(), lambda t: PENALTY * cp.norm1(cp.diff(t)), limits)
    assert_solves(fused.solve(batch.system()), wanted)
    plain, lasso = (kind(PENALTY).solve(batch.system()) for kind in (ConvexPBR, L1PBR))
    assert_solves(plain, lasso.weights)
    np.testing.assert_array_equal(plain.weights == 0, lasso.weights == 0)


@pytest.mark.parametrize("l2", [0.0, 0.3])
def test_lars_td_is_the_fixed_point_of_the_penalised_projection(batch, l2):
    estimate = LARSTD(PENALTY, l2).solve(batch.system())
    backup = batch.rewards + GAMMA * batch.next_phi @ estimate.weights
    projected = minimiser(
        batch.phi / np.sqrt(80),
        backup / np.sqrt(80),
        lambda t: batch.l1(t) + l2 * cp.sum_squares(t[1:]) / 2,
    )
    assert_solves(estimate, projected)
    assert_solves(LCTD(PENALTY, l2).solve(batch.system(), start=np.arange(12.0) % 3), projected)
    np.testing.assert_allclose(LARSTD(l2=l2).path(batch.system()).at(PENALTY), projected, atol=1e-6)


@pytest.mark.parametrize(("n", "p"), [(80, 12), (30, 70)])
@pytest.mark.parametrize("seed", range(3))
def test_dantzig_is_its_linear_programme(seed, n, p):
    batch = Batch.random(seed, n, p)
    a, b = batch.a_and_b()
    wanted = minimiser(
        0 * a, 0 * b, batch.l1, lambda t: [cp.abs(a @ t - b) <= PENALTY * batch.weights]
    )
    for start in (None, np.arange(p) % 4 == 1):
        assert_solves(DantzigLSTD(PENALTY).solve(batch.system(), start), wanted, atol=1e-5)


def test_omp_td_is_the_greedy_algorithm(batch):
    a, b = batch.a_and_b()
    chosen, theta = [0], np.zeros(12)
    while True:
        theta[chosen] = np.linalg.solve(a[np.ix_(chosen, chosen)], b[chosen])
        scores = np.abs(b - a @ theta)[1:] / batch.weights[1:]
        if scores.max() <= 0.15:
            break
        chosen.append(1 + scores.argmax())
    assert 1 < len(chosen) < 12
    assert_solves(OMPTD(0.15).solve(batch.system()), theta)
