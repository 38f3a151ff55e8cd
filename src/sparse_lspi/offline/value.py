"""Off-policy evaluation: a given policy's value, from data that another policy collected."""

import copy
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sparse_lspi.agent.lspi import LSPI
from sparse_lspi.arrays import Array
from sparse_lspi.data.play.policies import Policy, PolicyLike, as_policy
from sparse_lspi.data.spaces import Space
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.evaluators.base import Evaluator
from sparse_lspi.evaluators.catalogue import as_evaluator
from sparse_lspi.iteration.loop import Solve
from sparse_lspi.iteration.policy import QFunction
from sparse_lspi.methods.problem import Problem
from sparse_lspi.offline.critic import Critic
from sparse_lspi.offline.decisions import ask
from sparse_lspi.offline.estimator import read_value
from sparse_lspi.offline.interval import Interval, Reading
from sparse_lspi.offline.log import Log
from sparse_lspi.offline.reach import reach_of, unsupported
from sparse_lspi.offline.support import AnySupport
from sparse_lspi.solvers.threads import one_thread
from sparse_lspi.storage.trees import Missing

WELL_SUPPORTED = 0.9
_TWIN_ROWS = 24_000


@dataclass(frozen=True)
class ValueEstimate(Interval):
    """A policy's mean discounted return from the log's start states.

    Attributes:
        value: The estimate.
        low: The lower end of its 95% interval.
        high: The upper end.
        supported: The share of the policy's decisions that the log has data for.
        starts: How many start states the mean is over.
    """

    supported: float
    starts: int
    _critic: Critic = field(repr=False, compare=False)

    @property
    def q(self) -> QFunction:
        """The regression behind `q_values`."""
        return self._critic.q

    @property
    def solve(self) -> Solve:
        """The evaluator's record of that regression."""
        return self._critic.solve

    def q_values(self, observation: Any) -> Array:
        """The estimated return of each action, with the policy followed afterwards."""
        return self._critic.q_values(observation)


def estimate_value(
    policy: PolicyLike,
    batch: Transitions,
    observation_space: Space,
    action_space: Space,
    *,
    evaluator: Evaluator | str | None = None,
    starts: Any = None,
    **settings: Any,
) -> ValueEstimate:
    """Estimate what a policy would earn, from a log of another's decisions.

    An agent that was fitted on this log has learned the log's luck too. How much that flatters it
    is measured by fitting it again on each half of the log, and is taken off.

    Args:
        policy: An agent, or a function of the observation that returns an action or each action's
            probability. It is asked once in each state, so a random one is fine.
        batch: The log.
        observation_space: The space of its observations.
        action_space: The space of its actions.
        evaluator: Fits the regression that bridges the gaps between logged states.
        starts: The rows whose observations are start states, by number or as booleans. By default,
            those that begin an episode.
        settings: `gamma`, `features` and the other settings of `LSPI.from_spaces`.

    >>> from gymnasium.spaces import Discrete
    >>> log = Transitions([0] * 100, [0, 1] * 50, [1.0, 3.0] * 50, None, [True] * 100)
    >>> print(estimate_value(lambda state: [0.25, 0.75], log, Discrete(1), Discrete(2)))
    2.5 (2.5 to 2.5)
    """
    spaces = observation_space, action_space
    problem, log = prepare(batch, *spaces, evaluator=evaluator, starts=starts, **settings)
    estimate, _ = estimate_on(policy, problem, log, batch)
    if estimate.supported < WELL_SUPPORTED:
        warnings.warn(
            f"for {1 - estimate.supported:.0%} of the policy's decisions the log has no data, so "
            f"its value may be anywhere from {estimate.low:.4g} to {estimate.high:.4g}; log more, "
            f"or with more randomness",
            stacklevel=2,
        )
    return estimate


def prepare(
    batch: Transitions, *spaces: Any, starts: Any = None, **settings: Any
) -> tuple[Problem, Log]:
    """The settings and the log, from `estimate_value`'s arguments."""
    settings["seed"] = settings.get("seed") or 0
    problem = LSPI.from_spaces(*spaces, **settings).problem
    return problem, Log.of(problem, problem.read(batch), starts)


def estimate_on(
    policy: PolicyLike,
    problem: Problem,
    log: Log,
    whole: Transitions,
    reach: Callable[[Problem, Transitions], AnySupport | None] = reach_of,
) -> tuple[ValueEstimate, Reading]:
    """The estimate on `log`, which may be a sample of the `whole` batch, and its errors."""
    agent = agent_behind(policy)
    q = None if agent is None else agent.iterate.q
    trained = bool(q and q.trained_on and q.trained_on.recognises(whole))
    with one_thread():
        # An agent that keeps to this log's support needs no second check.
        support = None if q and trained and q.support else reach(problem, log.batch)
        reading, critic = _read(agent or as_policy(policy), problem, log, support)
        if agent and trained and log.part_count > 1:
            reading = _less_optimism(reading, agent, problem, log, len(whole))
    interval = reading.interval(log.least, log.most)
    ends = interval.value, interval.low, interval.high
    return ValueEstimate(*ends, reading.supported, len(log.starts), critic), reading


def agent_behind(policy: PolicyLike) -> LSPI | None:
    """The agent, if the policy is one or its `act`."""
    owner = policy.__self__ if getattr(policy, "__func__", None) is LSPI.act else policy  # type: ignore[union-attr]
    return owner if isinstance(owner, LSPI) else None


def _fitted_again(agent: LSPI, batch: Transitions) -> LSPI:
    twin = copy.copy(agent)
    if isinstance(agent.problem.evaluator, Missing):
        twin.problem = replace(agent.problem, evaluator=as_evaluator(None))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The first fit has given them.
        return twin.fit(batch)


def _less_optimism(own: Reading, agent: LSPI, problem: Problem, log: Log, rows: int) -> Reading:
    """Take off how much better a twin of the agent looks on its own half than on the other.

    The agent itself may be flattered less than its twins, so the interval still reaches as high.
    It reaches lower too if the other half has little to say about a twin.
    """
    sample = log.sample(_TWIN_ROWS)
    share = np.sqrt(len(sample.batch) / rows)  # Optimism falls at least as fast as this.
    halves = [sample.only(np.arange(sample.part_count) % 2 == side) for side in (0, 1)]
    twins = [_fitted_again(agent, half.batch) for half in halves]
    seen, unseen = (
        Reading.mean(
            [_read(twin, problem, half, None)[0] for twin, half in zip(twins, order, strict=True)]
        )
        for order in (halves, halves[::-1])
    )
    # A twin also does worse where its half left gaps, which is not luck.
    optimism = float(np.clip(share * (seen.value - unseen.value), 0.0, own.luck))
    errors = np.pad(unseen.influence - seen.influence, (0, log.part_count - sample.part_count))
    return replace(
        own,
        value=own.value - optimism,
        influence=own.influence + share * errors,
        noise=max(own.noise, share * unseen.noise),
        below=own.below + optimism * (1 - unseen.supported) / 2,
        above=own.above + optimism,
    )


def _read(
    policy: Policy, problem: Problem, log: Log, support: AnySupport | None
) -> tuple[Reading, Critic]:
    decisions = ask(policy, problem, log.states, log.masks)
    return read_value(problem, log, decisions, unsupported(problem, log, decisions, support))
