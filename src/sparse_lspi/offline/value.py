"""Off-policy evaluation: a given policy's value, from data that another policy collected."""

import warnings
from dataclasses import dataclass, field
from typing import Any, Protocol

from sparse_lspi.arrays import Array
from sparse_lspi.data.play.policies import PolicyLike, as_policy
from sparse_lspi.data.spaces import Space
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.digits import distinct_numbers
from sparse_lspi.evaluators.base import Evaluator
from sparse_lspi.iteration.loop import Iterate, Solve
from sparse_lspi.iteration.policy import QFunction
from sparse_lspi.methods.problem import Problem
from sparse_lspi.offline.choices import STITCHED_ROWS, WEIGHTED_ROWS, WELL_SUPPORTED
from sparse_lspi.offline.critic import Critic
from sparse_lspi.offline.crossfit import cross_fitted
from sparse_lspi.offline.decisions import Decisions, ask
from sparse_lspi.offline.estimator import Estimator
from sparse_lspi.offline.interval import Interval, Reading
from sparse_lspi.offline.log import Log
from sparse_lspi.offline.logger import is_numbered
from sparse_lspi.solvers.threads import one_thread
from sparse_lspi.storage.trees import same_tree


class Trained(Protocol):
    """An agent, which may have been fitted on the log."""

    problem: Problem

    @property
    def iterate(self) -> Iterate: ...

    @property
    def history(self) -> list[Solve]: ...

    def act(self, observation: Any, mask: Any = None) -> Any: ...


@dataclass(frozen=True)
class ValueEstimate(Interval):
    """A policy's mean discounted return from the log's start states.

    Attributes:
        value: The estimate.
        low: The lower end of its 95% interval.
        high: The upper end.
        supported: The share of the policy's decisions that the log has data for.
        starts: How many start states the mean is over.
        rows: How many of the log's rows were used.
        critic: The regression behind `q_values`.
    """

    supported: float
    starts: int
    rows: int
    critic: Critic = field(repr=False, compare=False)

    def q_values(self, observation: Any) -> Array:
        """The estimated return of each action, with the policy followed afterwards."""
        return self.critic.q_values(observation)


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

    An agent that was fitted on this log has learned the log's luck too. So it is fitted again
    without each part of the log, and scored only on that part.

    Args:
        policy: An agent, or a function of the observation that returns an action or each action's
            probability. It is asked once in each state, so a random one is fine.
        batch: The log.
        observation_space: The space of its observations.
        action_space: The space of its actions.
        evaluator: Fits the critic, in place of ridge regression.
        starts: The rows whose observations are start states, by number or as booleans. By default,
            those that begin an episode.
        settings: `gamma`, `features` and the other settings of `LSPI.from_spaces`.

    >>> from gymnasium.spaces import Discrete
    >>> log = Transitions([0] * 100, [0, 1] * 50, [1.0, 3.0] * 50, None, [True] * 100)
    >>> print(estimate_value(lambda state: [0.25, 0.75], log, Discrete(1), Discrete(2)))
    2.5 (2.5 to 2.5)
    """
    spaces = observation_space, action_space
    appraiser = Appraiser(
        batch, *spaces, evaluator=evaluator, starts=starts, like=policy, **settings
    )
    estimate = appraiser.appraise(policy).estimate
    if estimate.supported < WELL_SUPPORTED:
        low, high = distinct_numbers([estimate.low, estimate.high], 4)
        warnings.warn(
            f"for {1 - estimate.supported:.0%} of the policy's decisions the log has no data, so "
            f"its value may be anywhere from {low} to {high}; log more, "
            f"or with more randomness",
            stacklevel=2,
        )
    return estimate


@dataclass(frozen=True, eq=False)
class Appraisal:
    """A policy's `estimate`, the `reading` behind it, and its `decisions` in the log's states."""

    estimate: ValueEstimate
    reading: Reading
    decisions: Decisions


class Appraiser:
    """Estimates the values of policies on one log, given as to `estimate_value`."""

    def __init__(
        self,
        batch: Transitions,
        *spaces: Space,
        starts: Any = None,
        like: Any = None,
        **settings: Any,
    ) -> None:
        """If the policy `like` has memory, the log's states are taken to include that."""
        settings["seed"], agent = settings.get("seed") or 0, agent_behind(like)
        self._plain = Problem.of(spaces[0], spaces[1], **settings)
        self._memory = agent.iterate.q.memory if agent else None
        batch = self._plain.recalled(self._plain.read(batch), self._memory)
        self.problem = problem = self._plain.with_memory(self._memory)
        self._whole = whole = Log.of(batch, problem.gamma, starts)
        cheap = whole.is_single or is_numbered(problem.coordinates, whole.batch.observations)
        self.log = whole.sample(max(WEIGHTED_ROWS if cheap else STITCHED_ROWS, len(batch) // 5))
        evaluator = None if settings.get("evaluator") is None else problem.evaluator
        self.estimator = Estimator(problem, self.log, evaluator)

    def appraise(self, policy: PolicyLike) -> Appraisal:
        log, agent = self.log, agent_behind(policy)
        q = None if agent is None else agent.iterate.q
        fitted = bool(q and q.trained_on and q.trained_on.recognises(self._whole.batch))
        if q and fitted:
            self.estimator.known_support = q.support
        with one_thread():
            decisions = self._decisions(agent or as_policy(policy), q)
            reading, critic = self.estimator.read(decisions)
            if agent and q and fitted and log.part_count > 1:
                reading = cross_fitted(
                    agent.problem.with_memory(q.memory),
                    q,
                    agent.history[-1],
                    reading,
                    self.estimator,
                    self._whole,
                )
        ends = reading.interval(log.least, log.most)
        about = reading.supported, len(log.starts), len(log.batch), critic
        return Appraisal(ValueEstimate(ends.value, ends.low, ends.high, *about), reading, decisions)

    def _decisions(self, policy: Any, q: QFunction | None) -> Decisions:
        states, masks = self.log.states, self.log.masks
        if self._memory is None:
            return ask(policy, self.problem, states, masks)
        if q is not None and q.memory and same_tree(q.memory, self._memory):
            return ask(policy.greedy_policy, self.problem, states, masks)
        present = states[:, : self._memory.width].reshape(-1, *self._plain.coordinates.shape)
        return ask(policy, self._plain, present, masks)


def agent_behind(policy: PolicyLike) -> Trained | None:
    """The agent, if the policy is one or its `act`."""
    owner: Any = policy
    if getattr(policy, "__name__", None) == "act":
        owner = getattr(policy, "__self__", None)
    return owner if isinstance(getattr(owner, "problem", None), Problem) else None
