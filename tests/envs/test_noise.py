import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import ReshapeObservation, TransformObservation

from sparse_lspi.envs import ActionRows, GaussianNoise
from sparse_lspi.envs.chains import ChainWalk


def rollout(env, steps):
    return np.array([env.reset(seed=3)[0], *(env.step(1)[0] for _ in range(steps))])


def test_the_noise_is_standard_fresh_seeded_and_leaves_the_episode_alone():
    noisy = GaussianNoise(ChainWalk(rbfs=5), 200)
    seen = rollout(noisy, 200)
    np.testing.assert_array_equal(seen, rollout(noisy, 200))
    np.testing.assert_array_equal(seen[:, :6], rollout(ChainWalk(rbfs=5), 200))
    assert seen[:, 6:].std(axis=0).mean() == pytest.approx(1, abs=0.03)
    assert abs(seen[:, 6:].mean()) < 0.03
    assert noisy.observation_space.names[4:8] == ("rbf3", "rbf4", "noise0", "noise1")


def test_a_grid_is_flattened_and_rows_gain_columns():
    grid = ReshapeObservation(gymnasium.make("CartPole-v1"), (2, 2))
    rows = TransformObservation(grid, np.copy, ActionRows(-9, 9, (2, 2), ["a", "b"]))
    flat, wide = GaussianNoise(grid, 1), GaussianNoise(rows, 1)
    assert flat.observation_space.names == ("x0", "x1", "x2", "x3", "noise0")
    assert isinstance(wide.observation_space, ActionRows)
    assert wide.observation_space.names == ("a", "b", "noise0")
    for env in (flat, wide):
        assert env.reset(seed=0)[0] in env.observation_space


@pytest.mark.parametrize("name", ["FrozenLake-v1", "Blackjack-v1"])
def test_other_observations_keep_their_structure(name):
    env = GaussianNoise(gymnasium.make(name), 2)
    seen, _ = env.reset(seed=0)
    assert seen in env.observation_space
    assert seen["state"] == gymnasium.make(name).reset(seed=0)[0]


def test_gymnasium_can_rebuild_it_from_its_spec():
    env = GaussianNoise(gymnasium.make("CartPole-v1"), 2)
    assert gymnasium.make(env.spec).observation_space.shape == (6,)
