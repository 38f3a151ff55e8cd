"""Collecting transitions from an environment or a vector environment."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import AnyActions
from sparse_lspi.data.environments import AnyEnv, EnvSource
from sparse_lspi.data.masks import join_masks
from sparse_lspi.data.play.interface import open_env, spaces_of, spawn_seeds
from sparse_lspi.data.play.lanes import Lanes, Step
from sparse_lspi.data.play.many_lanes import ManyLanes
from sparse_lspi.data.play.normalising import unscaled_rewards
from sparse_lspi.data.play.one_lane import OneLane
from sparse_lspi.data.play.policies import (
    AnyPolicy,
    PolicyLike,
    RandomPolicy,
    actions_of,
    as_policy,
)
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.limits import as_count

_ROWS_AT_ONCE, _STEPS_TIMED = 4096, 10


def collect(
    env: EnvSource,
    steps: int,
    policy: PolicyLike | None = None,
    seed: int | None = None,
    *,
    action_grid: int | None = None,
) -> Transitions:
    """Play in an environment, and return the transitions.

    Args:
        env: An environment in any form that `LSPI` takes.
        steps: How many steps to take. A vector environment may yield fewer transitions: its steps
            come a whole vector at a time, and those that only reset a lane are left out.
        policy: An agent, an object with `act` or a function of the observation. By default the
            actions are drawn uniformly from the legal ones.
        seed: Fixes the environment's episodes and the random actions.
        action_grid: Draw a random `Box` action from this many points a dimension, and not from
            its whole range.

    >>> batch = collect("CartPole-v1", 100, seed=0)
    >>> batch.observations.shape
    (100, 4)
    """
    steps, opened = as_count(steps, "steps"), open_env(env)
    env_seed, policy_seed = spawn_seeds(seed, 2)
    if hasattr(policy, "adopt"):
        policy.adopt(opened)  # type: ignore[union-attr]
    actions = actions_of(policy, spaces_of(opened)[1], action_grid)
    collector = Collector(opened, actions, env_seed)
    as_count(steps, "steps", least=collector.lanes)
    random = RandomPolicy(actions, np.random.default_rng(policy_seed))
    return collector.collect(random if policy is None else as_policy(policy), steps)


def lanes_of(
    env: AnyEnv, actions: AnyActions, seed: int | None = None, flat: bool = False
) -> Lanes:
    """Either kind of environment as lanes. Only with `flat` are the steps fit to be kept."""
    if isinstance(env, VectorEnv):
        return ManyLanes(env, actions, seed)
    return OneLane(env, actions, seed, flat)


class Collector:
    """Keeps the steps of its `play`. A single environment's episodes are cut at `cap` steps.

    `cuts` counts those episodes, and `returns` leaves them out. Play stops soon after the
    `deadline`, which is a time on the monotonic clock.
    """

    copies, deadline = 1, math.inf

    def __init__(self, env: AnyEnv, actions: AnyActions, seed: int, cap: float = math.inf) -> None:
        self.play = lanes_of(env, actions, seed, flat=True)
        self.lanes, self.returns = self.play.count, self.play.returns
        self.returned_lanes = self.play.returned_lanes
        self.cap = math.inf if isinstance(env, VectorEnv) else cap
        self._first_id = seed % 2**31 << 32  # So that other collectors' episodes have other ids.
        self._kept, self.cuts = list[Step](), 0

    @property
    def steps(self) -> int:
        return self.play.steps

    @property
    def longest(self) -> int:
        return self.play.longest

    def run(self, policy: AnyPolicy, steps: float, episodes: float = math.inf) -> None:
        """Go on for `steps` steps, or until `episodes` more episodes have ended by themselves."""
        play, end, enough = self.play, self.steps + steps, len(self.returns) + episodes
        piece = math.inf if self.deadline == math.inf else _STEPS_TIMED * self.lanes
        with unscaled_rewards(play.env):
            while end - self.steps >= self.lanes and len(self.returns) < enough:
                most = min(end - self.steps, self.cap - play.age, piece)
                play.run(policy, most, enough - len(self.returns), self._kept.append)
                if play.age >= self.cap:
                    self.cuts += 1
                    self.restart()
                if time.monotonic() > self.deadline:
                    return

    def whole_episodes(
        self, policy: AnyPolicy, steps: int, most: int, seeds: range | None
    ) -> list[float]:
        """The returns of new episodes, from these `seeds`, for about `steps` and never over `most`.

        An episode that is cut at `cap` counts as it stood.
        """
        began, returns = self.steps, list[float]()
        while (spent := self.steps - began) < steps and time.monotonic() < self.deadline:
            self.restart(seeds[len(returns)] if seeds else None)
            before = len(self.returns) + self.cuts
            self.run(policy, min(most - spent, self.cap), episodes=1)
            returns += [self.play.totals] * (len(self.returns) + self.cuts - before)
        self.restart(self._new_seed() if seeds else None)
        return returns

    def take(self) -> Transitions | None:
        """The transitions since the last call."""
        if not self._kept:
            return None
        columns, count = [list(column) for column in zip(*self._kept, strict=True)], len(self._kept)
        self._kept.clear()
        seen, masks, actions, *outcomes, following, next_masks, began, clocks = columns
        starts = np.array(began).reshape(count, self.lanes)
        ages = (np.array(clocks)[:, None] - starts).ravel()
        ids = (self._first_id + starts * self.lanes + np.arange(self.lanes)).ravel()
        rows = _drained([seen, following], self.lanes, self.play.reader.shape)
        taken = np.concatenate(actions) if isinstance(self.play, ManyLanes) else np.array(actions)
        rewards, terminated, truncated = (np.array(column).ravel() for column in outcomes)
        legal = (join_masks(part, [self.lanes] * count) for part in (masks, next_masks))
        arrays = rows[0], taken, rewards, rows[1], terminated, truncated, *legal
        real = (
            slice(None) if ages.min() >= 0 else ages >= 0
        )  # An idle lane's step is no transition.
        if not len(ages[real]):
            return None
        kept = (None if array is None else array[real] for array in arrays)
        return Transitions(*kept, episode_ids=ids[real], episode_steps=ages[real])

    def collect(self, policy: AnyPolicy, steps: int, episodes: float = math.inf) -> Transitions:
        """`run` for a step or more in each lane, and then `take`."""
        self.run(policy, steps, episodes)
        batch = self.take()
        assert batch is not None
        return batch

    def restart(self, seed: int | None = None) -> None:
        """Cut the episodes under way; the next ones start from `seed`, if given."""
        if self.play.age and self._kept:
            last = self._kept[-1]
            self._kept[-1] = *last[:5], last[5] | ~np.asarray(last[4]), *last[6:]
        self.play.restart(seed)

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Restart afterwards if, inside this block, anybody steps or resets the environment."""
        inner, calls = self.play.env.unwrapped, list[None]()
        own = {name: vars(inner).get(name) for name in ("reset", "step")}
        vars(inner).update({name: partial(_noting, calls, getattr(inner, name)) for name in own})
        try:
            yield
        finally:
            for name, method in own.items():
                vars(inner).pop(name, None)
                vars(inner).update({} if method is None else {name: method})
            if calls:  # They may have seeded it too, and every time alike.
                self.restart(self._new_seed())

    def _new_seed(self) -> int:
        return spawn_seeds(self._first_id + self.steps, 1)[0]


def _drained(columns: list[list[Any]], lanes: int, shape: tuple[int, ...]) -> list[Array]:
    """Each list of rows as one array. The lists are emptied on the way, to need the room once."""
    kinds = {getattr(rows, "dtype", np.int64) for column in columns for rows in column}
    arrays = [np.empty((len(c) * lanes, *shape), np.result_type(*kinds)) for c in columns]
    while end := len(columns[0]):
        start = max(0, end - 1 - _ROWS_AT_ONCE // lanes)
        for column, array in zip(columns, arrays, strict=True):
            array[start * lanes : end * lanes] = np.array(column[start:]).reshape(-1, *shape)
            del column[start:]
    return arrays


def _noting(calls: list[None], method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    calls.append(None)
    return method(*args, **kwargs)
