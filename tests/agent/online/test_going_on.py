"""A second call of `learn` does not lose what the agent had."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from sparse_lspi import LSPI, collect, evaluate
from sparse_lspi.evaluators import Estimate


class Side(gymnasium.Env):
    """Ten steps, which pay for naming the observation's side or, if `flipped`, the other."""

    observation_space, action_space = Box(-1, 1, (1,)), Discrete(2)

    def __init__(self, flipped=False):
        self.flipped = flipped

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left, self.x = 10, self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.x, {}

    def step(self, action):
        reward, self.left = float(action == ((self.x[0] > 0) != self.flipped)), self.left - 1
        self.x = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.x, reward, False, not self.left, {}


def test_a_fitted_policy_stays_while_the_newer_ones_are_worse():
    class Failing:
        def solve(self, system, start=None):
            return Estimate(np.zeros(system.size)) if failing else sound.solve(system, start)

    failing, sound = False, LSPI(Side()).problem.evaluator
    agent = LSPI(Side(), None, Failing(), gamma=0.5, seed=0).fit(collect(Side(), 1000, seed=0))
    failing = True
    for steps in (50, 1000, 4000):
        assert evaluate(agent.learn(steps), Side(), 10, seed=1).mean > 9


def test_a_checkpoint_adapts_to_a_changed_environment_and_reports_on_that(tmp_path):
    LSPI(Side(), gamma=0.5, seed=0).learn(3000).save_checkpoint(tmp_path / "old.npz")
    agent = LSPI.load(tmp_path / "old.npz", env=Side(flipped=True)).learn(1500)
    true = evaluate(agent, Side(flipped=True), 10, seed=1).mean
    assert true > 9 and abs(agent.rounds[-1].greedy_return - true) < 1


def test_a_checkpoint_keeps_its_transitions_in_the_same_environment(tmp_path):
    LSPI(Side(), gamma=0.5, seed=0).learn(2000).save_checkpoint(tmp_path / "old.npz")
    assert len(LSPI.load(tmp_path / "old.npz", env=Side()).learn(1500).batch) == 3500


def test_learning_in_pieces_does_about_as_well():
    agent = LSPI("CartPole-v1", seed=1)
    for _ in range(15):
        agent.learn(1000)
    assert evaluate(agent, "CartPole-v1", episodes=10, seed=1).mean >= 475
