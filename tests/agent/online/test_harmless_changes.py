"""Longer episodes, or lanes in place of one environment, leave the result about the same."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import SyncVectorEnv
from gymnasium.wrappers import TimeLimit

from sparse_lspi import LSPI, evaluate
from sparse_lspi.experiments.training.run import learning_curve
from sparse_lspi.features import Fourier


class Season(gymnasium.Env):
    """One action pays in the first half of an episode and the other in the second."""

    observation_space, action_space = Box(0, 1, (1,)), Discrete(2)

    def __init__(self, length, terminates=False):
        self.length, self.terminates = length, terminates

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return np.float32([0]), {}

    def step(self, action):
        reward, self.t = float(action == (2 * self.t >= self.length)), self.t + 1
        ended = self.t == self.length
        flags = ended and self.terminates, ended and not self.terminates
        return np.float32([self.t / self.length]), reward, *flags, {}


@pytest.mark.parametrize(
    ("length", "terminates", "lanes"),
    [(200, False, 0), (200, False, 4), (2500, False, 0), (2500, True, 0)],
)
def test_the_whole_season_is_learned(length, terminates, lanes):
    def make():
        return Season(length, terminates)

    env = SyncVectorEnv([make] * lanes) if lanes else make()
    agent = LSPI(env, Fourier(3), gamma=0.5, seed=0).learn(7000)
    assert evaluate(agent, make, 1).mean > 0.93 * length


class Seasons(Season):
    def step(self, action):
        self.t %= self.length
        return *super().step(action)[:2], False, False, {}


def test_endless_episodes_are_cut_once_one_has_had_its_chance():
    agent = LSPI(Seasons(50), Fourier(1), seed=0).learn(12_000)
    first, *others = map(len, agent.batch.episode_rows())
    assert first == 6000 and max(others) == 1000
    assert any(record.cut for record in agent.rounds)
    assert learning_curve(agent, 1.0, capped=0) == [[12_000, 1.0]]


def test_evaluation_waits_for_a_late_end_and_cuts_endless_episodes_alike():
    late, endless = (evaluate(lambda seen: 0, Season(n), 2) for n in (12_000, 10**9))
    assert (late.mean, late.capped, late.mean_length) == (6000, 0, 12_000)
    assert (endless.returns.tolist(), endless.capped) == ([10_000] * 2, 2)
    assert endless.steps == 120_000 + 2 * 10_000


def test_evaluation_honours_the_time_limits_of_lanes():
    env = SyncVectorEnv([lambda: TimeLimit(Season(10**9), 10_500)])
    score = evaluate(lambda seen: 0, env, 1)
    assert (score.mean, score.capped, score.max_steps) == (10_500, 0, 10_500)
