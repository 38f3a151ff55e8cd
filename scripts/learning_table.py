"""Measures the default agent on fresh seeds: the tables of docs/learning.md.

python scripts/learning_table.py tasks [NAME ...]    returns and training times on the classics
python scripts/learning_table.py others [NAME ...]   the same on other people's environments
python scripts/learning_table.py disguised [NAME ...]   with noise, hidden speeds or delays
python scripts/learning_table.py batches             the noisy chain and the ten-feature pendulum
python scripts/learning_table.py race [NAME ...]     time to the threshold, beside DQN and SAC

`--variants no-gap,network` changes one thing about the agent at a time. `others` needs the extra
`environments`, and `race` stable-baselines3 too. Runs share the cores, one thread each.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from learning.batches import batches
from learning.race import race
from learning.tasks import CLASSICS, DISGUISED, OTHERS, TASKS, Outcome
from learning.variants import VARIANTS, train_variant
from threadpoolctl import threadpool_limits

FIRST_SEED = 100  # No default was tuned on these seeds.


def _span(counts):
    return f"{counts.min():.0f} to {counts.max():.0f}"


def tasks(usual, pool, seeds, options):
    started = {
        (name, variant): [
            pool.submit(train_variant, variant, name, seed, options.steps, options.keep)
            for seed in seeds
        ]
        for name in options.names or usual
        for variant in options.variants.split(",")
    }
    print(
        "| Task | Variant | Steps | Reached | Median | CPU s | MB | Inputs | Of the past | Each |"
    )
    for (name, variant), futures in started.items():
        task, runs = TASKS[name], np.array([future.result() for future in futures])
        middle, scores = Outcome(*np.median(runs, axis=0)), runs[:, 0]
        print(
            f"| {name} | {variant} | {options.steps or task.steps:,} "
            f"| {(scores >= task.threshold).sum()} of {len(seeds)} | {middle.score:.4g} "
            f"| {middle.seconds:.1f} | {runs[:, 2].max():.0f} "
            f"| {_span(runs[:, 3])} "
            f"| {_span(runs[:, 4])} | {', '.join(f'{s:.4g}' for s in scores)} |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    studies = {
        "tasks": (partial(tasks, CLASSICS), 10),
        "others": (partial(tasks, OTHERS), 5),
        "disguised": (partial(tasks, DISGUISED), 5),
        "batches": (batches, 20),
        "race": (race, 3),
    }
    parser.add_argument("study", choices=studies)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(TASKS))
    parser.add_argument("--variants", default="default", help=", ".join(VARIANTS))
    parser.add_argument("--steps", type=int, help="In place of each task's own budget.")
    parser.add_argument("--keep", metavar="FOLDER", help="Save each agent there.")
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    study, seeds = studies[options.study]
    with ProcessPoolExecutor(options.workers, initializer=threadpool_limits, initargs=(1,)) as pool:
        study(
            pool, range(options.first_seed, options.first_seed + (options.seeds or seeds)), options
        )


if __name__ == "__main__":
    main()
