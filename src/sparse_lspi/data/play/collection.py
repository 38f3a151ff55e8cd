"""Collecting transitions from an environment or a vector environment."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import AnyActions
from sparse_lspi.data.environments import AnyEnv, EnvSource
from sparse_lspi.data.masks import join_masks
from sparse_lspi.data.play.interface import open_env, spaces_of, spawn_seeds
from sparse_lspi.data.play.lanes import Lanes
from sparse_lspi.data.play.policies import Policy, PolicyLike, RandomPolicy, actions_of, as_policy
from sparse_lspi.data.play.stepping import Stepper, unreadable
from sparse_lspi.data.reading import read_observation
from sparse_lspi.data.spaces import Reader
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.limits import as_count

_BLOCK_BYTES = 2**30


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
    collector = collector_for(opened, actions, env_seed)
    as_count(steps, "steps", least=collector.lanes)
    random = RandomPolicy(actions, np.random.default_rng(policy_seed))
    return collector.collect(random if policy is None else as_policy(policy), steps)


class Collector(ABC):
    """Steps an environment, carrying its episodes over from one call to the next.

    `steps` counts the steps of all `lanes`; `returns` gains each episode's total as it ends, and
    `returned_lanes` its lane.
    """

    lanes = 1
    _stepper: Stepper | Lanes

    def __init__(self, env: AnyEnv, seed: int) -> None:
        self.returns: list[float] = []
        self.returned_lanes: list[int] = []
        self._env = env
        self._seed: int | None = seed
        self._next_id = seed % 2**31 << 32  # So that other collectors' episodes have other ids.
        self._rows: list[tuple[Any, ...]] = []
        self._state: Any = None

    @property
    def steps(self) -> int:
        return self._stepper.steps

    @abstractmethod
    def run(self, policy: Policy, steps: int, episodes: float = math.inf) -> None:
        """Go on for `steps` steps, or until `episodes` more episodes have ended."""

    @abstractmethod
    def take(self) -> Transitions | None:
        """The transitions since the last call."""

    def collect(self, policy: Policy, steps: int, episodes: float = math.inf) -> Transitions:
        """`run` for a step or more in each lane, and then `take`."""
        self.run(policy, steps, episodes)
        batch = self.take()
        assert batch is not None
        return batch

    def restart(self, seed: int | None = None) -> None:
        """Cut the episodes under way; the next ones start from `seed`, if given."""
        self._state, self._seed = None, self._seed if seed is None else seed

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Restart afterwards if, inside this block, anybody steps or resets the environment."""
        inner, calls = self._env.unwrapped, list[None]()
        own = {name: vars(inner).get(name) for name in ("reset", "step")}
        vars(inner).update({name: partial(_noting, calls, getattr(inner, name)) for name in own})
        try:
            yield
        finally:
            for name, method in own.items():
                vars(inner).pop(name, None)
                vars(inner).update({} if method is None else {name: method})
            if calls:  # They may have seeded it too, and every time alike.
                self.restart(spawn_seeds(self._next_id, 1)[0])

    def _new_ids(self, count: int) -> int:
        """The first of `count` unused episode ids."""
        self._next_id += count
        return self._next_id - count


class SingleCollector(Collector):
    """Collects from one environment, and truncates an episode at `episode_cap` steps."""

    _stepper: Stepper

    def __init__(
        self, env: gymnasium.Env[Any, Any], actions: AnyActions, seed: int, episode_cap: float
    ) -> None:
        super().__init__(env, seed)
        self._stepper, self._cap = Stepper(env, actions), episode_cap
        self._reader = Reader(env.observation_space)

    def restart(self, seed: int | None = None) -> None:
        if self._state is not None and self._rows:
            self._rows[-1] = (*self._rows[-1][:5], True, *self._rows[-1][6:])
        super().restart(seed)

    def run(self, policy: Policy, steps: int, episodes: float = math.inf) -> None:
        step, enough = self._stepper.step, len(self.returns) + episodes
        for _ in range(steps):
            if self._state is None:
                observation, mask = self._stepper.reset(self._seed)
                self._seed, row = None, self._copy(observation, "reset")
                self._state = observation, row, mask, 0.0, self._new_ids(1), 0
            observation, row, mask, total, episode, age = self._state
            action = policy.act(observation, mask)
            self._state = None  # If the step raises, the episode cannot go on.
            taken = action if type(action) is int else np.array(action)
            observation, reward, terminated, truncated, next_mask = step(action)
            next_row, truncated = self._copy(observation, "step"), truncated or age + 1 >= self._cap
            self._rows.append(
                (row, taken, reward, next_row, terminated, truncated, mask, next_mask, episode, age)
            )
            if terminated or truncated:
                self.returns.append(total + reward)
                self.returned_lanes.append(0)
                if len(self.returns) >= enough:
                    return
            else:
                self._state = observation, next_row, next_mask, total + reward, episode, age + 1

    def take(self) -> Transitions | None:
        rows, self._rows = self._rows, []
        if not rows:
            return None
        *columns, ids, ages = (list(column) for column in zip(*rows, strict=True))
        shape = len(rows), *self._reader.shape
        seen, following = (np.array(columns[i]).reshape(shape) for i in (0, 3))
        legal = (join_masks(masks, [1] * len(rows)) for masks in columns[6:])
        arrays = seen, *columns[1:3], following, *columns[4:6], *legal
        return Transitions(*arrays, episode_ids=ids, episode_steps=ages)

    def _copy(self, observation: Any, method: str) -> Any:
        """Refuse a bad step as it comes, so that the good ones before it can still be taken."""
        reader = self._reader
        if type(observation) is int and not reader.shape:
            return observation
        try:
            row = read_observation(observation, reader.structure, reader.width)
        except ValueError as error:
            raise unreadable(method, self.steps, error) from error
        return row.copy() if reader.shape else row[0]


class _Pile:
    """Rows written straight to their final place, since joining them later needs twice the room."""

    def __init__(self) -> None:
        self._full: list[Array] = []
        self._block: Array = np.empty(0)
        self._used = 0

    def add(self, rows: Array, expected: int) -> None:
        """`expected` is the most rows still to come, these included."""
        if self._used + len(rows) > len(self._block) or rows.dtype != self._block.dtype:
            if self._used:
                self._full.append(self._block[: self._used])
            room = min(expected, _BLOCK_BYTES // (rows.itemsize * math.prod(rows.shape[1:])))
            self._block = np.empty((max(room, len(rows)), *rows.shape[1:]), rows.dtype)
            self._used = 0
        if len(rows):
            self._block[self._used : self._used + len(rows)] = rows
            self._used += len(rows)

    def whole(self) -> Array:
        last = self._block[: self._used]
        if self._full or 2 * len(last) < len(self._block):
            return np.concatenate([*self._full, last])
        return last


class VectorCollector(Collector):
    """Collects from every lane of a vector environment."""

    _stepper: Lanes

    def __init__(self, env: VectorEnv[Any, Any, Any], actions: AnyActions, seed: int) -> None:
        super().__init__(env, seed)
        self.lanes, self._stepper = env.num_envs, Lanes(env, actions)
        self._seen, self._next = _Pile(), _Pile()

    def run(self, policy: Policy, steps: int, episodes: float = math.inf) -> None:
        enough = len(self.returns) + episodes
        for left in range(steps // self.lanes, 0, -1):
            self._step(policy, left * self.lanes)
            if len(self.returns) >= enough:
                return

    def take(self) -> Transitions | None:
        rows, self._rows = self._rows, []
        piles, self._seen, self._next = (self._seen, self._next), _Pile(), _Pile()
        if not (count := sum(len(row[0]) for row in rows)):
            return None
        *columns, masks, next_masks = (list(column) for column in zip(*rows, strict=True))
        actions, rewards, terminated, truncated, ids, ages = map(np.concatenate, columns)
        # An interruption may have left a pile one step ahead.
        shape = count, *self._stepper.reader.shape
        seen, following = (pile.whole()[:count].reshape(shape) for pile in piles)
        legal = (join_masks(part, [len(row[0]) for row in rows]) for part in (masks, next_masks))
        arrays = seen, actions, rewards, following, terminated, truncated, *legal
        return Transitions(*arrays, episode_ids=ids, episode_steps=ages)

    def _step(self, policy: Policy, expected: int) -> None:
        lanes = self._stepper
        if self._state is None:
            lanes.reset(self._seed)
            self._seed, ids = None, self._new_ids(self.lanes) + np.arange(self.lanes)
            self._state = np.zeros(self.lanes), ids, np.zeros(self.lanes, np.int64)
        totals, ids, ages = self._state
        actions, masks, idle = np.array(lanes.act(policy)), lanes.masks, lanes.idle
        real = ~idle if idle.any() else slice(None)
        self._state, rows = None, lanes.rows[real].copy()
        step = lanes.step(actions.copy())
        self._seen.add(rows, expected)
        self._next.add(step.next_rows[real], expected)
        row = actions, *step[:3], ids, ages, masks, step.next_masks
        self._rows.append(tuple(None if part is None else part[real] for part in row))
        totals, ids, ages = totals + step.rewards * ~idle, ids.copy(), ages + ~idle
        ended = np.flatnonzero(step.terminated | step.truncated)
        self.returns += totals[ended].tolist()
        self.returned_lanes += ended.tolist()
        totals[ended] = ages[ended] = 0
        ids[ended] = self._new_ids(len(ended)) + np.arange(len(ended))
        self._state = totals, ids, ages


def collector_for(
    env: AnyEnv, actions: AnyActions, seed: int, episode_cap: float = math.inf
) -> Collector:
    """A collector for either kind of environment. Only a single one can be cut at `episode_cap`."""
    if isinstance(env, VectorEnv):
        return VectorCollector(env, actions, seed)
    return SingleCollector(env, actions, seed, episode_cap)


def _noting(calls: list[None], method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    calls.append(None)
    return method(*args, **kwargs)
