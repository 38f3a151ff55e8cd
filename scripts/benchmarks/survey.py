"""Every evaluator, basis, reader and command, on a small input and a large one."""

import os
import tempfile
import warnings
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
from benchmarks.jobs import agent_for, load_kernels, swinging
from benchmarks.latency import COMMAND, command_seconds
from benchmarks.logged import SIZES, customers
from benchmarks.measuring import capped, timed

from sparse_lspi import LSPI, collect, features
from sparse_lspi.data.datasets import Dataset, read_dataset, write_dataset
from sparse_lspi.evaluators import EVALUATORS

ITERATIONS, LIMIT = 5, 20
BASES = (
    (features.RBF(100), features.RBF(1000)),
    (features.RBFGrid(2), features.RBFGrid(3)),
    (features.Fourier(1), features.Fourier(2)),
    (features.RandomFeatures(100), features.RandomFeatures(1000)),
    (features.Polynomial(3), features.Polynomial(6)),
)


def learning(options):
    """`learn` with default settings, beside random play for as many steps."""
    load_kernels()
    for env_id, steps in (("CartPole-v1", 15_000), ("Acrobot-v1", 30_000), ("Taxi-v4", 30_000)):
        agent, seconds = timed(partial(LSPI(env_id, seed=0).learn, steps))
        playing = timed(partial(collect, env_id, steps, seed=0))[1]
        yield (
            f"{env_id}, {steps:,} steps, p = {agent.weights.size:,}: {seconds:.2f} s with "
            f"{len(agent.history)} solves; random play {playing:.2f} s"
        )


def evaluators(options):
    """Five iterations of each evaluator, choosing its own penalty."""
    small, large = swinging(3000), swinging(30_000)
    jobs = (
        ("Acrobot-v1", features.RBF(50), small),
        ("Acrobot-v1", features.RBF(400), large),
        ("Taxi-v4", features.Tabular(), collect("Taxi-v4", 30_000, seed=0)),
    )
    yield "3,000 transitions, p = 153; 30,000, p = 1,203; 30,000, a table of 3,000"
    for name in EVALUATORS:
        # Imports and compiled code are loaded here, before the forks.
        agent_for("Acrobot-v1", features.RBF(5), name, 2).fit(small[:300])
        cells = (_fit(agent_for(env, basis, name, ITERATIONS), batch) for env, basis, batch in jobs)
        yield f"{name}: {'; '.join(cells)}"


def bases(options):
    """Five iterations on each basis with 3,000 and 30,000 transitions, and one `act`."""
    batches = swinging(3000), swinging(30_000)
    for pair in BASES:
        agent_for("Acrobot-v1", pair[0], iterations=2).fit(batches[0][:300])
        for basis, batch in zip(pair, batches, strict=True):
            agent = agent_for("Acrobot-v1", basis, iterations=ITERATIONS)
            seconds = timed(partial(agent.fit, batch))[1]
            rows = batch.observations[:1000]
            act = timed(lambda agent=agent, rows=rows: list(map(agent.act, rows)), repeats=3)[1]
            yield (
                f"{type(basis).__name__}, n = {len(batch):,}, p = {agent.weights.size:,}: "
                f"{seconds:.2f} s, act {act * 1e3:.0f} µs"
            )


def readers(options):
    """Writing and reading our own files, and reading Minari's, in episodes of 500 steps."""
    env, episode = gymnasium.make("Acrobot-v1"), collect("Acrobot-v1", 500, seed=0)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MINARI_DATASETS_PATH"] = folder
        for count in (10, 2000):
            batch, path = episode[np.tile(np.arange(500), count)], Path(folder, "data.npz")
            dataset = Dataset(batch, env.observation_space, env.action_space)
            writing = timed(partial(write_dataset, path, dataset))[1]
            name = _write_minari(env, episode, count)
            ours, minari = (timed(partial(read_dataset, source))[1] for source in (path, name))
            yield (
                f"{len(batch):,} transitions: write {writing:.3f} s, read {ours:.3f} s, "
                f"read Minari {minari:.3f} s"
            )


def commands(options):
    """Whole commands, start-up included."""
    with tempfile.TemporaryDirectory() as folder:
        customers(*SIZES[0]).to_csv(Path(folder, "log.csv"), index=False)
        for line in (
            "train CartPole-v1 --steps 1000 --seed 0 --out small",
            "train CartPole-v1 --steps 15000 --seed 0 --out run",
            "evaluate run --episodes 1",
            "evaluate run --episodes 100",
            "inspect run",
            "inspect run --plot path.png",
            "inspect run --policy policy.png",
            "export run",
            "simplify run --out short",
            "watch run --gif play.gif --steps 100",
            "collect CartPole-v1 --steps 1000 --seed 0 --out small.npz",
            "collect CartPole-v1 --steps 200000 --seed 0 --out data.npz",
            "train --data data.npz --seed 0 --out offline",
            "train --data log.csv --gamma 0.95 --seed 0 --out logged",
            "evaluate logged --data log.csv",
            "compare CartPole-v1 --seeds 2 --steps 2000 --episodes 10 --workers 1 --out study "
            "--baselines random",
        ):
            yield f"{line}: {command_seconds([COMMAND, *line.split()], folder=folder):.2f} s"


def _fit(agent, batch):
    outcome = capped(LIMIT, _history, agent, batch)
    if outcome is None:
        return f"over {LIMIT} s"
    history, seconds = outcome
    failed = sum(not record.converged for record in history)
    return f"{seconds:.2f} s" + (f" ({failed} of {len(history)} not converged)" if failed else "")


def _history(agent, batch):
    with warnings.catch_warnings(action="ignore"):
        return timed(lambda: agent.fit(batch).history)


def _write_minari(env, episode, count):
    import minari
    from minari.data_collector import EpisodeBuffer

    buffer = EpisodeBuffer(
        observations=np.vstack([episode.observations, episode.next_observations[-1:]]),
        actions=episode.actions,
        rewards=episode.rewards,
        terminations=episode.terminated,
        truncations=episode.truncated,
    )
    with warnings.catch_warnings(action="ignore"):  # It asks for authors and a description.
        return minari.create_dataset_from_buffers(f"n{count}-v0", [buffer] * count, env).id
