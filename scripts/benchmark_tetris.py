"""Tetris's speed: through Gymnasium's `step` beside tetris-gymnasium, and in bulk play.

    pip install ".[bench]"
    python scripts/benchmark_tetris.py

Each figure is the best of three runs, in CPU time. Only the last, for all cores, is by the wall
clock and needs an idle machine.
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata

import gymnasium
import numpy as np
from benchmarks.measuring import timed
from tetris_gymnasium.envs import Tetris as PeerTetris
from tetris_gymnasium.wrappers.grouped import GroupedActionsObservations
from tetris_gymnasium.wrappers.observation import FeatureVectorObservation
from threadpoolctl import threadpool_limits

from sparse_lspi.envs.tetris.controllers import CONTROLLERS

DT_10 = CONTROLLERS["dt-10"]
LANES, RUNS = 500, 3


def step_rate(env, choose, steps):
    """Record a policy's actions and time their replay, so that only the environment counts."""

    def play(act):
        observation, info = env.reset(seed=0)
        for step in range(steps):
            observation, _, ended, _, info = env.step(act(step, observation, info["action_mask"]))
            if ended:
                observation, info = env.reset(seed=step)

    def record(_, observation, mask):
        actions.append(int(choose(observation, mask)))
        return actions[-1]

    actions = []
    play(record)
    return steps / timed(lambda: play(lambda step, *_: actions[step]), RUNS)[1]


def peer_rate(steps=300):
    """Its 13 features of every placement, on its own 10×20 board."""
    game = PeerTetris(gravity=False)
    env = GroupedActionsObservations(game, [FeatureVectorObservation(game)])
    rng = np.random.default_rng(0)
    return step_rate(env, lambda _, mask: rng.choice(np.flatnonzero(mask)), steps)


def bulk_rate(threads, clock, steps=1000):
    """Pieces placed by DT-10 on 10×10, choosing included."""
    env = DT_10.view(gymnasium.make("sparse_lspi/Tetris-v0", height=10))

    def play(thread):
        games = env.bulk(LANES)
        rows, info = games.reset(seed=thread * LANES)
        for _ in range(steps):
            rows, *_, info = games.step(DT_10.act_many(rows, info["action_mask"]))

    with ThreadPoolExecutor(threads) as pool:
        seconds = timed(lambda: list(pool.map(play, range(threads))), RUNS, clock)[1]
    return threads * LANES * steps / seconds


def main():
    ours = step_rate(DT_10.view(gymnasium.make("sparse_lspi/Tetris-v0")), DT_10.act, 50_000)
    peer = peer_rate()
    print(f"step, nine features, 10×20: {ours:,.0f} a second")
    print(f"step, tetris-gymnasium {metadata.version('tetris-gymnasium')}: {peer:,.0f} a second")
    print(f"ratio: {ours / peer:,.0f}")
    for threads, clock in ((1, time.process_time), (os.cpu_count(), time.perf_counter)):
        rate = bulk_rate(threads, clock)
        print(f"bulk play with DT-10, {threads} thread(s): {rate:,.0f} a second")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
