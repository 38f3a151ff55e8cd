"""Goals and demonstrations: the figures in docs/own-environment.md.

python scripts/simulators.py TASK [SEED ...]
"""

import sys
import time

import gymnasium
import numpy as np
from gymnasium.spaces import Dict, Discrete, MultiBinary

from sparse_lspi import LSPI, evaluate
from sparse_lspi.data.actions import actions_for
from sparse_lspi.data.play.collection import Collector
from sparse_lspi.data.play.policies import as_policy

TEST_SEED = 1000


class BitFlipping(gymnasium.Env):
    """Andrychowicz et al.'s task: match a goal by flipping one bit a step, in as many steps."""

    def __init__(self, bits=12):
        self.bits, self.action_space = bits, Discrete(bits)
        keys = "observation", "achieved_goal", "desired_goal"
        self.observation_space = Dict({key: MultiBinary(bits) for key in keys})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        (self.state, self.goal), self.t = self.np_random.integers(2, size=(2, self.bits)), 0
        return self._observation(), {}

    def step(self, action):
        self.state, self.t = self.state ^ (np.arange(self.bits) == action), self.t + 1
        reward = float(self.compute_reward(self.state, self.goal, {}))
        done = reward == 0
        return self._observation(), reward, done, self.t == self.bits, {"is_success": done}

    def compute_reward(self, achieved, desired, info):
        return -(achieved != desired).any(axis=-1).astype(float)

    def _observation(self):
        return {"observation": self.state, "achieved_goal": self.state, "desired_goal": self.goal}


GOALS = {
    "bits": (BitFlipping, 30_000),
    "reach": ("gymnasium_robotics:FetchReach-v4", 10_000),
    "parking": ("highway_env:parking-v0", 50_000),
}


def goals(task, seed):
    env, steps = GOALS[task]
    score = evaluate(LSPI(env, seed=seed).learn(steps), env, 50, TEST_SEED)
    return f"{score.success_rate:.0%} succeed, return {score.mean:.1f}"


def lander(seed, demonstrations, steps):
    """Gymnasium's own controller, with noise on its actions, is the demonstrator."""
    from gymnasium.envs.box2d.lunar_lander import heuristic

    name, rng = "LunarLanderContinuous-v3", np.random.default_rng(seed)
    agent, said = LSPI(name, seed=seed), ""
    if demonstrations:
        env = gymnasium.make(name)

        def noisy(seen):
            return np.float32(np.clip(heuristic(env, seen) + rng.normal(0, 0.5, 2), -1, 1))

        collector = Collector(env, actions_for(env.action_space), seed)
        agent.fit(collector.collect(as_policy(noisy), 10**6, demonstrations))
        said = f"demonstrator {np.mean(collector.returns):.0f}, "
        said += f"fit {evaluate(agent, name, 20, TEST_SEED).mean:.0f}, "
    return (
        f"{said}after {steps:,} steps {evaluate(agent.learn(steps), name, 30, TEST_SEED).mean:.0f}"
    )


def main(task, *seeds):
    for seed in map(int, seeds or range(5)):
        began = time.process_time()
        if task in GOALS:
            result = goals(task, seed)
        else:  # As lander-50-20000: the demonstrations, and the steps.
            result = lander(seed, *map(int, task.split("-")[1:]))
        print(f"{task}, seed {seed}: {result} ({time.process_time() - began:.0f} s)", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
