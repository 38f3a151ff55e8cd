"""A single environment as one lane. Plain Python numbers keep a step to microseconds."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from sparse_lspi.data.actions import AnyActions
from sparse_lspi.data.masks import open_dead_ends, require_legal
from sparse_lspi.data.play.checking import as_number, entry, read_values, refuse, unpack, unreadable
from sparse_lspi.data.play.lanes import Lanes, Step
from sparse_lspi.data.play.policies import remembers
from sparse_lspi.data.reading import read_observation
from sparse_lspi.data.spaces import MASK

_FLAGS = bool, np.bool_
_NUMBERS = float, int, np.integer, np.float32


class OneLane(Lanes):
    """Holds the `observation` as it came. Unless `flat`, the `rows` are that too, unread."""

    def __init__(
        self, env: gymnasium.Env[Any, Any], actions: AnyActions, seed: int | None, flat: bool
    ) -> None:
        super().__init__(env, actions, seed)
        self._flat = flat

    def numbers(self, name: str) -> float:
        return as_number(entry(self.info, name)[0], name)

    def _chooser(self, policy: Any) -> Callable[[], Any]:
        if hasattr(policy, "act") and not (hasattr(policy, "act_many") and remembers(policy)):
            return lambda: policy.act(self.observation, self.masks)
        shape, whole = (1, *self.reader.shape), isinstance(self.env.action_space, Discrete)
        form = self.actions.form

        def choose() -> Any:
            row = self.rows if self._flat else self._row(self.observation, "step")
            masks = None if self.masks is None else require_legal(self.masks)[None]
            actions = form.rows(policy.act_many(np.asarray(row).reshape(shape), masks))
            return actions.item() if whole else actions[0, ...]

        return choose

    def _reset(self, seed: int | None) -> None:
        observation, info = unpack(self.env.reset(seed=seed), "reset")
        self._see(observation, info, "reset")
        self.totals, self.began = 0.0, self.clock

    def _step(self, action: Any) -> Step:
        row, mask = self.rows, self.masks
        taken = action
        if type(action) is not int:
            taken = self.actions.form.row(action)
            action = self.actions.form.nested(action) if type(action) is np.ndarray else action
        observation, reward, terminated, truncated, info = unpack(self.env.step(action), "step")
        if not (isinstance(reward, _NUMBERS) and math.isfinite(reward)):
            reward = read_values(reward, "reward", 1, self.steps).item()
        if type(terminated) not in _FLAGS or type(truncated) not in _FLAGS:
            terminated = read_values(terminated, "terminated", 1, self.steps).item()
            truncated = read_values(truncated, "truncated", 1, self.steps).item()
        self._see(observation, info, "step")
        if self.masks is not None and not (terminated or np.count_nonzero(self.masks)):
            self.masks = open_dead_ends(self.masks)
        self.totals += (reward := float(reward))
        if terminated or truncated:
            self.returns.append(self.totals)
            self.returned_lanes.append(0)
            self.longest = max(self.longest, self.clock + 1 - self.began)
        else:
            self._ongoing = True
        rows, masks, began = self.rows, self.masks, self.began
        return row, mask, taken, reward, terminated, truncated, rows, masks, began, self.clock

    def _see(self, observation: Any, info: Any, method: str) -> None:
        if type(info) is not dict and not isinstance(info, Mapping):
            refuse(method, "info", info, "a dict", self.steps)
        mask = info.get(MASK)
        if mask is None and self.reader.mask_columns is not None:
            mask = self._row(observation, method)[self.reader.mask_columns]
        if mask is None and self._ask_masks is not None:
            mask = self._ask_masks()
        self.masks = None if mask is None else self.actions.mask(mask)
        self.rows = self._row(observation, method) if self._flat else observation
        self.observation, self.info = observation, info

    def _row(self, observation: Any, method: str) -> Any:
        """Refuse a bad step as it comes, so that the good ones before it can still be taken."""
        reader = self.reader
        if type(observation) is int and not reader.shape:
            return observation
        try:
            row = read_observation(observation, reader.structure, reader.width)
        except ValueError as error:
            raise unreadable(method, self.steps, error) from error
        return row.copy() if reader.shape else row[0]
