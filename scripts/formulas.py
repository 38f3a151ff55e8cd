"""The figures of docs/explaining.md: short formulas, and importance among noise inputs.

    python scripts/formulas.py [TASK ...] [--seeds 10] [--agents FOLDER]

A task is an environment's id, `upkeep` or `noise`. Agents are kept in FOLDER and trained once.
"""

import argparse
import time
from pathlib import Path

import gymnasium
import pandas as pd
from logs.problems import Upkeep

from sparse_lspi import LSPI, evaluate, read_table, simplify
from sparse_lspi.envs import GaussianNoise

FIRST_SEED = 100
GOALS = {
    "CartPole-v1": (15_000, 475, 4),
    "Acrobot-v1": (15_000, -100, 4),
    "MountainCar-v0": (30_000, -110, 8),
    "LunarLander-v3": (60_000, 200, 30),
}
"""The agent's training steps, Gymnasium's reward threshold, and a number of terms."""


def trained(env, steps: int, path: Path, seed: int) -> LSPI:
    if not path.exists():
        LSPI(env, seed=seed).learn(steps).save(path)
    return LSPI.load(path)


def timed(agent, **settings):
    began = time.process_time()
    return simplify(agent, **settings), time.process_time() - began


def played(env: str, seed: int, folder: Path) -> bool:
    steps, threshold, most_terms = GOALS[env]
    found, seconds = timed(trained(env, steps, folder / f"{env}-{seed}.npz", seed), seed=seed)
    score = evaluate(found.agent, env, episodes=100, seed=seed + 1000).mean
    print(
        f"{env} {seed}: {found.terms} terms, return {score:.1f} (agent {found.original.value:.1f}),"
        f" {found.steps:,} steps, {seconds:.1f} s, as good: {found.as_good}"
    )
    return score >= threshold and found.terms <= most_terms and seconds < 60


def logged(name: str, seed: int, folder: Path) -> bool:
    """Logs with none, 5% and 30% of random actions take turns."""
    problem, randomness = Upkeep(), (0.0, 0.05, 0.3)[seed % 3]
    data, numbers = read_table(problem.log(randomness, seed)), pd.Index(problem.actions)
    agent = LSPI.from_spaces(
        data.observation_space, data.action_space, gamma=problem.gamma, seed=seed
    )
    found, seconds = timed(agent.fit(data.transitions), seed=seed)
    own, original = (
        problem.truth(lambda rows, p=policy: numbers.get_indexer(p.act_many(problem.columns(rows))))
        for policy in (found.agent, agent)
    )
    print(
        f"{name} {seed}, {randomness:.0%} random: {found.terms} terms, true value {own:.2f} "
        f"(agent {original:.2f}), {seconds:.1f} s, as good: {found.as_good}; {found.formula}"
    )
    return own >= 0.97 * original and found.terms <= 5


def noisy(env: str, seed: int, folder: Path) -> bool:
    wrapped = GaussianNoise(gymnasium.make(env), 20)
    agent = trained(wrapped, GOALS[env][0], folder / f"{env}-noise-{seed}.npz", seed)
    shares = agent.input_importance()
    real = sum(share for name, share in shares.items() if not name.startswith("noise"))
    print(f"{env} with 20 noise inputs {seed}: the real ones hold {real:.1%}")
    return real >= 0.95


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=[*GOALS, "upkeep", "noise"])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--agents", type=Path, default=Path("runs/formulas"))
    given = parser.parse_args()
    given.agents.mkdir(parents=True, exist_ok=True)
    for task in given.tasks:
        check = {"noise": noisy, "upkeep": logged}.get(task, played)
        for name in ["CartPole-v1", "Acrobot-v1"] if task == "noise" else [task]:
            met = [check(name, given.first_seed + i, given.agents) for i in range(given.seeds)]
            print(f"{name}: {sum(met)} of {len(met)} seeds\n", flush=True)


if __name__ == "__main__":
    main()
