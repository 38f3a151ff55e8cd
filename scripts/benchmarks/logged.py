"""Learning from tables of logged decisions, and explaining the agent."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from benchmarks.measuring import peak_megabytes, timed

from sparse_lspi import LSPI, estimate_value, export, read_table, simplify

SEED, GAMMA = 100, 0.95
SIZES = (2000, 4, 3), (200_000, 30, 8)
"""Rows, columns of numbers, and actions."""


def customers(rows, columns, actions, length=20):
    """A log in which the best offer depends on two of the numbers and on a region."""
    import pandas as pd

    rng, count, steps = np.random.default_rng(SEED), rows // length, []
    x, region = rng.normal(size=(count, columns)), rng.integers(12, size=count)
    for step in range(length):
        best = (actions * (x[:, 0] > 0) // 2 + (x[:, 1] > 0.5) + (region < 3)) % actions
        usual = (x[:, 0] > 0) * (actions // 2)
        action = np.where(rng.random(count) < 0.4, rng.integers(actions, size=count), usual)
        frame = pd.DataFrame(x.round(4)).add_prefix("x")
        reward = (action == best) + 0.3 * x[:, 2] + rng.normal(0, 0.5, count)
        steps.append(
            frame.assign(
                episode=np.arange(count),
                step=step,
                region=np.char.add("region ", region.astype(str)),
                action=np.char.add("offer ", action.astype(str)),
                reward=reward.round(4),
                terminated=step == length - 1,
            )
        )
        x = 0.9 * x + rng.normal(0, 0.4, x.shape)
        x[:, 2] += 0.2 * (action == best)
    return pd.concat(steps).sort_values(["episode", "step"], ignore_index=True)


def tables(options):
    """Each Python call on a small table and a large one."""
    warnings.simplefilter("ignore")
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            yield "{:,} rows, {} numbers and a label, {} actions".format(*size)
            for name, work in _calls(customers(*size), Path(folder)):
                yield f"  {name}: {timed(work)[1]:.2f} s"
        yield f"  {peak_megabytes():.0f} MB"


def _calls(frame, folder):
    frame.to_csv(folder / "log.csv", index=False)
    frame.to_parquet(folder / "log.parquet")
    for source in (folder / "log.csv", folder / "log.parquet", frame):
        yield f"read_table, {getattr(source, 'suffix', 'a frame')}", partial(read_table, source)
    data = read_table(frame)
    log = data.transitions, data.observation_space, data.action_space
    agent = LSPI.from_spaces(*log[1:], gamma=GAMMA, seed=SEED)
    yield "fit", partial(agent.fit, data.transitions)
    yield "estimate_value, the agent", partial(estimate_value, agent, *log, gamma=GAMMA)
    yield "estimate_value, a function", partial(estimate_value, _rule, *log, gamma=GAMMA)
    yield "act_many, every row", partial(agent.act_many, frame)
    yield "input_importance", agent.input_importance
    yield "simplify", partial(simplify, agent, data=data.transitions, seed=SEED)
    yield "export", partial(export, agent, folder / "policy.py")
    yield "save", partial(agent.save, folder / "agent.npz")
    yield "load", partial(LSPI.load, folder / "agent.npz")


def _rule(row):
    return "offer 1" if row["x0"] > 0 else "offer 0"
