"""The reference job: 50,000 transitions, 500 precomputed features, 3 actions, 10 iterations."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from benchmarks.jobs import GAMMA, load_kernels, precomputed, textbook_agent
from benchmarks.measuring import isolated, peak_megabytes, timed

from sparse_lspi import Transitions
from sparse_lspi.bellman import projection
from sparse_lspi.evaluators import L1PBR

TRANSITIONS, FEATURES, ITERATIONS = 50_000, 500, 10
PENALTY = 2e-3
"""Leaves about a quarter of the weights nonzero."""
ARRAYS = "observations", "actions", "rewards", "next_observations", "terminated"


def reference(options):
    """The reference job against MushroomRL and zero-padded numpy."""
    with tempfile.TemporaryDirectory() as folder:
        isolated(_save, folder)
        seconds, megabytes, history, greedy = isolated(_ours, folder)
        changed = ", ".join(f"{record.changed:.0%}" for record in history)
        yield (
            f"sparse-lspi: {seconds:.2f} s, {megabytes:.0f} MB; {len(history)} iterations, "
            f"{history[-1].active_features} nonzero weights; actions changed: {changed}"
        )
        slower, *_, exact = isolated(_ours, folder, True)
        yield f"in double precision: {slower:.2f} s, {np.mean(greedy == exact):.2%} same actions"
        iterations = options.peer_iterations
        peers = {"zero-padded numpy": isolated(_padded, folder, iterations)}
        if options.mushroom_python:
            script = Path(__file__).with_name("mushroom_lspi.py")
            command = [options.mushroom_python, script, folder, str(GAMMA), str(iterations)]
            peers["MushroomRL"] = json.loads(subprocess.check_output(command).splitlines()[-1])
    for name, peer in peers.items():
        each = peer["seconds"] / iterations
        yield (
            f"{name}: {each:.2f} s an iteration over {iterations}, {peer['megabytes']:.0f} MB; "
            f"{each * len(history) / seconds:.1f} times our time, "
            f"{peer['megabytes'] / megabytes:.1f} times our memory"
        )


def update(options):
    """An iteration in which at most 10% of next actions change, against one from scratch."""
    load_kernels()
    batch, marks = precomputed(TRANSITIONS, FEATURES), []

    class Stopwatch:
        def solve(self, system, start):
            _ = system.projected
            marks.append(time.process_time())
            estimate = L1PBR(PENALTY).solve(system, start)
            marks.append(time.process_time())
            return estimate

    agent = textbook_agent(FEATURES, Stopwatch(), ITERATIONS)
    marks.append(time.process_time())
    changed = np.array([record.changed for record in agent.fit(batch).history])
    building, solving = np.diff(marks).reshape(-1, 2).T
    few = changed <= 0.1
    updated, solved = np.median(building[few]), np.median(solving[few])
    yield (
        f"{few.sum()} iterations changed {changed[few].min():.0%} to {changed[few].max():.0%} of "
        f"the actions; medians: {updated:.3f} s to update the system and {solved:.3f} s to solve it"
    )
    ratio = (building[0] + solved) / (updated + solved)
    yield f"building it afresh takes {building[0]:.3f} s: an iteration {ratio:.1f} times as long"


def scaling(options):
    """The reference job with ten times the transitions."""
    load_kernels()
    whole, seconds = precomputed(10 * TRANSITIONS, FEATURES), []
    for batch in (whole[:TRANSITIONS], whole):
        agent = textbook_agent(FEATURES, L1PBR(PENALTY), ITERATIONS)
        seconds.append(timed(lambda agent=agent, batch=batch: agent.fit(batch))[1])
        yield f"{len(batch):,} transitions: {seconds[-1]:.2f} s, {len(agent.history)} iterations"
    yield f"ten times the transitions take {seconds[1] / seconds[0]:.1f} times as long"


def _save(folder):
    batch = precomputed(TRANSITIONS, FEATURES)
    for name in ARRAYS:
        np.save(Path(folder, name), getattr(batch, name))


def _load(folder):
    return [np.load(Path(folder, f"{name}.npy")) for name in ARRAYS]


def _ours(folder, double=False):
    """The least time of three fits, since the first also pays for touching new memory."""
    load_kernels()
    if double:
        projection._QUICK_FROM = np.inf
    arrays, agent = _load(folder), textbook_agent(FEATURES, L1PBR(PENALTY), ITERATIONS)
    seconds = timed(lambda: agent.fit(Transitions(*arrays)), repeats=3)[1]
    return seconds, peak_megabytes(), agent.history, agent.act_many(arrays[0])


def _padded(folder, iterations):
    """LSTDQ as it is usually written, with a row of 1,500 for every transition."""
    phi, actions, rewards, next_phi, ended = _load(folder)

    def pad(rows, chosen):
        padded = np.zeros((len(rows), 3, FEATURES))
        padded[np.arange(len(rows)), chosen] = rows
        return padded.reshape(len(rows), -1)

    def fit():
        here, weights = pad(phi, actions), np.zeros(3 * FEATURES)
        for _ in range(iterations):
            there = pad(next_phi, (next_phi @ weights.reshape(3, -1).T).argmax(axis=1))
            there[ended] = 0
            weights = np.linalg.solve(here.T @ (here - GAMMA * there), here.T @ rewards)

    return {"seconds": timed(fit)[1], "megabytes": peak_megabytes()}
