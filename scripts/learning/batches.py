"""Fixed batches: the noisy chain and the ten-feature pendulum."""

import numpy as np
from learning.tasks import EVALUATION_SEEDS

from sparse_lspi import LSPI, Iteration, collect, evaluate
from sparse_lspi.data.environments import make_env
from sparse_lspi.envs.model import Model
from sparse_lspi.evaluators import LSTD
from sparse_lspi.features import Identity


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


def batches(pool, seeds, options):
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
