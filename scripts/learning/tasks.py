"""The tasks, and one run of the agent on one of them."""

import resource
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from learning.disguises import Drifting, Late, showing

from sparse_lspi import LSPI, evaluate
from sparse_lspi.data.environments import make_env
from sparse_lspi.envs.model import Model

EXAMPLES = Path(__file__).parents[2] / "envs"
EVALUATION_SEEDS = 10_000


class Task(NamedTuple):
    """With no `episodes` the score is the exact share of the optimal discounted value."""

    env: str | Callable
    steps: int
    threshold: float
    episodes: int | None = 100
    noise: int = 0

    def make(self):
        return make_env(self.env, **({"noise_dimensions": self.noise} if self.noise else {}))

    def score(self, policy, seed):
        if self.episodes is None:
            return Model(self.make()).optimality(policy, 0.99)
        return evaluate(policy, self.make(), self.episodes, EVALUATION_SEEDS + seed).mean


def flappy_bird():
    return make_env("flappy_bird_gymnasium:FlappyBird-v0", use_lidar=False, max_episode_steps=2000)


def breakout():
    from minatar.gym import BaseEnv

    return BaseEnv("breakout", use_minimal_action_set=True)


def door_key():
    from minigrid.wrappers import ImgObsWrapper

    return ImgObsWrapper(make_env("minigrid:MiniGrid-DoorKey-5x5-v0"))


def disguised(name, columns=None, late=0, noise=0, inertia=0.95):
    env = make_env(name)
    env = env if columns is None else showing(env, columns)
    env = Late(env, late) if late else env
    return Drifting(env, noise, inertia) if noise else env


def blind_cartpole():
    from popgym.envs import PositionOnlyCartPoleEasy

    return PositionOnlyCartPoleEasy()


CLASSICS = {
    "cartpole": Task("CartPole-v1", 15_000, 475),
    "acrobot": Task("Acrobot-v1", 15_000, -100),
    "mountain-car": Task("MountainCar-v0", 30_000, -110),
    "pendulum": Task("Pendulum-v1", 20_000, -200),
    "frozen-lake": Task("FrozenLake-v1", 50_000, 0.70, 2000),
    "taxi": Task("Taxi-v4", 50_000, 7.5, 2000),
    "blackjack": Task("Blackjack-v1", 200_000, -0.06, 50_000),
    "inventory": Task(f"{EXAMPLES}/inventory.py:Inventory", 50_000, 0.98, None),
    "queue": Task(f"{EXAMPLES}/admission.py:QueueAdmission", 50_000, 0.98, None),
    "noisy-cartpole": Task("CartPole-v1", 30_000, 475, noise=50),
    "continuous-car": Task("MountainCarContinuous-v0", 30_000, 90, 20),
    "slippery-cliff": Task("CliffWalkingSlippery-v1", 30_000, 0.98, None),
    "frozen-lake-8x8": Task("FrozenLake8x8-v1", 100_000, 0.98, None),
    "noisy-acrobot": Task("Acrobot-v1", 15_000, -100, noise=20),
}
OTHERS = {
    "lander": Task("LunarLander-v3", 60_000, 200, 50),
    "double-pendulum": Task("InvertedDoublePendulum-v5", 30_000, 9100, 10),
    "reacher": Task("Reacher-v5", 60_000, -5),
    "hopper": Task("Hopper-v5", 100_000, 2900, 10),
    "walker": Task("Walker2d-v5", 100_000, 4000, 10),
    "cheetah": Task("HalfCheetah-v5", 100_000, 8000, 5),
    "ant": Task("Ant-v5", 100_000, 2500, 5),
    "continuous-lander": Task("LunarLanderContinuous-v3", 60_000, 220, 30),
    "flappy-bird": Task(flappy_bird, 100_000, 150, 10),
    "breakout": Task(breakout, 100_000, 16, 50),
    "door-key": Task(door_key, 50_000, 0.9, 50),
}
_DOUBLE, _LANDER = (
    partial(disguised, "InvertedDoublePendulum-v5"),
    partial(disguised, "LunarLander-v3"),
)
DISGUISED = {
    "noisy-double": Task(partial(_DOUBLE, noise=1000, inertia=0), 30_000, 9100, 10),
    "noisy-lander": Task(partial(_LANDER, noise=100), 60_000, 200, 30),
    "noisy-cheetah": Task(
        partial(disguised, "HalfCheetah-v5", noise=833, inertia=0), 100_000, 6000, 5
    ),
    "blind-pendulum": Task(partial(disguised, "Pendulum-v1", [0, 1]), 20_000, -180, 50),
    "late-pendulum": Task(partial(disguised, "Pendulum-v1", late=3), 20_000, -200, 50),
    "blind-double": Task(partial(_DOUBLE, range(5), noise=100), 40_000, 8800, 10),
    "blind-lander": Task(partial(_LANDER, [0, 1, 4, 6, 7]), 100_000, 150, 30),
    "blind-cartpole": Task(blind_cartpole, 30_000, 0.95, 30),
    "supply-chain": Task("or_gymnasium:InvManagement-v1", 50_000, 404),
}
TASKS = CLASSICS | OTHERS | DISGUISED


class Outcome(NamedTuple):
    """`inputs` counts those that the agent reads in the observation, and `past` its memory."""

    score: float
    seconds: float
    megabytes: float
    inputs: int
    past: int


def train(name, seed, steps=None, keep=None, **settings):
    task = TASKS[name]
    agent, started = LSPI(task.make(), seed=seed, **settings), time.process_time()
    agent.learn(steps or task.steps)
    seconds = time.process_time() - started
    if keep is not None:
        agent.save(Path(keep, f"{name}-{seed}.npz"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    present = len(set(agent.inputs) & set(agent.problem.coordinates.inputs))
    return Outcome(task.score(agent, seed), seconds, peak, present, len(agent.inputs) - present)
