"""The evaluator admits the inputs that bear on the task."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from sparse_lspi import LSPI, Transitions, collect
from sparse_lspi.data.environments import make_env
from sparse_lspi.evaluators import Estimate
from sparse_lspi.features import Learned

N = 2000


def admitted(batch, evaluator=None):
    space = Box(-99, 99, batch.observations.shape[1:])
    problem = LSPI.from_spaces(space, Discrete(2), None, evaluator, seed=0).problem
    return problem.place_features([batch]).features.columns_read.tolist()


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
    batch = Transitions(x[:-1], actions, reward(x[:-1], actions), x[1:], np.zeros(N, bool))
    assert admitted(batch) == needed


def test_links_are_followed_both_ways_and_drifting_noise_is_not():
    rng = np.random.default_rng(0)
    x, actions = rng.normal(size=(N + 1, 10)), rng.integers(2, size=N)
    for t in range(N):
        x[t + 1] += 0.9 * x[t]
        x[t + 1, :3] += [2 * actions[t] - 1 + x[t, 4], x[t, 0], x[t, 1] / 10]
    x[:, 9] = np.repeat(rng.normal(size=N + 1), 100)[: N + 1]  # A goal, new in each episode.
    going_on = np.arange(N) % 100 != 99
    batch = Transitions(x[:-1], actions, np.zeros(N), x[1:], np.zeros(N, bool))[going_on]
    assert admitted(batch) == [0, 1, 2, 4, 9]


@pytest.fixture(scope="module")
def wide():
    rng = np.random.default_rng(0)
    x, actions = rng.normal(size=(N + 1, 300)), rng.integers(2, size=N)
    rewards = (2 * actions - 1) * (x[:-1, 250] + 0.3 * x[:-1, 299]) + rng.normal(size=N)
    return Transitions(x[:-1], actions, rewards, x[1:], np.zeros(N, bool))


@pytest.mark.parametrize("name", ["l1-pbr", "l1-pbr-refit", "lars-td", "omp-td", "mcp-pbr"])
def test_a_sparse_evaluator_finds_two_inputs_among_hundreds(wide, name):
    assert admitted(wide, name) == [250, 299]


def test_a_dense_evaluator_admits_everything(wide):
    assert admitted(wide, "lstd") == list(range(300))


def test_the_evaluators_answer_decides(wide):
    class Deaf:
        """Keeps nothing."""

        def solve(self, system, start=None):
            return Estimate(np.zeros(system.size))

    assert admitted(wide, Deaf()) == list(range(300))  # With nothing to go by, all stay.


def test_networks_read_only_what_is_admitted_with_any_action():
    env = make_env("Pendulum-v1", noise_dimensions=200)
    agent = LSPI(env, Learned(16), seed=0).learn(1500)
    assert agent.inputs == list(agent.problem.coordinates.inputs)[:3]
    seen = agent.batch.observations[:50]
    scrambled = np.hstack([seen[:, :3], seen[::-1, 3:]])
    np.testing.assert_array_equal(agent.act_many(scrambled), agent.act_many(seen))


def test_inputs_that_never_matter_leave_a_narrow_observation():
    agent, used = LSPI(make_env("CartPole-v1", noise_dimensions=8), seed=0), []
    agent.learn(3500, lambda agent, _: used.append(len(agent.inputs)))
    assert (used[0], used[-1]) == (12, 4)


def test_fit_admits_too():
    env = make_env("CartPole-v1", noise_dimensions=100)
    agent = LSPI(env, seed=0).fit(collect(env, 3000, seed=0))
    assert agent.inputs == list(agent.problem.coordinates.inputs)[:4]
