"""The test that ends a training run: the agent against random play and constant actions."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from gymnasium.spaces import Box

from sparse_lspi.agent.evaluation import Evaluation, evaluate
from sparse_lspi.agent.lspi import LSPI
from sparse_lspi.agent.progress import Round
from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import Actions, AnyActions
from sparse_lspi.data.environments import AnyEnv
from sparse_lspi.data.play.collection import collect
from sparse_lspi.data.play.interface import bulk_of
from sparse_lspi.data.play.policies import Policy, RandomPolicy
from sparse_lspi.digits import short_number
from sparse_lspi.processes.workers import Workers

_Maker: TypeAlias = Callable[[np.random.Generator], Policy]

_EPISODES, _BULK_EPISODES, _FEW_EPISODES = 100, 30, 5
_ENDLESS_EPISODES = 10
"""Enough of the episodes that never end, and are cut at `evaluate`'s own limit."""
_GROWTH = 16
_MOST_CONSTANTS = 32
_STANDARD_ERRORS = 2
_SPOT_EPISODES, _SPOT_STEPS, _WORK_PER_SPOT_CHECK = 8, 1_000_000, 10


@dataclass(frozen=True)
class Outcome:
    """The results of the agent, of random play and of the best `constant` action tried."""

    agent: Evaluation
    random: Evaluation
    constant: Evaluation
    constant_action: Any
    steps: int

    def is_no_better_than(self, other: Evaluation) -> bool:
        """Whether the agent fails to lead by two standard errors, in episodes that compare."""
        if other.capped and other.max_steps < self.agent.max_steps:
            return False
        error = math.hypot(self.agent.standard_error, other.standard_error)
        return self.agent.mean - other.mean <= _STANDARD_ERRORS * error

    def __str__(self) -> str:
        own, action = self.agent, self.constant_action
        lines = [
            f"Tested it on {len(own.returns):,} episodes. All the tests, with those of random and "
            f"constant actions, took {self.steps:,} steps apart from the budget."
        ]
        lines.append(outcomes_in_words(own))
        for name, each in (("its", own), ("random play's", self.random)):
            if each.capped:
                lines.append(
                    f"{each.capped:,} of {name} {len(each.returns):,} episodes were cut after "
                    f"at most {each.max_steps:,} steps, and count as they stood."
                )
        if self.is_no_better_than(self.random):
            lines.append("The agent is no better than random play, as far as this test can tell.")
        if self.is_no_better_than(self.constant):
            lines.append(
                f"The agent is no better than the constant action {action!r}, which returns "
                f"{mean_and_error(self.constant)}."
            )
        lines.append(
            f"Mean return {mean_and_error(own)} (standard error); "
            f"random play {mean_and_error(self.random)}."
        )
        return "\n".join(lines)


def mean_and_error(result: Evaluation) -> str:
    """One episode has no standard error."""
    error = short_number(result.standard_error, 2) if len(result.returns) > 1 else "?"
    return f"{short_number(result.mean, 4)} ± {error}"


def outcomes_in_words(result: Evaluation) -> str:
    """How the episodes ended, and the numbers from their infos."""
    success = "" if result.success_rate is None else f"{result.success_rate:.0%} succeeded and "
    lines = [
        f"Of the episodes, {success}{result.terminated_rate:.0%} terminated; "
        f"their mean length was {short_number(result.mean_length, 4)}."
    ]
    for name, numbers in result.info.items():
        listed = ", ".join(f"{of} {short_number(value, 4)}" for of, value in numbers.items())
        lines.append(f"{name} in an average episode: {listed}.")
    return "\n".join(lines)


@dataclass(frozen=True)
class _Constant:
    """One action wherever it is legal, and elsewhere a random one."""

    actions: AnyActions
    index: Any
    rng: np.random.Generator

    def act(self, observation: Any, mask: Any = None) -> Any:
        legal = mask is None or self.actions.allows(self.index, mask)
        return self.actions.action(self.index if legal else self.actions.draw(self.rng, mask))

    def act_many(self, observations: Array, masks: Array | None) -> Array:
        indices = np.array([self.index] * len(observations))
        if masks is not None:
            illegal = ~self.actions.allows(indices, masks)
            indices[illegal] = self.actions.draw_many(self.rng, int(illegal.sum()), masks[illegal])
        return self.actions.actions(indices)


class SpotChecks:
    """Measures the greedy policy for the display, where the schedule has switched checking off.

    Only bulk play can do that without touching the episodes that the agent learns from. It chooses
    nothing, takes about a tenth of the time, and ends once the games are too long to finish.
    """

    def __init__(self, agent: LSPI) -> None:
        self._agent, self._returns, self.steps = agent, dict[int, float](), 0
        self._due = 0.0

    def after(self, record: Round) -> None:
        agent, began = self._agent, time.monotonic()
        unchecked = agent.choices and agent.choices.schedule and not agent.choices.schedule.checking
        if unchecked and began >= self._due and bulk_of(agent.env, 1):
            result = evaluate(
                agent, agent.env, _SPOT_EPISODES, record.steps, total_steps=_SPOT_STEPS
            )
            self.steps, self._due = self.steps + result.steps, math.inf
            if not result.capped:
                self._returns[record.steps] = result.mean
                self._due = began + _WORK_PER_SPOT_CHECK * (time.monotonic() - began)

    @property
    def rounds(self) -> list[Round]:
        """The agent's rounds, with these returns filled in."""
        known, rounds = self._returns, self._agent.rounds
        return [replace(r, greedy_return=known.get(r.steps, r.greedy_return)) for r in rounds]


def final_test(
    agent: LSPI,
    env: AnyEnv,
    seconds: float,
    episodes: int | None = None,
    info: Sequence[str] = (),
    own_seconds: float | None = None,
    least: int = 0,
) -> Outcome:
    """Tests the agent, random play and constant actions, each for about `seconds` at most.

    The agent may have its `own_seconds`, and plays at `least` so many steps.
    """
    seed, actions, spent = agent.problem.seed, agent.actions, []
    episodes, cap = episodes or (_BULK_EPISODES if bulk_of(env, 1) else _EPISODES), None
    few = min(_FEW_EPISODES, episodes)

    def play(make: _Maker, count: int, allowed: float, budget: int = _GROWTH) -> Evaluation:
        """Starts again with more steps while there is time, so the seed fixes a whole result."""
        end, before = time.monotonic() + allowed, 0
        while True:
            began, policy = time.monotonic(), make(np.random.default_rng([seed, 1]))
            names = info if policy is agent else ()
            result = evaluate(policy, env, count, seed, cap, total_steps=budget, info=names)
            spent.append(result.steps)
            now, played = time.monotonic(), len(result.returns)
            growth = min(_GROWTH, (end - now) / max(now - began, 1e-6))
            whole = played == count and (not result.capped or result.steps == before)
            endless = played < count and result.capped >= _ENDLESS_EPISODES
            if whole or endless or growth < 1.5:
                return result
            budget, before = int(max(budget, result.steps) * growth), result.steps

    own = play(lambda rng: agent, episodes, own_seconds or seconds, max(least, _GROWTH))
    if len(own.returns) == own.capped == 1 < few:  # Several shorter episodes have a standard error.
        cap = math.ceil(own.steps / few)
        own = play(lambda rng: agent, few, 0, own.steps)
    # Returns compare only if the episodes are cut alike.
    whole = math.ceil(own.mean_length + 1) * (env.count if isinstance(env, Workers) else 1)
    cap, first = (own.max_steps, own.steps) if own.capped else (None, max(_GROWTH, whole))
    random = play(partial(RandomPolicy, actions), episodes, seconds / 2, first)
    indices, looked = _candidates(agent, env)
    makers = [partial(_Constant, actions, index) for index in indices]
    best = np.argmax([play(make, few, seconds / 2 / len(makers)).mean for make in makers])
    constant = play(makers[best], episodes, seconds / 2, first)
    action = actions.form.plain(actions.action(indices[best]))
    return Outcome(own, random, constant, action, sum(spent) + looked)


def _candidates(agent: LSPI, env: AnyEnv) -> tuple[list[Any], int]:
    """The constant actions to try, and the steps spent on finding them.

    If there are too many for all: the agent's first ones, some at random, and a `Box`'s middle.
    """
    actions, space, some = agent.actions, agent.problem.action_space, _MOST_CONSTANTS // 2
    if isinstance(actions, Actions) and actions.size <= _MOST_CONSTANTS:
        return list(range(actions.size)), 0
    steps = max(some, getattr(env, "num_envs", 1))
    taken = collect(env, steps, agent, seed=0).actions[:some]
    if isinstance(space, Box):
        taken[-1] = (space.low + space.high) / 2
    drawn = actions.draw_many(np.random.default_rng(0), some)
    return list(np.unique(np.concatenate([actions.indices(taken), drawn]), axis=0)), steps
