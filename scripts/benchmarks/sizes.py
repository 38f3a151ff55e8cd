"""Problems that are large in one direction."""

import tempfile
from pathlib import Path

import gymnasium
import numpy as np
from benchmarks.jobs import (
    agent_for,
    grid_walk,
    load_kernels,
    precomputed,
    swinging,
    textbook_agent,
)
from benchmarks.measuring import isolated, peak_megabytes, timed

from sparse_lspi import LSPI, Iteration, collect
from sparse_lspi.data.datasets import Dataset, read_dataset, write_dataset
from sparse_lspi.evaluators import L1PBR
from sparse_lspi.features import Identity, RandomFeatures, Tabular, TileCoding


def tabular(options):
    """A table of 20,164 weights, nearly all nonzero."""
    batch, *spaces = grid_walk(side=71, transitions=400_000)
    yield _fit(LSPI.from_spaces(*spaces, Tabular(), iteration=Iteration(max_iterations=10)), batch)


def tiles(options):
    """Tile coding with 20,738 weights, and with 98,307."""
    agent = agent_for("CartPole-v1", TileCoding(tiles=6, tilings=8))
    yield isolated(_fit, agent, collect("CartPole-v1", 50_000, seed=0))
    agent = agent_for("Acrobot-v1", TileCoding(tiles=4, tilings=8), iterations=5)
    yield isolated(_fit, agent, swinging(30_000))


def wide(options):
    """20,000 dense weights and 2,000 transitions."""
    batch = precomputed(2000, 6667)
    yield "paper's estimator, " + _fit(textbook_agent(6667, L1PBR(1e-2)), batch)
    spaces = gymnasium.spaces.Box(-1, 1, (6667,), np.float64), gymnasium.spaces.Discrete(3)
    agent = LSPI.from_spaces(*spaces, Identity(), iteration=Iteration(max_iterations=10))
    yield "default settings, " + _fit(agent, batch)


def disk(options):
    """Ten million raw transitions in a file, and 500 features."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "transitions.npz")
        isolated(_write_cartpole, path, options.disk_transitions)
        agent = agent_for("CartPole-v1", RandomFeatures(499), iterations=2)
        yield _fit(agent, read_dataset(path).transitions)


def _write_cartpole(path, count):
    env = gymnasium.make_vec("CartPole-v1", 1000, vectorization_mode="vector_entry_point")
    # A step that only resets its episode is no transition.
    batch = collect(env, int(1.1 * count), seed=0)[:count]
    write_dataset(path, Dataset(batch, env.single_observation_space, env.single_action_space))


def _fit(agent, batch):
    load_kernels()
    seconds, history = timed(lambda: agent.fit(batch))[1], agent.history
    return (
        f"n = {len(batch):,}, p = {agent.weights.size:,}: {seconds:.1f} s for {len(history)} "
        f"iterations ({sum(record.converged for record in history)} converged), "
        f"{history[-1].active_features:,} nonzero, {peak_megabytes():.0f} MB"
    )
