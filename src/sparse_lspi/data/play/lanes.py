"""Stepping a vector environment, in any of Gymnasium's autoreset modes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import AnyActions
from sparse_lspi.data.masks import open_dead_ends
from sparse_lspi.data.play.policies import Policy, act_on_rows
from sparse_lspi.data.play.stepping import read_values, refuse, unpack, unreadable
from sparse_lspi.data.spaces import MASK, Reader


class LaneStep(NamedTuple):
    """One step of every lane. Where an episode ended, the rows and masks are its last ones."""

    rewards: Array
    terminated: Array
    truncated: Array
    next_rows: Array
    next_masks: Array | None


class Lanes:
    """Calls `reset` and `step`, and holds the `rows` and `masks` that the lanes act on next.

    The rows are flat, and may be the environment's own buffer. A lane is `idle` if its next step
    only resets it. `steps` counts the steps of all lanes. Masks are found as by `Stepper`.
    """

    rows: Array
    masks: Array | None
    idle: Array

    def __init__(self, env: VectorEnv[Any, Any, Any], actions: AnyActions) -> None:
        self.steps, self.reader = 0, Reader(env.single_observation_space)
        self._env, self._actions = env, actions
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._call = getattr(env.unwrapped, "call", None)
        if self._call is not None and not all(self._call("has_wrapper_attr", "action_masks")):
            self._call = None

    def reset(self, seed: int | None) -> None:
        self.idle = np.zeros(self._env.num_envs, dtype=bool)
        observations, info = unpack(self._env.reset(seed=seed), "reset")
        self.rows, self.masks = self._read(observations, info, "reset")

    def act(self, policy: Policy) -> Array:
        """The policy's action in each lane. An idle lane may take any."""
        masks = self.masks
        if masks is not None and self._mode is AutoresetMode.NEXT_STEP:
            masks = masks | self.idle[:, None]
        rows = self.rows.reshape(len(self.rows), *self.reader.shape)
        return act_on_rows(policy, self.reader, rows, masks)

    def step(self, actions: Array) -> LaneStep:
        count = len(self.idle)
        self.steps += count
        observations, rewards, terminated, truncated, info = unpack(self._env.step(actions), "step")
        rewards = read_values(rewards, "reward", count, self.steps)
        terminated = read_values(terminated, "terminated", count, self.steps)
        truncated = read_values(truncated, "truncated", count, self.steps)
        rows, masks = self._read(observations, info, "step")
        masks = None if masks is None else open_dead_ends(masks)
        self.rows, self.masks = rows, masks
        ended = terminated | truncated
        if self._mode is AutoresetMode.NEXT_STEP:
            self.idle = ended
        elif ended.any():
            rows = rows.copy()
            finish = self._finals if self._mode is AutoresetMode.SAME_STEP else self._reset_ended
            rows, masks = finish(ended, rows, masks, info)
        return LaneStep(rewards, terminated, truncated, rows, masks)

    def retire(self, lanes: Array) -> bool:
        """Drop the lanes that are marked true, if the environment offers to."""
        if not hasattr(self._env, "retire"):
            return False
        self._env.retire(lanes)
        self.rows, self.idle = self.rows[~lanes], self.idle[~lanes]
        self.masks = None if self.masks is None else self.masks[~lanes]
        return True

    def _finals(
        self, ended: Array, rows: Array, masks: Array | None, info: Any
    ) -> tuple[Array, Array | None]:
        """Where lanes have been reset already, what they saw as their episodes ended."""
        finals = _entry(info, "final_obs")[0]
        if finals is None:
            refuse("step", "info", info, "one with final_obs, in same-step autoreset", self.steps)
        last = self._rows([finals[lane] for lane in np.flatnonzero(ended)], "step")
        rows = rows.astype(np.result_type(rows, last), copy=False)
        rows[ended] = last
        if masks is not None:
            known = self._info_masks(_entry(info, "final_info")[0] or {})
            masks = np.where(ended[:, None], True if known is None else known, masks)
            if known is None and self.reader.mask_columns is not None:
                masks[ended] = self._actions.masks(last[:, self.reader.mask_columns])
        return rows, masks

    def _reset_ended(
        self, ended: Array, rows: Array, masks: Array | None, info: Any
    ) -> tuple[Array, Array | None]:
        observations, info = unpack(self._env.reset(options={"reset_mask": ended}), "reset")
        self.rows, fresh = self._read(observations, info, "reset")
        if fresh is not None or masks is not None:
            new, old = (True if given is None else given for given in (fresh, masks))
            self.masks = np.where(ended[:, None], new, old)
        return rows, masks

    def _read(self, observations: Any, info: Any, method: str) -> tuple[Array, Array | None]:
        if not isinstance(info, Mapping | list):
            refuse(method, "info", info, "a dict", self.steps)
        rows, masks = self._rows(observations, method), self._info_masks(info)
        if masks is None and self.reader.mask_columns is not None:
            masks = np.array(self._actions.masks(rows[:, self.reader.mask_columns]))
        if masks is None and self._call is not None:
            masks = np.array([self._actions.mask(mask) for mask in self._call("action_masks")])
        return rows, masks

    def _rows(self, observations: Any, method: str) -> Array:
        """Refuse a bad step as it comes, so that the good ones before it can still be taken."""
        try:
            rows = self.reader.rows(observations)
            if rows.dtype.kind == "f" and not np.isfinite(rows).all():
                self.reader.flatten(rows[np.isfinite(rows).all(axis=1).argmin()])
        except ValueError as error:
            raise unreadable(method, self.steps, error) from error
        return rows

    def _info_masks(self, info: Any) -> Array | None:
        """A copy of the masks in `info`. Lanes that gave none allow every action."""
        given, present = _entry(info, MASK)
        if given is None:
            return None
        if isinstance(given, list) or np.asarray(given[:0]).dtype.hasobject:
            every = np.ones(self._actions.mask_size, dtype=bool)
            return np.array([every if one is None else self._actions.mask(one) for one in given])
        masks = np.array(self._actions.masks(given))
        if present is not None:
            masks[~present] = True
        return masks


def _entry(info: Any, key: str) -> tuple[Any, Array | None]:
    """The lanes' values under a key, or None, and which lanes have one, if the info says so.

    `DictInfoToList` gives a list of dicts in place of a dict of arrays.
    """
    if not isinstance(info, list):
        return info.get(key), info.get(f"_{key}")
    values = [None if lane is None else lane.get(key) for lane in info]
    return None if all(value is None for value in values) else values, None
