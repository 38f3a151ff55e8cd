import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiBinary

from sparse_lspi import LSPI, simplify


class Game(gymnasium.Env):
    observation_space = Box(-1, 1, (2,), np.float64)

    def __init__(self, actions, pay, shown=1.0):
        self.action_space, self.pay, self.shown = actions, pay, shown

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 1, 2)
        return self.shown * self.x, {}

    def step(self, action):
        reward = float(self.pay(self.x, action))
        return self.reset()[0], reward, True, False, {}


def test_components_that_change_nothing_count_for_little():
    env = Game(MultiBinary(8), lambda x, a: a[0] == (x[0] > 0))
    agent = LSPI(env, seed=0).learn(600)
    assert agent.input_importance()["x[0]"] > 0.8
    assert "x[0]" in simplify(agent, terms=1, steps=200, seed=0).formula.splitlines()[0]


@pytest.mark.parametrize(
    "env",
    [
        Game(Box(np.float32([-1, 2]), np.float32([1, 2])), lambda x, a: -((a[0] - x[0]) ** 2)),
        Game(Discrete(2), lambda x, a: a + x[0], shown=0.0),
    ],
    ids=["equal bounds", "constant observation"],
)
def test_weights_of_zero_are_not_counted_as_terms(env):
    found = simplify(LSPI(env, seed=0).learn(400), steps=1000, seed=0)
    assert found.terms in found.curve and found.as_good
