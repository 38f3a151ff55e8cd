"""The batches that the benchmarks work on."""

from dataclasses import replace

import numpy as np
from gymnasium.spaces import Box, Discrete

from sparse_lspi import LSPI, Iteration, Transitions, collect
from sparse_lspi.evaluators import L1PBR
from sparse_lspi.features import Identity

GAMMA = 0.95


def swinging(transitions):
    """Random play on Acrobot, rewarded by the tip's height since it seldom reaches the goal."""
    batch = collect("Acrobot-v1", transitions, seed=0)
    cos1, sin1, cos2, sin2 = batch.next_observations.T[:4]
    return replace(batch, rewards=sin1 * sin2 - cos1 * cos2 - cos1)


def precomputed(transitions, features):
    """`swinging`, seen through random tanh units."""
    batch, rng = swinging(transitions), np.random.default_rng(0)
    mean, spread = batch.observations.mean(axis=0), batch.observations.std(axis=0)
    mixing, offsets = rng.normal(size=(6, features)), rng.normal(size=features)

    def transform(x):
        phi = (x - mean) / spread @ mixing
        phi += offsets
        return np.tanh(phi, out=phi)

    return replace(
        batch,
        observations=transform(batch.observations),
        next_observations=transform(batch.next_observations),
    )


def textbook_agent(features, evaluator, iterations=10):
    spaces = Box(-np.inf, np.inf, (features,), np.float64), Discrete(3)
    return LSPI.from_spaces(
        *spaces, Identity(), evaluator, GAMMA, Iteration.textbook(iterations), 0
    )


def agent_for(env_id, features=None, evaluator=None, iterations=10):
    """An agent with default settings, but for a limit on its iterations."""
    iteration = Iteration(max_iterations=iterations)
    return LSPI(env_id, features, evaluator, iteration=iteration, seed=0)


def grid_walk(side, transitions):
    """A slippery square grid, sampled uniformly, with a cost for each step until the far corner."""
    rng = np.random.default_rng(0)
    states, actions = rng.integers(side**2, size=transitions), rng.integers(4, size=transitions)
    turned = (actions + rng.choice([-1, 0, 1], transitions, p=[0.1, 0.8, 0.1])) % 4
    moves = np.array([[0, 1], [1, 0], [0, -1], [-1, 0]])[turned]
    following = np.clip(np.column_stack(np.divmod(states, side)) + moves, 0, side - 1) @ [side, 1]
    batch = Transitions(states, actions, -np.ones(transitions), following, following == side**2 - 1)
    return batch, Discrete(side**2), Discrete(4)


def load_kernels():
    """Pay for imports and for loading compiled code before any clock starts."""
    textbook_agent(5, L1PBR(1e-3), 2).fit(precomputed(100, 5))
