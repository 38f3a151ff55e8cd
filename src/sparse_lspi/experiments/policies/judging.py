"""A policy named on the command line, judged on a log."""

from typing import Any

from sparse_lspi.agent.lspi import GAMMA, LSPI
from sparse_lspi.evaluators.base import Evaluator
from sparse_lspi.experiments.policies.playing import (
    RANDOM,
    load_policy,
    log_for,
    policy_on,
)
from sparse_lspi.experiments.recipes.recipe import read_data
from sparse_lspi.experiments.recipes.settings import Settings
from sparse_lspi.experiments.recipes.validation import convert
from sparse_lspi.offline.verdict import Verdict, judge


def judge_on_log(
    name: str,
    source: str,
    columns: Settings,
    features: Any,
    evaluator: Any,
    gamma: float | None,
    seed: int,
    baseline: str | None = None,
) -> tuple[Verdict, float, tuple[str, ...]]:
    """The verdict on the policy of this name, its discount, and how a table's columns were taken.

    An agent's own discount, inputs and labels apply, and the columns that its run named. The
    `baseline` is named as a policy is.
    """
    policy = RANDOM if name == RANDOM else load_policy(name, features)
    agent = policy if isinstance(policy, LSPI) else None
    data = (agent and log_for(agent, name, source, columns)) or read_data(source, columns)
    if gamma is None:
        gamma = agent.problem.gamma if agent else GAMMA
    log = data.transitions, data.observation_space, data.action_space
    evaluator = convert(Evaluator | None, evaluator, "evaluator")
    rival = None if baseline is None else policy_on(baseline, data, seed, features)
    settings = {"gamma": gamma, "evaluator": evaluator, "seed": seed}
    verdict = judge(policy_on(policy, data, seed), *log, baseline=rival, **settings)
    return verdict, gamma, data.notes
