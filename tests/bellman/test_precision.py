import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from sparse_lspi import LSPI, Iteration, Transitions
from sparse_lspi.bellman import projection
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators import L1PBR
from sparse_lspi.features import Identity

ROWS, SIZE = 5000, 8


def arrays():
    rng = np.random.default_rng(0)
    return *rng.normal(size=(2, ROWS, SIZE)), rng.normal(size=ROWS)


def weights(phi, next_phi, rewards, actions):
    spaces = Box(-np.inf, np.inf, (SIZE,), np.float64), Discrete(actions)
    agent = LSPI.from_spaces(*spaces, Identity(), L1PBR(0.0), 0.9, Iteration.textbook(3), 0)
    taken = np.arange(ROWS) % actions
    return agent.fit(Transitions(phi, taken, rewards, next_phi, np.zeros(ROWS, bool))).weights


@pytest.mark.parametrize("actions", [1, 3, 6])
def test_a_large_batch_is_summed_to_single_precision(monkeypatch, actions):
    exact = weights(*arrays(), actions)
    monkeypatch.setattr(projection, "_QUICK_FROM", 0)
    error = np.abs(weights(*arrays(), actions) - exact).max() / np.abs(exact).max()
    assert 1e-12 < error < 1e-5


@pytest.mark.parametrize(("copy", "own"), [(1.0, 1e-4), (0.0, 1e-25), (0.0, 1e25), (0.0, 0.0)])
def test_features_that_single_precision_would_blur_stay_in_double(monkeypatch, copy, own):
    phi, next_phi, rewards = arrays()
    for x in (phi, next_phi):
        x[:, 0] = copy * x[:, 1] + own * x[:, 0]
    exact = weights(phi, next_phi, rewards, 3)
    monkeypatch.setattr(projection, "_QUICK_FROM", 0)
    np.testing.assert_array_equal(weights(phi, next_phi, rewards, 3), exact)


def test_the_papers_system_stays_in_double(monkeypatch):
    monkeypatch.setattr(projection, "_QUICK_FROM", 0)
    phi, next_phi, rewards = arrays()
    a = BellmanSystem.from_features(phi, next_phi, rewards, 0.9).a.whole()
    np.testing.assert_allclose(a, phi.T @ (phi - 0.9 * next_phi) / ROWS, rtol=0, atol=1e-14)
