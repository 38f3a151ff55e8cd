"""The automatic penalty."""

from dataclasses import replace

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from sparse_lspi import LSPI, BellmanSystem, Transitions, collect
from sparse_lspi.bellman.overlap import PenaltyShares
from sparse_lspi.bellman.projection import Projection
from sparse_lspi.evaluators import L1PBR, named
from sparse_lspi.features import RBF, Dictionary, Fourier, Identity, RandomFeatures, TileCoding


def regression(noise, seed=0):
    """Five of 300 features matter."""
    rng = np.random.default_rng(seed)
    phi, truth = rng.normal(size=(1000, 300)), np.zeros(300)
    truth[:5] = 1.0
    next_phi = rng.normal(size=phi.shape)
    rewards = (phi - 0.5 * next_phi) @ truth + noise * rng.normal(size=1000)
    return BellmanSystem.from_features(phi, next_phi, rewards, 0.5), truth


@pytest.mark.parametrize("seed", range(3))
def test_the_useful_features_are_kept_and_few_others(seed):
    weights = L1PBR().solve(regression(1.0, seed)[0]).weights
    assert weights[:5].min() > 0.7
    assert np.count_nonzero(weights) < 25


def test_the_penalty_follows_the_noise():
    quiet, loud = (L1PBR().solve(regression(noise)[0]).penalty for noise in (0.1, 1.0))
    assert 5 < loud / quiet < 20


def test_a_refit_removes_the_shrinkage():
    system, truth = regression(1.0)
    shrunk, refitted = (named(name).solve(system).weights for name in ("l1-pbr", "l1-pbr-refit"))
    np.testing.assert_array_equal(shrunk != 0, refitted != 0)
    assert abs(np.mean(refitted[:5] - truth[:5])) < abs(np.mean(shrunk[:5] - truth[:5])) / 2


def shares(x):
    n = len(x)
    batch = Transitions(x, np.zeros(n, int), x[:, 0], x, np.ones(n, bool))
    space = Box(-np.inf, np.inf, x.shape[1:], np.float64)
    return LSPI.from_spaces(space, Discrete(1), Identity()).fit(batch).system().penalty_shares


@pytest.mark.parametrize("size", [40, 400], ids=["few features", "many"])
def test_near_copies_split_the_penalty(size):
    x = np.random.default_rng(0).normal(size=(600, size))
    x[:, :16] = x[:, :1] + 0.01 * x[:, :16]
    found = shares(x)
    np.testing.assert_allclose(found[:16], 1 / 4, rtol=0.1)
    assert np.median(found[16:]) > 0.95


def test_a_table_bears_no_penalty_and_tiles_split_it():
    rng = np.random.default_rng(0)
    codes = [np.eye(20)[rng.integers(20, size=300)] for _ in range(4)]
    assert not shares(codes[0]).any()
    np.testing.assert_allclose(shares(np.hstack(codes)), 1 / 4)


@pytest.mark.parametrize("name", ["l1-pbr", "l2-pbr", "group-pbr", "omp-td"])
def test_on_a_large_table_the_automatic_penalty_gives_lstd(name):
    batch = collect("Taxi-v4", 20_000, seed=0)
    agents = [LSPI("Taxi-v4", evaluator=each, seed=0).fit(batch) for each in (name, "lstd")]
    assert agents[0].history[-1].active_features > 1000
    assert all(solve.converged for solve in agents[0].history)
    np.testing.assert_allclose(agents[0].weights, agents[1].weights, atol=1e-3)


def noisy_batch(x, rewards):
    rng = np.random.default_rng(1)
    actions, ends = rng.integers(2, size=len(x)), x.reshape(len(x), -1)[:, 0] > 0.9 * x.max()
    return Transitions(x, actions, rewards, np.roll(x, -1, axis=0), ends)


@pytest.mark.parametrize(
    "basis", [None, RBF(50), Fourier(), RandomFeatures(50), TileCoding(4, 4), Dictionary()]
)
@pytest.mark.parametrize("mean", [0.0, 3.0])
def test_rewards_that_are_pure_noise_select_next_to_nothing(basis, mean):
    rng = np.random.default_rng(0)
    batch = noisy_batch(rng.uniform(-1, 1, (2000, 2)), rng.normal(mean, 1, 2000))
    if mean:  # Where the state foretells the end, a steady reward would be a signal.
        batch = replace(batch, terminated=np.zeros(2000, bool))
    agent = LSPI.from_spaces(Box(-1, 1, (2,)), Discrete(2), basis, seed=0).fit(batch)
    assert len(agent.selected_features()) <= 5


def test_a_table_drops_noise_but_keeps_what_it_has_seen_only_once():
    rng = np.random.default_rng(0)
    often = noisy_batch(rng.integers(30, size=2000), rng.normal(size=2000))
    once = noisy_batch(np.arange(30), rng.normal(size=30))
    agent = LSPI.from_spaces(Discrete(30), Discrete(2), seed=0)
    assert len(agent.fit(often).selected_features()) <= 3
    assert len(agent.fit(once).selected_features()) == 30


def test_shares_are_granted_as_soon_as_a_growing_batch_shows_a_signal():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (1000, 2))
    noise, signal = (noisy_batch(x, rng.normal(size=1000) + k * x[:, 1]) for k in (0, 1))
    problem = LSPI.from_spaces(Box(-1, 1, (2,)), Discrete(2), RBF(30), seed=0).problem
    projection = Projection(problem.place_features([noise]), noise, 1000)
    shares = PenaltyShares(projection)
    projection.append(noise, noise.actions)
    assert (shares() == 1).all()
    projection.append(signal, signal.actions)
    assert np.median(shares()) < 0.5
