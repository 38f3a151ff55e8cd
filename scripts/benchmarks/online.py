"""`learn` with default settings, on tasks that are large in one direction."""

from importlib.util import find_spec

import gymnasium
import numpy as np
from benchmarks.jobs import load_kernels
from benchmarks.measuring import isolated, peak_megabytes, timed
from gymnasium.spaces import Box, Discrete
from gymnasium.wrappers import TimeLimit

from sparse_lspi import LSPI, evaluate
from sparse_lspi.features import TileCoding

SEED = 100


class Grid(gymnasium.Env):
    """A square of numbered states. Each step costs 1 until the far corner."""

    def __init__(self, side):
        self.side, self.observation_space, self.action_space = side, Discrete(side**2), Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(self.side**2))
        return self.state, {}

    def step(self, action):
        row, column = divmod(self.state, self.side)
        down, right = ((0, 1), (1, 0), (0, -1), (-1, 0))[action]
        if 0 <= row + down < self.side and 0 <= column + right < self.side:
            self.state += down * self.side + right
        return self.state, -1.0, self.state == self.side**2 - 1, False, {}


class RandomMoves(Grid):
    """Each action has a fixed random reward, and leads to one of five random states."""

    def __init__(self, side):
        super().__init__(side)
        rng = np.random.default_rng(0)
        self.successors = rng.integers(side**2, size=(side**2, 4, 5))
        self.rewards = rng.random((side**2, 4))

    def step(self, action):
        reward = self.rewards[self.state, action]
        self.state = int(self.successors[self.state, action, self.np_random.integers(5)])
        return self.state, reward, False, False, {}


class Line(gymnasium.Env):
    """Stay near 0 in the first input. The other inputs are noise."""

    def __init__(self, inputs, actions=2):
        self.observation_space, self.action_space = Box(-1, 1, (inputs,)), Discrete(actions)
        self.moves = np.linspace(-0.1, 0.1, actions).tolist()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(-1, 1)
        return self._observe(), {}

    def step(self, action):
        move = self.np_random.normal(self.moves[action], 0.05)
        self.place = min(1.0, max(-1.0, self.place + move))
        return self._observe(), -abs(self.place), False, False, {}

    def _observe(self):
        observation = 2 * self.np_random.random(self.observation_space.shape, np.float32) - 1
        observation[0] = self.place
        return observation


def states(options):
    """Tables of many states, of random transitions, and of ICU-Sepsis if it is installed."""
    for side in (32, 316):
        yield f"a grid of {side**2:,} states: " + isolated(_learn, _limited(Grid(side)), 30_000)
    yield "1,024 states, random moves: " + isolated(_learn, _limited(RandomMoves(32)), 200_000)
    if find_spec("icu_sepsis"):
        sepsis = "icu_sepsis:Sepsis/ICU-Sepsis-v2"
        yield "ICU-Sepsis, undiscounted: " + isolated(_learn, sepsis, 200_000, None, 1.0, 2000)


def inputs(options):
    """2 inputs against 1,000, of which one matters."""
    for count in (2, 1000):
        yield f"{count:,} inputs: " + isolated(_learn, _limited(Line(count)), 30_000)


def actions(options):
    """2 actions against 200, and or-gymnasium's knapsack (801 inputs) if it is installed."""
    for count in (2, 200):
        yield f"{count} actions: " + isolated(_learn, _limited(Line(2, count)), 30_000)
    if find_spec("or_gymnasium"):
        knapsack, rng = "or_gymnasium:Knapsack-v0", np.random.default_rng(SEED)
        random = evaluate(lambda _: rng.integers(200), knapsack, 100, seed=0).mean
        yield f"Knapsack-v0: {isolated(_learn, knapsack, 10_000)}; at random {random:.4g}"


def steps(options):
    """300,000 steps with 2 inputs."""
    yield _learn(_limited(Line(2)), 300_000)


def tiled(options):
    """MountainCar with the default tile coding."""
    for seed in range(SEED, SEED + 5):
        yield f"seed {seed}: " + _learn("MountainCar-v0", 30_000, TileCoding(), seed=seed)


def _limited(env):
    return TimeLimit(env, 200)


def _learn(env, budget, features=None, gamma=0.99, episodes=100, seed=SEED):
    load_kernels()
    agent = LSPI(env, features, gamma=gamma, seed=seed)
    seconds, megabytes = timed(lambda: agent.learn(budget))[1], peak_megabytes()
    score = evaluate(agent, agent.env, episodes, seed=0).mean
    return f"{budget:,} steps in {seconds:.1f} s and {megabytes:.0f} MB; return {score:.4g}"
