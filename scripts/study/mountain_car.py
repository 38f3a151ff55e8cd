"""Writes the MountainCar data of evaluators.toml: short random episodes from uniform starts.

Random play from the valley floor almost never reaches the goal, so no batch of it could tell
evaluators apart.
"""

import gymnasium
import numpy as np

from sparse_lspi import collect
from sparse_lspi.data.datasets import Dataset, write_dataset

ENV = "MountainCar-v0"


class StartAnywhere(gymnasium.Wrapper):
    def reset(self, *, seed=None, options=None):
        _, info = self.env.reset(seed=seed)
        space = self.observation_space
        self.unwrapped.state = self.np_random.uniform(space.low, space.high)
        return self.unwrapped.state.astype(np.float32), info


if __name__ == "__main__":
    env = StartAnywhere(gymnasium.make(ENV, max_episode_steps=5))
    batch = collect(env, 50_000, seed=0)
    dataset = Dataset(batch, env.observation_space, env.action_space, ENV)
    write_dataset("runs/mountain-car.npz", dataset)
