import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box

from sparse_lspi import LSPI


class Aim(gymnasium.Env):
    """Pays `base`, less the squared distance of the action from the observation."""

    observation_space = action_space = Box(-1, 1, (1,))

    def __init__(self, base):
        self.base = base

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.x, {}

    def step(self, action):
        reward = self.base - float(action[0] - self.x[0]) ** 2
        return self.reset()[0], reward, False, False, {}


@pytest.mark.parametrize(("base", "gamma"), [(5, 0.99), (1000, 0.99), (-30, 0.99), (1, 1)])
def test_values_far_from_zero_do_not_hide_the_best_action(base, gamma):
    settings = {"base": base, "max_episode_steps": 10}
    agent = LSPI(Aim, gamma=gamma, seed=0, env_kwargs=settings).learn(2000)
    x = np.linspace(-0.9, 0.9, 19, dtype=np.float32)[:, None]
    assert np.abs(agent.act_many(x) - x).mean() < 0.15
