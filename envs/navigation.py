"""Continuous navigation, with a Box action.

sparse-lspi train envs/navigation.py:RiverCrossing --steps 30000
"""

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from sparse_lspi.envs import NamedBox


class RiverCrossing(gymnasium.Env):
    """Steer a boat from the west bank of a river to a jetty on the east bank.

    The river is the unit square. It flows south, fastest in the middle, where a shoal lies across
    the direct route. The boat has momentum, and the action is its thrust east and north. Each step
    costs 1, or `shoal_cost` over the shoal, until the boat is at the jetty.
    """

    JETTY, JETTY_RADIUS = np.array([1.0, 0.6]), 0.12
    SHOAL, SHOAL_RADIUS = np.array([0.55, 0.5]), 0.18
    TOP_SPEED = 0.05

    def __init__(self, current=0.03, gusts=0.004, shoal_cost=6.0, steps=150):
        self.current, self.gusts, self.shoal_cost, self.steps = current, gusts, shoal_cost, steps
        # A plain Box would do. The names show up in `agent.selected_features()`.
        self.observation_space = NamedBox(
            low=np.float32([0, 0, -self.TOP_SPEED, -self.TOP_SPEED]),
            high=np.float32([1, 1, self.TOP_SPEED, self.TOP_SPEED]),
            shape=(4,),
            names=["east", "north", "east_speed", "north_speed"],
        )
        self.action_space = Box(-1.0, 1.0, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = np.array([0.0, self.np_random.uniform(0.1, 0.9)])
        self.velocity = np.zeros(2)
        self.elapsed = 0
        return self._observation(), {}

    def step(self, action):
        self.velocity += 0.3 * (self.TOP_SPEED * np.clip(action, -1, 1) - self.velocity)
        east = self.position[0]
        drift = self.np_random.normal([0.0, -4 * east * (1 - east) * self.current], self.gusts)
        self.position = np.clip(self.position + self.velocity + drift, 0, 1)
        self.elapsed += 1
        aground = np.linalg.norm(self.position - self.SHOAL) < self.SHOAL_RADIUS
        moored = bool(np.linalg.norm(self.position - self.JETTY) < self.JETTY_RADIUS)
        reward = -self.shoal_cost if aground else -1.0
        return self._observation(), reward, moored, self.elapsed >= self.steps, {}

    def _observation(self):
        return np.concatenate([self.position, self.velocity], dtype=np.float32)
