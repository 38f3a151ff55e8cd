"""The default basis, and how it tells useful coordinates from noise."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from sparse_lspi import LSPI, Transitions, collect
from sparse_lspi.data.environments import make_env
from sparse_lspi.features.placing.relevance import relevant_coordinates

N = 2000


def placed(env, steps=500):
    problem = LSPI(env, seed=0, action_grid=3).problem
    return problem.place_features([collect(env, steps, seed=0)]).features


def relevant(x, actions, rewards):
    batch = Transitions(x[:-1], actions, rewards, x[1:], np.zeros(len(actions), dtype=bool))
    return relevant_coordinates(batch, actions).tolist()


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
    features = placed(make_env(name, noise_dimensions=50), 1000)
    assert features.columns.tolist() == list(range(real))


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


@pytest.mark.parametrize(
    ("reward", "needed"),
    [
        (lambda x, a: x[:, 3] * (2 * a - 1), [3]),
        (lambda x, a: np.abs(x[:, 3]), [3]),
        (lambda x, a: x[:, 1] + x[:, 1] * x[:, 5], [1, 5]),
        (lambda x, a: x[:, 1] * x[:, 5], [1, 5]),
        (lambda x, a: np.zeros(len(x)), list(range(10))),
    ],
    ids=["with the action", "even", "with another", "only together", "nothing to go by"],
)
def test_a_context_counts_if_the_reward_depends_on_it(reward, needed):
    rng = np.random.default_rng(0)
    x, actions = rng.normal(size=(N + 1, 10)), rng.integers(2, size=N)
    assert relevant(x, actions, reward(x[:-1], actions)) == needed


def test_links_are_followed_both_ways_and_drifting_noise_is_not():
    rng = np.random.default_rng(0)
    x, actions = rng.normal(size=(N + 1, 10)), rng.integers(2, size=N)
    for t in range(N):
        x[t + 1] += 0.9 * x[t]
        x[t + 1, :3] += [2 * actions[t] - 1 + x[t, 4], x[t, 0], x[t, 1] / 10]
    x[:, 9] = np.repeat(rng.normal(size=N + 1), 100)[: N + 1]  # A goal, new in each episode.
    going_on = np.arange(N) % 100 != 99
    batch = Transitions(x[:-1], actions, np.zeros(N), x[1:], np.zeros(N, bool))[going_on]
    assert relevant_coordinates(batch, batch.actions).tolist() == [0, 1, 2, 4, 9]


def test_of_many_idle_inputs_only_the_likeliest_keep_a_linear_term():
    rng = np.random.default_rng(0)
    x, actions = rng.normal(size=(N + 1, 300)), rng.integers(2, size=N)
    rewards = (2 * actions - 1) * (x[:-1, 250] + 0.1 * x[:-1, 299]) + rng.normal(size=N)
    batch = Transitions(x[:-1], actions, rewards, x[1:], np.zeros(N, bool))
    problem = LSPI.from_spaces(Box(-9, 9, (300,)), Discrete(2), seed=0).problem
    features = problem.place_features([batch]).features
    assert features.columns.tolist() == [250] and features.size == 1 + 300 + 129
    weak = features.transform(x[:5])[:, features.names.index("x[299]")]
    np.testing.assert_allclose(weak, features.scaling.apply(x[:5])[:, 299])
