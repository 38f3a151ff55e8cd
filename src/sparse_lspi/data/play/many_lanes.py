"""A vector environment as lanes, in any of Gymnasium's autoreset modes."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import AnyActions
from sparse_lspi.data.masks import open_dead_ends
from sparse_lspi.data.play.checking import as_number, entry, read_values, refuse, unpack, unreadable
from sparse_lspi.data.play.lanes import Lanes, Step
from sparse_lspi.data.play.policies import AnyPolicy, act_on_rows
from sparse_lspi.data.spaces import MASK


class ManyLanes(Lanes):
    """With next-step autoreset, a lane is idle for the step that only resets it."""

    def __init__(self, env: VectorEnv[Any, Any, Any], actions: AnyActions, seed: int | None):
        super().__init__(env, actions, seed)
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))

    def numbers(self, name: str) -> Array:
        found = np.full(self.count, np.nan)
        # Where a lane was reset within the step, the final info is the step's own.
        for info in self.info, entry(self.info, "final_info")[0] or {}:
            values, present = entry(info, name)
            for lane, value in enumerate(() if values is None else values):
                if value is not None and (present is None or present[lane]):
                    found[lane] = as_number(value, name)
        return found

    def retire(self, lanes: list[int]) -> bool:
        if not hasattr(self.env, "retire"):
            return False
        kept = np.ones(self.count, bool)
        kept[lanes] = False
        self.env.retire(~kept)
        self.rows, self.totals, self.began = self.rows[kept], self.totals[kept], self.began[kept]
        self.masks = None if self.masks is None else self.masks[kept]
        self.count, self._every, self._starting = len(self.rows), self._every[kept], None
        return True

    def _chooser(self, policy: AnyPolicy) -> Callable[[], Any]:
        def choose() -> Array:
            masks, rows = self.masks, self.rows.reshape(self.count, *self.reader.shape)
            if masks is not None and self._mode is AutoresetMode.NEXT_STEP:
                masks = masks | (self.began > self.clock)[:, None]  # An idle lane may take any.
            return np.array(act_on_rows(policy, self.reader, self.actions.form, rows, masks))

        return choose

    def _reset(self, seed: int | None) -> None:
        observations, info = unpack(self.env.reset(seed=seed), "reset")
        self.rows, self.masks = self._read(observations, info, "reset")
        self.totals, self.began = np.zeros(self.count), np.full(self.count, self.clock)

    def _step(self, actions: Array) -> Step:
        before, began = (self.rows, self.masks, actions.copy()), self.began
        stepped = self.env.step(self.actions.form.nested(actions))
        observations, rewards, terminated, truncated, info = unpack(stepped, "step")
        rewards = read_values(rewards, "reward", self.count, self.steps)
        terminated = read_values(terminated, "terminated", self.count, self.steps)
        truncated = read_values(truncated, "truncated", self.count, self.steps)
        rows, masks = self._read(observations, info, "step")
        masks = None if masks is None else open_dead_ends(masks)
        self.rows, self.masks, self.info = rows, masks, info
        self.totals += rewards * (began <= self.clock)
        if len(lanes := (ended := terminated | truncated).nonzero()[0]):
            self.returns += self.totals[lanes].tolist()
            self.returned_lanes += lanes.tolist()
            self.totals[lanes], self.began = 0.0, began.copy()
            self.began[lanes] = self.clock + 1 + (self._mode is AutoresetMode.NEXT_STEP)
            if self._mode is AutoresetMode.SAME_STEP:
                rows, masks = self._finals(ended, rows, masks, info)
            elif self._mode is AutoresetMode.DISABLED:
                self._reset_ended(ended)
        self._ongoing, self._starting = True, self.began == self.clock + 1
        return *before, rewards, terminated, truncated, rows, masks, began, self.clock

    def _finals(
        self, ended: Array, rows: Array, masks: Array | None, info: Any
    ) -> tuple[Array, Array | None]:
        """Where lanes have been reset already, what they saw as their episodes ended."""
        finals = entry(info, "final_obs")[0]
        if finals is None:
            refuse("step", "info", info, "one with final_obs, in same-step autoreset", self.steps)
        last = self._rows([finals[lane] for lane in np.flatnonzero(ended)], "step")
        rows = rows.astype(np.result_type(rows, last))
        rows[ended] = last
        if masks is not None:
            known = self._info_masks(entry(info, "final_info")[0] or {})
            masks = np.where(ended[:, None], True if known is None else known, masks)
            if known is None and self.reader.mask_columns is not None:
                masks[ended] = self.actions.masks(last[:, self.reader.mask_columns])
        return rows, masks

    def _reset_ended(self, ended: Array) -> None:
        observations, info = unpack(self.env.reset(options={"reset_mask": ended}), "reset")
        self.rows, fresh = self._read(observations, info, "reset")
        if fresh is not None or self.masks is not None:
            new, old = (True if given is None else given for given in (fresh, self.masks))
            self.masks = np.where(ended[:, None], new, old)

    def _read(self, observations: Any, info: Any, method: str) -> tuple[Array, Array | None]:
        if not isinstance(info, Mapping | list):
            refuse(method, "info", info, "a dict", self.steps)
        rows, masks = self._rows(observations, method), self._info_masks(info)
        if masks is None and self.reader.mask_columns is not None:
            masks = np.array(self.actions.masks(rows[:, self.reader.mask_columns]))
        if masks is None and self._ask_masks is not None:
            masks = self._read_masks(self._ask_masks())
        return rows, masks

    def _rows(self, observations: Any, method: str) -> Array:
        """Refuse a bad step as it comes, so that the good ones before it can still be taken."""
        try:
            rows = self.reader.rows(observations).copy()
            if rows.dtype.kind == "f" and not np.isfinite(rows).all():
                self.reader.flatten(rows[np.isfinite(rows).all(axis=1).argmin()])
        except ValueError as error:
            raise unreadable(method, self.steps, error) from error
        return rows

    def _info_masks(self, info: Any) -> Array | None:
        """A copy of the masks in `info`. Lanes that gave none allow every action."""
        given, present = entry(info, MASK)
        if given is None:
            return None
        masks = self._read_masks(given)
        if present is not None:
            masks[~present] = True
        return masks

    def _read_masks(self, given: Any) -> Array:
        if isinstance(given, list) or (isinstance(given, np.ndarray) and given.dtype.hasobject):
            every = np.ones(self.actions.mask_size, dtype=bool)
            return np.array([every if one is None else self.actions.mask(one) for one in given])
        return np.array(self.actions.masks(given))
