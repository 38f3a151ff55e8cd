"""The default basis, and how it tells useful coordinates from noise."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from sparse_lspi import LSPI, Transitions, collect
from sparse_lspi.data.environments import make_env

N = 2000


def placed(env, steps=500):
    problem = LSPI(env, seed=0, action_grid=3).problem
    return problem.place_features([collect(env, steps, seed=0)]).features


def test_bumps_are_their_definition():
    features = placed(make_env("Acrobot-v1"))
    x = np.random.default_rng(0).normal(0, 2, (20, 6))
    u = (np.clip(x, features.low, features.high) - features.mean) / features.unit
    distances = (u[:, None] - features.centres) / features.widths
    expected = np.column_stack([np.ones(20), np.exp(-(distances**2).sum(axis=2) / 2), u])
    np.testing.assert_allclose(features.transform(x), expected, atol=1e-12)
    assert {name.count("±") for name in features.names} == {0, 2, 3, 6}


@pytest.mark.parametrize(
    ("name", "real"), [("CartPole-v1", 4), ("Acrobot-v1", 6), ("Pendulum-v1", 3)]
)
def test_noise_gets_no_bumps(name, real):
    features = placed(make_env(name, noise_dimensions=50), 2000)
    assert features.columns_read.tolist() == list(range(real))


def test_a_small_image_is_refused_on_the_first_few_rows():
    frames = np.zeros((3, 84, 84), np.uint8)
    batch = Transitions(frames, [0, 1, 0], [0.0, 1.0, 0.0], frames, [False] * 3)
    with pytest.raises(ValueError, match=r"7,056 numbers would need 9\.3 GB"):
        LSPI.from_spaces(Box(0, 255, (84, 84), np.uint8), Discrete(2)).fit(batch)


def test_many_actions_get_fewer_features_each():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(N + 1, 2))
    batch = Transitions(x[:-1], np.zeros(N, int), x[1:, 0], x[1:], np.zeros(N, bool))
    few, many = (
        LSPI.from_spaces(Box(-9, 9, (2,)), Discrete(n)).problem.place_features([batch])
        for n in (2, 10)
    )
    assert many.features.size < few.features.size / 3
