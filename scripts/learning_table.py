"""Measures the default agent on fresh seeds: the tables of docs/learning.md.

python scripts/learning_table.py tasks [NAME ...]   returns and training times
python scripts/learning_table.py batches            the noisy chain and the ten-feature pendulum
python scripts/learning_table.py race               time to the threshold, beside a tuned DQN

`race` needs stable-baselines3. Runs share the cores, one thread each.
"""

import argparse
import math
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from sparse_lspi import LSPI, Iteration, collect, evaluate
from sparse_lspi.data.environments import make_env
from sparse_lspi.envs.model import Model
from sparse_lspi.evaluators import LSTD
from sparse_lspi.features import Identity

EXAMPLES = Path(__file__).parents[1] / "envs"
FIRST_SEED = 100  # No default was tuned on these seeds.
EVALUATION_SEEDS = 10_000


class Task(NamedTuple):
    """With no `episodes` the score is the exact share of the optimal discounted value."""

    env: str
    steps: int
    threshold: float
    episodes: int | None = 100
    noise: int = 0

    def make(self):
        return make_env(self.env, **({"noise_dimensions": self.noise} if self.noise else {}))

    def score(self, policy, seed):
        if self.episodes is None:
            return Model(self.make()).optimality(policy, 0.99)
        return evaluate(policy, self.make(), self.episodes, EVALUATION_SEEDS + seed).mean


TASKS = {
    "cartpole": Task("CartPole-v1", 15_000, 475),
    "acrobot": Task("Acrobot-v1", 15_000, -100),
    "mountain-car": Task("MountainCar-v0", 30_000, -110),
    "pendulum": Task("Pendulum-v1", 20_000, -200),
    "frozen-lake": Task("FrozenLake-v1", 50_000, 0.70, 2000),
    "taxi": Task("Taxi-v4", 50_000, 7.5, 2000),
    "blackjack": Task("Blackjack-v1", 200_000, -0.06, 50_000),
    "inventory": Task(f"{EXAMPLES}/inventory.py:Inventory", 50_000, 0.98, None),
    "queue": Task(f"{EXAMPLES}/admission.py:QueueAdmission", 50_000, 0.98, None),
    "noisy-cartpole": Task("CartPole-v1", 30_000, 475, noise=50),
    "continuous-car": Task("MountainCarContinuous-v0", 30_000, 90, 20),
    "slippery-cliff": Task("CliffWalkingSlippery-v1", 30_000, 0.98, None),
    "frozen-lake-8x8": Task("FrozenLake8x8-v1", 100_000, 0.98, None),
    "noisy-acrobot": Task("Acrobot-v1", 15_000, -100, noise=20),
}

# From the Stable-Baselines3 zoo: the budget, then the values of DQN_KEYS.
DQN_KEYS = (
    *("learning_rate", "gamma", "batch_size", "buffer_size", "learning_starts"),
    *("target_update_interval", "train_freq", "gradient_steps"),
    *("exploration_fraction", "exploration_final_eps"),
)
DQN_SETTINGS = {
    "cartpole": (50_000, 2.3e-3, 0.99, 64, 100_000, 1000, 10, 256, 128, 0.16, 0.04),
    "acrobot": (100_000, 6.3e-4, 0.99, 128, 50_000, 0, 250, 4, -1, 0.12, 0.1),
    "mountain-car": (120_000, 4e-3, 0.98, 128, 10_000, 1000, 600, 16, 8, 0.2, 0.07),
}
DQN_STEPS_BETWEEN_TESTS = 2000


def train(name, seed):
    task = TASKS[name]
    agent, started, cpu = LSPI(task.make(), seed=seed), time.perf_counter(), time.process_time()
    agent.learn(task.steps)
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    features = agent.selected_features()
    noise = sum(f.importance for f in features if "noise" in f.name)
    share = noise / (sum(f.importance for f in features) or 1.0)
    return task.score(agent, seed), seconds, cpu, len(features), share


def tasks(pool, seeds, names):
    print("| Task | Steps | Threshold | Reached | Median | Worst | Wall s | CPU s | Kept | Noise |")
    for name in names or TASKS:
        task, runs = TASKS[name], np.array(list(pool.map(train, [name] * len(seeds), seeds)))
        score, seconds, cpu, kept, noise = np.median(runs, axis=0)
        print(
            f"| {name} | {task.steps:,} | {task.threshold} "
            f"| {(runs[:, 0] >= task.threshold).sum()} of {len(seeds)} | {score:.4g} "
            f"| {runs[:, 0].min():.4g} | {seconds:.1f} | {cpu:.1f} | {kept:.0f} | {noise:.2%} |",
            flush=True,
        )


def chain(evaluator, seed):
    env = make_env("sparse_lspi/ChainWalk20-v0", rbfs=5, noise_dimensions=1000)
    agent = LSPI(env, Identity(), evaluator, 0.9, seed=seed).fit(collect(env, 1000, seed=seed))
    noise = sum("noise" in feature.name for feature in agent.selected_features())
    return Model(env).optimality(agent, 0.9), noise


def pendulum(settings, seed):
    env = make_env("sparse_lspi/InvertedPendulum-v0", features=True)
    batch = collect(env, 12_000, seed=seed)
    batch = batch[: np.flatnonzero(batch.terminated | batch.truncated)[999] + 1]
    agent = LSPI(env, Identity(), gamma=0.95, seed=seed, **settings).fit(batch)
    return evaluate(agent, env, 5, EVALUATION_SEEDS + seed).steps / 5


def batches(pool, seeds, _):
    print("| Noisy chain | At least 95% | Median share | Noise weights kept |")
    for evaluator in ("l1-pbr", "lars-td", LSTD(ridge=0.1)):
        runs = np.array(list(pool.map(chain, [evaluator] * len(seeds), seeds)))
        share, noise = np.median(runs, axis=0)
        reached = f"{(runs[:, 0] >= 0.95).sum()} of {len(seeds)}"
        print(f"| {evaluator} | {reached} | {share:.3f} | {noise:.0f} |", flush=True)
    print("| Pendulum | Mean steps | Worst seed |")
    for settings in ({"evaluator": "lstd", "iteration": Iteration.textbook()}, {}):
        runs = list(pool.map(pendulum, [settings] * len(seeds), seeds))
        print(f"| {settings.get('evaluator', 'l1-pbr')} | {np.mean(runs):.0f} | {min(runs):.0f} |")


class Stopwatch:
    """Training time until a policy first passes the threshold. Testing it is not timed."""

    def __init__(self, task, seed):
        self.task, self.seed, self.result = task, seed, (math.inf, math.inf, math.inf)
        self.started = self.clocks()

    @staticmethod
    def clocks():
        return np.array([time.perf_counter(), time.process_time()])

    def passes(self, policy, steps):
        paused, task = self.clocks(), self.task
        # Few episodes first, which rule most policies out cheaply.
        hopeful = task._replace(episodes=3).score(policy, 0) > task.threshold - 30
        if hopeful and task.score(policy, self.seed) >= task.threshold:
            self.result = (*(paused - self.started), steps)
            return True
        self.started += self.clocks() - paused
        return False


def race_lspi(name, seed):
    task = TASKS[name]
    agent, watch = LSPI(task.env, seed=seed), Stopwatch(task, seed)
    agent.learn(DQN_SETTINGS[name][0], lambda a, r: not (a.fitted and watch.passes(a, r.steps)))
    return watch.result


def race_dqn(name, seed):
    import torch
    from stable_baselines3 import DQN

    torch.set_num_threads(1)
    task, (budget, *values) = TASKS[name], DQN_SETTINGS[name]
    settings = dict(zip(DQN_KEYS, values, strict=True))
    model = DQN(
        "MlpPolicy", task.env, policy_kwargs={"net_arch": [256, 256]}, seed=seed, **settings
    )
    watch = Stopwatch(task, seed)

    def greedy(observation):
        return int(model.predict(observation, deterministic=True)[0])

    def goes_on(*_):
        steps = model.num_timesteps
        return bool(steps % DQN_STEPS_BETWEEN_TESTS) or not watch.passes(greedy, steps)

    model.learn(budget, goes_on)
    return watch.result


def race(pool, seeds, names):
    print("| Task | Learner | Reached | Wall s | CPU s | Steps |")
    for name in names or DQN_SETTINGS:
        started = {
            label: [pool.submit(learner, name, seed) for seed in seeds]
            for label, learner in (("LSPI", race_lspi), ("DQN", race_dqn))
        }
        for label, futures in started.items():
            runs = [future.result() for future in futures]
            seconds, cpu, steps = map(statistics.median, zip(*runs, strict=True))
            reached = f"{sum(run[0] < math.inf for run in runs)} of {len(seeds)}"
            print(
                f"| {name} | {label} | {reached} | {seconds:.1f} | {cpu:.1f} | {steps:,.0f} |",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    studies = {"tasks": (tasks, 10), "batches": (batches, 20), "race": (race, 3)}
    parser.add_argument("study", choices=studies)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(TASKS))
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    study, seeds = studies[options.study]
    with ProcessPoolExecutor(options.workers, initializer=threadpool_limits, initargs=(1,)) as pool:
        study(pool, range(FIRST_SEED, FIRST_SEED + (options.seeds or seeds)), options.names)


if __name__ == "__main__":
    main()
