"""Measure what `fit` and `judge` make of logs whose truth is known. Times are CPU seconds.

Needs the `bench` extra. For the comparison, install d3rlpy in a virtual environment of its own.
"""

import os

# Before numpy is imported. The processes started from here inherit these.
os.environ.update({f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL")})

import copy
import pickle
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import click
import numpy as np
import pandas as pd
from logs.printing import show
from logs.problems import PROBLEMS

from sparse_lspi import LSPI, judge, read_table

RANDOMNESS = 0.0, 0.05, 0.3
FIRST_SEED = 200
TOLERANCE = 0.03
NEAR_ZERO = 0.1  # Of the way up from the worst constant action.
ROUNDING = 1e-3  # The truth's last rewards are cut off.


def run(problem, table, seed):
    """From a table to a verdict, and the true value of the fitted policy."""
    began = time.process_time()
    data = read_table(table)
    spaces = data.observation_space, data.action_space
    agent = LSPI.from_spaces(*spaces, gamma=problem.gamma, seed=seed).fit(data.transitions)
    verdict = judge(agent, data.transitions, *spaces)
    seconds = time.process_time() - began
    numbers, estimate = pd.Index(problem.actions), verdict.policy
    truth = problem.truth(lambda rows: numbers.get_indexer(agent.act_many(problem.columns(rows))))
    rewards, horizon = table["reward"], 1 / (1 - problem.gamma) if problem.gamma < 1 else 1
    ends = [r * h for r in (rewards.min(), rewards.max()) for h in (1, horizon)]
    slack = ROUNDING * abs(truth)
    return {
        "truth": truth,
        "error": abs(estimate.value - truth),
        "covered": estimate.low - slack <= truth <= estimate.high + slack,
        "half_width": (estimate.high - estimate.low) / 2 / abs(truth),
        "possible": min(ends) - slack <= estimate.low <= estimate.high <= max(ends) + slack,
        "clear": verdict.clear,
        "seconds": seconds,
    }


def safety(names, seeds):
    heading = "Logger", "Fitted", "Worst", "Safe", "Covered", "Half-width", "Error", "Clear gain"
    show("Problem", "Random", *heading, "Impossible", "Seconds", rule=True)
    for name in names:
        problem = PROBLEMS[name]
        worst = min(
            problem.truth(lambda rows, action=action: np.full(len(rows), action))
            for action in range(len(problem.actions))
        )
        for randomness in RANDOMNESS:
            logger = problem.truth(problem.behaviour(randomness, np.random.default_rng(0)))
            scale = logger - worst if abs(logger) < NEAR_ZERO * (logger - worst) else abs(logger)
            runs = pd.DataFrame(run(problem, problem.log(randomness, s), s) for s in seeds)
            safe = runs.truth >= logger - TOLERANCE * scale
            show(
                *(name, f"{randomness:.0%}", logger, runs.truth.mean(), runs.truth.min()),
                *(f"{flags.sum()}/{len(runs)}" for flags in (safe, runs.covered)),
                *(f"{runs.half_width.mean():.1%}", runs.error.mean()),
                *(f"{runs.clear.sum()}/{len(runs)}", (~runs.possible).sum(), runs.seconds.mean()),
            )


def beside_d3rlpy(names, python, randomness):
    heading = "Our policy", "CQL's", "Our error", "FQE's", "Our seconds", "d3rlpy's"
    show("Problem", "Random", *heading, rule=True)
    for name in names:
        problem = PROBLEMS[name]
        table = problem.log(randomness, FIRST_SEED)
        ours, theirs = run(problem, table, FIRST_SEED), d3rlpy(problem, table, python)
        pairs = (side[key] for key in ("truth", "error", "seconds") for side in (ours, theirs))
        show(name, f"{randomness:.0%}", *pairs)


def d3rlpy(problem, table, python):
    script = Path(__file__).parent / "logs" / "d3rlpy_peer.py"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([python, script], **pipes) as peer:

        def ask(message):
            pickle.dump(message, peer.stdin)
            peer.stdin.flush()
            return None if message is None else pickle.load(peer.stdout)

        labels = [problem.categories.get(name, ()) for name in problem.inputs]
        columns = [
            pd.Index(known).get_indexer(table[name]) if known else table[name]
            for name, known in zip(problem.inputs, labels, strict=True)
        ]
        log = {
            "states": np.column_stack(columns).tolist(),
            "levels": [len(known) for known in labels],
            "actions": pd.Index(problem.actions).get_indexer(table["action"]).tolist(),
            "rewards": table["reward"].tolist(),
            "terminated": table["terminated"].tolist(),
            "last": (table["episode"] != table["episode"].shift(-1)).tolist(),
        }
        estimate, seconds = ask(log | {"gamma": problem.gamma, "seed": FIRST_SEED})
        truth = problem.truth(lambda rows: np.array(ask(rows.tolist())))
        ask(None)
    return {"truth": truth, "error": abs(estimate - truth), "seconds": seconds}


def sizes():
    """The whole command, from a CSV file to its verdict and picture, in a process of its own."""
    show("Rows", "Seconds", "Peak MB", rule=True)
    problem = copy.copy(PROBLEMS["upkeep"])
    for rows in (20_000, 200_000, 1_000_000):
        problem.episodes = rows // problem.length
        with tempfile.TemporaryDirectory() as folder:
            problem.log(0.3, FIRST_SEED).to_csv(path := Path(folder) / "log.csv", index=False)
            command = [sys.executable, Path(__file__).with_name("train.py"), "--data", path]
            options = ["--gamma", "0.95", "--seed", str(FIRST_SEED), "--out", Path(folder) / "run"]
            child = subprocess.Popen([*command, *options], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
            if status:
                raise click.ClickException("the command failed")
        show(f"{rows:,}", usage.ru_utime + usage.ru_stime, round(usage.ru_maxrss * 1024 / 1e6))


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(["safety", "d3rlpy", "sizes"]))
@click.option("--problem", "names", multiple=True, type=click.Choice(list(PROBLEMS)))
@click.option("--seeds", default=10, help="Logs for each row.")
@click.option("--d3rlpy", "python", help="The Python of the environment that has d3rlpy.")
@click.option("--randomness", default=0.05, help="Of the logs that d3rlpy gets.")
def main(parts, names, seeds, python, randomness):
    if "d3rlpy" in parts and not python:
        raise click.UsageError("name d3rlpy's Python with --d3rlpy")
    warnings.filterwarnings("ignore", "the reward never varies")  # A pole that never falls.
    names, parts = names or list(PROBLEMS), parts or ("safety", "d3rlpy", "sizes")
    if "safety" in parts:
        safety(names, range(FIRST_SEED, FIRST_SEED + seeds))
    if "d3rlpy" in parts and python:
        beside_d3rlpy(names, python, randomness)
    if "sizes" in parts:
        sizes()


if __name__ == "__main__":
    main()
