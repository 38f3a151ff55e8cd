"""The defaults on small drawn tasks: each kind of action, and both sides of each threshold."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from sparse_lspi import LSPI, evaluate


class Drawn(gymnasium.Env):
    """A fresh context at each of five steps. `pay` gives at most 1."""

    def __init__(self, actions, pay, inputs=1):
        self.observation_space, self.action_space = Box(-1, 1, (inputs,), np.float64), actions
        self.pay = pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = 5
        return self.draw(), {}

    def step(self, action):
        reward, self.left = float(self.pay(self.x, action, self.np_random)), self.left - 1
        return self.draw(), reward, False, not self.left, {}

    def draw(self):
        self.x = self.np_random.uniform(-1, 1, self.observation_space.shape)
        return self.x


def graded(count, inputs, rng):
    mix = rng.choice([-1, 1], inputs) / inputs**0.5

    def pay(x, action, _):
        best = np.rint((np.tanh(mix @ x) + 1) / 2 * (count - 1))
        return 1 - abs(action - best) / count

    return Drawn(Discrete(count), pay, inputs)


def peaks(rng):
    high, low = rng.permutation([-0.6, 0.6])

    def pay(x, action, _):
        bumps = np.exp(-(((action[0] - np.array([high, low])) / 0.2) ** 2))
        return bumps @ [1.0, 0.7]

    return Drawn(Box(-1, 1, (1,)), pay)


def narrow(rng):
    demand = rng.uniform(40, 80)

    def pay(x, action, _):
        return 1 - abs(action[0] - demand - 20 * x[0]) / demand

    return Drawn(Box(0, 1000, (1,)), pay)


def budget(rng):
    worths = rng.permutation([1.0, 0.6, 0.3])
    return Drawn(Box(0, 1, (3,)), lambda x, a, _: worths @ a - 2 * max(a.sum() - 1, 0))


def knapsack(items, rng):
    worths, sizes = rng.uniform(1, 2, (2, items))
    every = (np.arange(2**items)[:, None] >> np.arange(items)) % 2
    best = (every @ worths)[every @ sizes <= 5].max()
    return Drawn(MultiBinary(items), lambda x, a, _: worths @ a / best if sizes @ a <= 5 else -0.5)


def matching(rng):
    wanted = rng.integers(5, size=(2, 3))
    return Drawn(MultiDiscrete([5] * 3), lambda x, a, _: np.mean(a == wanted[int(x[0] > 0)]))


def mixed(rng, named):
    best, parts = rng.uniform(0.2, 0.8, 3), (Discrete(3), Box(0, 1, (1,)))

    def pay(x, action, _):
        kind, amount = (action["kind"], action["size"]) if named else action
        return (kind == 2 * (x[0] > 0)) - 2 * abs(amount[0] - best[kind])

    return Drawn(Dict(kind=parts[0], size=parts[1]) if named else Tuple(parts), pay)


TASKS = {
    "10 actions": lambda rng: graded(10, 1, rng),
    "11 actions": lambda rng: graded(11, 1, rng),
    "6 inputs": lambda rng: graded(3, 6, rng),
    "7 inputs": lambda rng: graded(3, 7, rng),
    "two peaks": peaks,
    "a narrow optimum": narrow,
    "a shared budget": budget,
    "64 combinations": lambda rng: knapsack(6, rng),
    "128 combinations": lambda rng: knapsack(7, rng),
    "categories": matching,
    "a tuple": lambda rng: mixed(rng, False),
    "a dict": lambda rng: mixed(rng, True),
}


@pytest.mark.parametrize("name", TASKS)
def test_the_defaults_get_nine_tenths_of_the_way_to_the_optimum(name, recwarn):
    env = TASKS[name](np.random.default_rng(len(name)))
    env.action_space.seed(0)
    random = evaluate(lambda _: env.action_space.sample(), env, 100, seed=1).mean
    agent = LSPI(env, seed=0).learn(10_000 if name.endswith(("inputs", "actions")) else 4000)
    assert evaluate(agent, env, 100, seed=1).mean - random >= 0.9 * (5 - random)


@pytest.mark.parametrize("safe_below", [-1, 0], ids=["everywhere", "in half of the states"])
def test_a_rare_large_loss_is_insured_against_where_it_can_strike(safe_below):
    def pay(x, action, rng):
        return -1000 * (x[0] > safe_below and rng.random() < 0.01) if action else -1

    agent = LSPI(Drawn(Discrete(2), pay), seed=0).learn(20_000)
    x = np.linspace(-1, 1, 100)
    assert np.mean(agent.act_many(x[:, None]) == (x < safe_below)) > 0.85
