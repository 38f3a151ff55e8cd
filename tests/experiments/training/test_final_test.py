"""The test that ends a training run."""

import math

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete

from sparse_lspi import LSPI, Schedule, collect
from sparse_lspi.experiments.training import testing
from sparse_lspi.experiments.training.testing import SpotChecks, final_test
from sparse_lspi.features import Identity


class Guess(gymnasium.Env):
    """Pays `pay(state, action)`. Each step takes a second on its own clock."""

    observation_space = Discrete(2)

    def __init__(self, pay, actions=2, ends=True):
        self.pay, self.action_space, self.ends, self.steps = pay, Discrete(actions), ends, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(2))
        return self.state, {}

    def step(self, action):
        self.steps += 1
        reward, self.state = float(self.pay(self.state, action)), 1 - self.state
        return self.state, reward, self.ends, False, {}

    def monotonic(self):
        return self.steps


def outcome_in(env, seconds, monkeypatch):
    agent = LSPI(env, gamma=0.5, seed=0).fit(collect(env, 3000, seed=0))
    monkeypatch.setattr(testing, "time", env)
    env.steps = 0
    return final_test(agent, env, seconds)


def test_an_agent_that_has_learned_gets_no_warning(monkeypatch):
    outcome = outcome_in(env := Guess(lambda state, action: state == action), 1e6, monkeypatch)
    assert outcome.agent.returns.tolist() == [1] * 100
    assert outcome.random.mean == pytest.approx(0.5, abs=0.15)
    assert outcome.steps == env.steps and "no better" not in str(outcome)


def test_an_agent_with_nothing_to_learn_is_no_better_than_random_play(monkeypatch):
    outcome = outcome_in(Guess(lambda state, action: state), 1e6, monkeypatch)
    assert "no better than random play" in str(outcome)


def test_the_constant_action_is_found_among_many(monkeypatch):
    outcome = outcome_in(env := Guess(lambda state, action: action == 77, 100), 1e6, monkeypatch)
    assert "constant action 77" in str(outcome) and "than random" not in str(outcome)
    assert outcome.steps == env.steps


def test_spot_checks_fill_in_the_greedy_return_and_leave_learning_alone():
    settings = {
        "schedule": Schedule(2000, checking=0, exploration=0.5),
        "env_kwargs": {"height": 6},
    }
    watched, plain = (LSPI("sparse_lspi/Tetris-v0", Identity(), seed=0, **settings) for _ in "ab")
    checks = SpotChecks(watched)
    watched.learn(4000, lambda agent, record: checks.after(record))
    np.testing.assert_array_equal(watched.weights, plain.learn(4000).weights)
    assert math.isnan(watched.rounds[0].greedy_return) and checks.rounds[0].greedy_return >= 0
    assert checks.steps > 0 and watched.steps == plain.steps


def test_an_endless_environment_is_cut_in_time_and_says_so(monkeypatch):
    env = Guess(lambda state, action: state == action, ends=False)
    outcome = outcome_in(env, 2000, monkeypatch)
    assert env.steps <= 5 * 2000 and len(outcome.agent.returns) == 5
    assert outcome.agent.mean == outcome.agent.max_steps == outcome.random.max_steps
    assert "were cut" in str(outcome) and "no better" not in str(outcome)
