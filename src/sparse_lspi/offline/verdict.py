"""Whether a policy is better than the one that wrote a log."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import Actions
from sparse_lspi.data.play.policies import PolicyLike, as_policy
from sparse_lspi.data.spaces import Space
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.automatic import Automatic
from sparse_lspi.methods.problem import Problem
from sparse_lspi.offline.decisions import Decisions, ask
from sparse_lspi.offline.estimator import read_value
from sparse_lspi.offline.interval import Interval, Reading
from sparse_lspi.offline.log import Log
from sparse_lspi.offline.value import (
    WELL_SUPPORTED,
    ValueEstimate,
    agent_behind,
    estimate_on,
    prepare,
)
from sparse_lspi.solvers.threads import one_thread

_SAME_AMOUNT = 0.05
"""`Box` actions differ if they are further apart than this share of their range."""


@dataclass(frozen=True, eq=False)
class Verdict:
    """What a log says for and against a policy.

    Attributes:
        logger: The value of the policy that wrote the log.
        policy: The value of the policy that is judged.
        gain: Their difference. Both come from the same episodes, so some of their errors cancel.
        differs: The share of the logged decisions that the policy would make otherwise.
        changes: Counts of those decisions, by the logged action's number and then the policy's.
            None if the actions are amounts, or too many to list.
    """

    logger: Interval
    policy: ValueEstimate
    gain: Interval
    differs: float
    changes: Array | None

    @property
    def clear(self) -> bool:
        """Whether the whole interval of the gain lies above zero."""
        return self.gain.low > 0

    def __str__(self) -> str:
        if self.clear:
            finding = "The gain is clear"
        elif self.gain.high < 0:
            finding = "The policy is clearly worse"
        else:
            finding = "The log shows no clear gain"
        lines = [
            f"The logger's value is {self.logger}.",
            f"The policy's value is {self.policy}.",
            f"It differs from the log in {self.differs:.1%} of the decisions.",
            f"{finding}: {self.gain}. The brackets hold 95% intervals.",
        ]
        if self.policy.supported < WELL_SUPPORTED:
            share = f"{self.policy.supported:.0%}"
            lines.insert(2, f"The log has data for only {share} of the policy's decisions.")
        return "\n".join(lines)


def judge(
    policy: PolicyLike,
    batch: Transitions,
    observation_space: Space,
    action_space: Space,
    **settings: Any,
) -> Verdict:
    """Compare a policy with the logger of a batch.

    `policy`, `batch`, `observation_space`, `action_space` and the `settings` are as for
    `estimate_value`, but an agent's `gamma` is its own by default.

    >>> log = Transitions([0] * 100, [0, 1] * 50, [1.0, 3.0] * 50, None, [True] * 100)
    >>> verdict = judge(lambda state: 1, log, Discrete(1), Discrete(2))
    >>> round(verdict.gain.value, 6), verdict.differs, verdict.clear
    (1.0, 0.5, True)
    """
    if agent := agent_behind(policy):
        settings.setdefault("gamma", agent.problem.gamma)
    problem, log = prepare(batch, observation_space, action_space, **settings)
    estimate, reading = estimate_on(policy, problem, log, batch)
    logger, span = _read_logger(problem, log), log.most - log.least
    gain = replace(reading, value=estimate.value).minus(logger).interval(-span, span)
    decisions = ask(
        agent or as_policy(policy), problem, log.batch.observations, log.batch.action_masks
    )
    differences = _differences(problem, log.batch.actions, decisions)
    return Verdict(logger.interval(log.least, log.most), estimate, gain, *differences)


def _read_logger(problem: Problem, log: Log) -> Reading:
    """With its actions folded into the dynamics, the log is that of a policy with one action."""
    space = problem.observation_space
    if rows := problem.coordinates.action_rows:  # Their mean says enough about the state.
        space = Box(-np.inf, np.inf, (problem.coordinates.size,))
        log = replace(log, batch=_averaged(log.batch, rows), starts=_averaged(log.starts, rows))
    passive = replace(
        problem, observation_space=space, action_space=Discrete(1), features=Automatic()
    )
    masks = {"action_masks": None, "next_action_masks": None}
    ended = ~np.isin(np.arange(len(log.batch)), log.going_on)
    batch = log.batch.with_arrays(actions=np.zeros(len(ended), int), terminated=ended, **masks)
    decisions = Decisions.certain(np.zeros(len(log.states), int))
    with one_thread():
        return read_value(passive, replace(log, batch=batch), decisions, decisions.actions > 0)[0]


def _averaged(batch: Transitions, rows: int) -> Transitions:
    here, there = (
        x.reshape(len(batch), rows, -1).mean(axis=1)
        for x in (batch.observations, batch.next_observations)
    )
    return batch.with_arrays(observations=here, next_observations=there)


def _differences(
    problem: Problem, logged: Array, decisions: Decisions
) -> tuple[float, Array | None]:
    pair = logged[decisions.states], decisions.actions
    actions, space, changes = problem.actions, problem.action_space, None
    if isinstance(actions, Actions) and not isinstance(space, Box):
        changes = np.zeros((actions.size, actions.size))
        np.add.at(changes, tuple(map(actions.indices, pair)), decisions.chances)
        return float(1 - changes.trace() / changes.sum()), changes
    theirs, own = (rows.reshape(len(rows), -1).astype(float) for rows in pair)
    allowed = _SAME_AMOUNT * np.ravel(space.high - space.low) if isinstance(space, Box) else 0
    return float(
        decisions.chances @ (np.abs(theirs - own) > allowed).any(axis=1) / len(logged)
    ), None
