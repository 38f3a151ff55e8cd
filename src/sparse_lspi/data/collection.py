"""Collecting transitions from an environment or a vector environment."""

import math
from typing import Any, TypeAlias

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv

from sparse_lspi.data.actions import GRID, Actions
from sparse_lspi.data.environments import AnyEnv, EnvSource
from sparse_lspi.data.interface import info_mask, mask_reader, open_env, spaces_of, spawn_seeds
from sparse_lspi.data.policies import Policy, PolicyLike, RandomPolicy, act_on_rows, as_policy
from sparse_lspi.data.spaces import Array, Coordinates, flatten, stack_parts
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.limits import as_count

_BLOCK_BYTES = 2**30


def collect(
    env: EnvSource,
    steps: int,
    policy: PolicyLike | None = None,
    seed: int | None = None,
    *,
    action_grid: int = GRID,
) -> Transitions:
    """Take `steps` steps, with uniformly random legal actions unless a policy is given.

    A vector environment may yield fewer transitions: its steps come a whole vector at a time, and
    those that only reset a lane are left out.
    """
    steps, opened = as_count(steps, "steps"), open_env(env)
    env_seed, policy_seed = spawn_seeds(seed, 2)
    actions = Actions(spaces_of(opened)[1], action_grid)
    collector = collector_for(opened, actions, env_seed)
    as_count(steps, "steps", least=collector.lanes)
    random = RandomPolicy(actions, np.random.default_rng(policy_seed))
    collector.run(random if policy is None else as_policy(policy), steps)
    batch = collector.take()
    assert batch is not None
    return batch


class SingleCollector:
    """Steps one environment, carrying its episode over from one call to the next.

    `steps` counts the calls of `env.step`; `returns` gains each episode's total as it ends.
    """

    lanes = 1

    def __init__(
        self, env: gymnasium.Env[Any, Any], actions: Actions, seed: int, episode_cap: float
    ) -> None:
        self.steps = 0
        self.returns: list[float] = []
        self._env, self._cap = env, episode_cap
        self._seed: int | None = seed
        self._read_mask = mask_reader(env, actions)
        nested = isinstance(env.observation_space, spaces.Tuple | spaces.Dict)
        self._copy = flatten if nested else np.array
        self._rows: list[tuple[Any, ...]] = []
        self._state: tuple[Any, Array, Array | None, float, int] | None = None

    def restart(self, seed: int | None = None) -> None:
        """Cut the episode under way; the next one starts from `seed`, if given."""
        if self._state is not None and self._rows:
            self._rows[-1] = (*self._rows[-1][:5], True, *self._rows[-1][6:])
        self._state, self._seed = None, self._seed if seed is None else seed

    def run(self, policy: Policy, steps: int, episodes: float = math.inf) -> None:
        """Go on for `steps` steps, or until `episodes` more episodes have ended."""
        env, copy, enough = self._env, self._copy, len(self.returns) + episodes
        for _ in range(steps):
            if self._state is None:
                observation, info = env.reset(seed=self._seed)
                self._seed = None
                row = _finite(copy(observation), "observation", self.steps)
                self._state = observation, row, self._read_mask(info), 0.0, 0
            observation, row, mask, total, length = self._state
            action = policy.act(observation, mask)
            self._state = None  # If the step raises, the episode cannot go on.
            self.steps += 1
            taken = action if type(action) is int else np.array(action)
            observation, reward, terminated, truncated, info = env.step(action)
            reward = reward.item() if isinstance(reward, np.ndarray) else float(reward)
            if not math.isfinite(reward):
                raise ValueError(f"the environment gave the reward {reward} at step {self.steps}")
            next_row = _finite(copy(observation), "observation", self.steps)
            next_mask = self._read_mask(info)
            truncated = truncated or length + 1 >= self._cap
            self._rows.append(
                (row, taken, reward, next_row, terminated, truncated, mask, next_mask)
            )
            if terminated or truncated:
                self.returns.append(total + reward)
                if len(self.returns) >= enough:
                    return
            else:
                self._state = observation, next_row, next_mask, total + reward, length + 1

    def take(self) -> Transitions | None:
        """The transitions since the last call."""
        rows, self._rows = self._rows, []
        if not rows:
            return None
        columns: list[Any] = [list(column) for column in zip(*rows, strict=True)]
        columns[-2:] = map(_fill, columns[-2:])
        return Transitions(*columns)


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


class VectorCollector:
    """Steps every lane of a vector environment, in any of Gymnasium's autoreset modes."""

    def __init__(self, env: VectorEnv[Any, Any, Any], actions: Actions, seed: int) -> None:
        self.steps, self.lanes = 0, env.num_envs
        self.returns: list[float] = []
        self._env, self._actions = env, actions
        self._seed: int | None = seed
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._coordinates = Coordinates.of(env.single_observation_space)
        self._read_mask = mask_reader(env, actions)
        self._rows: list[tuple[Any, ...]] = []
        self._seen, self._next = _Pile(), _Pile()
        self._state: tuple[Array, Array | None, Array, Array] | None = None

    def restart(self, seed: int | None = None) -> None:
        self._state, self._seed = None, self._seed if seed is None else seed

    def run(self, policy: Policy, steps: int, episodes: float = math.inf) -> None:
        enough = len(self.returns) + episodes
        for left in range(steps // self.lanes, 0, -1):
            self._step(policy, left * self.lanes)
            if len(self.returns) >= enough:
                return

    def take(self) -> Transitions | None:
        rows, self._rows = self._rows, []
        (seen, following), self._seen, self._next = (self._seen, self._next), _Pile(), _Pile()
        if not (count := sum(len(row[0]) for row in rows)):
            return None
        actions, rewards, *rest = (
            None if any(part is None for part in column) else np.concatenate(column)
            for column in zip(*rows, strict=True)
        )
        # An interruption may have left a pile one step ahead.
        return Transitions(seen.whole()[:count], actions, rewards, following.whole()[:count], *rest)

    def _step(self, policy: Policy, expected: int) -> None:
        if self._state is None:
            first, info = self._env.reset(seed=self._seed)
            self._seed, idle = None, np.zeros(self.lanes, dtype=bool)
            self._state = stack_parts(first), self._read_mask(info), np.zeros(self.lanes), idle
        rows, masks, totals, resetting = self._state
        _finite(rows, "observation", self.steps)
        allowed = None if masks is None else masks | resetting[:, None]
        actions = act_on_rows(policy, self._coordinates, rows, allowed)
        self._state = None
        self.steps += self.lanes
        observations, rewards, terminated, truncated, info = self._env.step(actions)
        ended = np.logical_or(terminated, truncated)
        new_rows = next_rows = stack_parts(observations)
        new_masks = next_masks = self._read_mask(info)
        if ended.any() and self._mode is AutoresetMode.SAME_STEP:
            next_rows, next_masks = self._finals(ended, new_rows, new_masks, info)
        elif ended.any() and self._mode is AutoresetMode.DISABLED:
            observations, info = self._env.reset(options={"reset_mask": ended})
            new_rows, fresh = stack_parts(observations), self._read_mask(info)
            if fresh is not None and next_masks is not None:
                new_masks = np.where(ended[:, None], fresh, next_masks)
        rewards = _finite(np.array(rewards, float), "reward", self.steps)
        _finite(next_rows, "observation", self.steps)
        row = actions, rewards, np.array(terminated), np.array(truncated), masks, next_masks
        real = ~resetting if resetting.any() else slice(None)
        self._seen.add(rows[real], expected)
        self._next.add(next_rows[real], expected)
        self._rows.append(tuple(None if part is None else part[real] for part in row))
        totals = totals + rewards
        self.returns += totals[ended].tolist()
        resetting = ended & (self._mode is AutoresetMode.NEXT_STEP)
        self._state = new_rows, new_masks, np.where(ended, 0.0, totals), resetting

    def _finals(
        self, ended: Array, rows: Array, masks: Array | None, info: dict[str, Any]
    ) -> tuple[Array, Array | None]:
        """Where lanes have been reset already, what they saw as their episodes ended."""
        rows, finals = rows.copy(), info["final_obs"][ended]
        if finals.dtype.hasobject:
            finals = np.array([flatten(final) for final in finals])
        rows[ended] = finals.reshape(-1, *rows.shape[1:])
        if masks is not None:
            last = info.get("final_info", {})
            known = info_mask(last, self._actions) if "action_mask" in last else True
            masks = np.where(ended[:, None], known, masks)
        return rows, masks


Collector: TypeAlias = SingleCollector | VectorCollector


def collector_for(
    env: AnyEnv, actions: Actions, seed: int, episode_cap: float = math.inf
) -> Collector:
    """A collector for either kind of environment. Only a single one can be cut at `episode_cap`."""
    if isinstance(env, VectorEnv):
        return VectorCollector(env, actions, seed)
    return SingleCollector(env, actions, seed, episode_cap)


def _finite(values: Array, what: str, step: int) -> Array:
    """Refuse a bad step as it comes, so that the good ones before it can still be taken."""
    if values.dtype.kind == "f" and np.count_nonzero(np.isfinite(values)) < values.size:
        raise ValueError(f"the environment's {what} at step {step} holds NaN or infinity")
    return values


def _fill(masks: list[Array | None]) -> list[Array] | None:
    """A step that gave no mask allows every action."""
    example = next((mask for mask in masks if mask is not None), None)
    if example is None:
        return None
    return [np.ones_like(example) if mask is None else mask for mask in masks]
