"""Wrappers that make a task harder to see: useless inputs, missing ones, and late actions."""

from collections import deque

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.wrappers import TransformObservation


def showing(env, columns):
    """Only these columns of the observation."""
    columns = list(columns)
    space = Box(-np.inf, np.inf, (len(columns),))
    return TransformObservation(env, lambda x: x[columns].astype(np.float32), space)


class Drifting(gymnasium.ObservationWrapper):
    """Appends `count` normal inputs, each of which keeps the share `inertia` from step to step."""

    def __init__(self, env, count, inertia=0.95):
        super().__init__(env)
        self.count, self.inertia = count, inertia
        self.observation_space = Box(-np.inf, np.inf, (env.observation_space.shape[0] + count,))

    def reset(self, *, seed=None, options=None):
        observation, info = self.env.reset(seed=seed, options=options)
        self.noise = self.np_random.standard_normal(self.count)
        return self.observation(observation), info

    def observation(self, observation):
        fresh = np.sqrt(1 - self.inertia**2) * self.np_random.standard_normal(self.count)
        self.noise = self.inertia * self.noise + fresh
        return np.concatenate([observation, self.noise], dtype=np.float32)


class Late(gymnasium.Wrapper):
    """Each action takes effect so many `steps` after it is chosen."""

    def __init__(self, env, steps):
        super().__init__(env)
        space = env.action_space
        self.idle = [
            0 if isinstance(space, Discrete) else np.zeros(space.shape, space.dtype)
        ] * steps

    def reset(self, *, seed=None, options=None):
        self.waiting = deque(self.idle)
        return self.env.reset(seed=seed, options=options)

    def step(self, action):
        self.waiting.append(action)
        return self.env.step(self.waiting.popleft())
