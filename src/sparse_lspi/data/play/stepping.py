"""Stepping one environment: every value that it returns is checked here."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NoReturn

import gymnasium
import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import AnyActions
from sparse_lspi.data.masks import open_dead_ends
from sparse_lspi.data.play.policies import Policy
from sparse_lspi.data.reading import quoted
from sparse_lspi.data.spaces import MASK, holds_mask

_RETURNS = {
    "reset": ("observation", "info"),
    "step": ("observation", "reward", "terminated", "truncated", "info"),
}
_FLAGS = bool, np.bool_


class Stepper:
    """Calls `reset` and `step`, and reads the legal actions. `steps` counts the calls of `step`.

    The mask is `info["action_mask"]`, or else a `Dict` observation's `action_mask`, or else the
    result of a method `action_masks()`.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], actions: AnyActions) -> None:
        self.steps = 0
        self._env, self._actions = env, actions
        self._observed = holds_mask(env.observation_space)
        self._method: Callable[[], Any] | None = None
        with suppress(AttributeError):
            self._method = env.get_wrapper_attr("action_masks")

    def reset(self, seed: int | None) -> tuple[Any, Array | None]:
        """The first observation and its mask."""
        observation, info = unpack(self._env.reset(seed=seed), "reset")
        return observation, self._mask(observation, info, "reset")

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Array | None]:
        """The observation, the reward, whether it terminated or was truncated, and the mask."""
        self.steps += 1
        observation, reward, terminated, truncated, info = unpack(self._env.step(action), "step")
        if not (isinstance(reward, float) and math.isfinite(reward)):
            reward = self._reward(reward)
        if type(terminated) not in _FLAGS or type(truncated) not in _FLAGS:
            terminated = read_values(terminated, "terminated", 1, self.steps).item()
            truncated = read_values(truncated, "truncated", 1, self.steps).item()
        mask = self._mask(observation, info, "step")
        if mask is not None and not (terminated or np.count_nonzero(mask)):
            mask = open_dead_ends(mask)
        return observation, reward, terminated, truncated, mask

    def play(self, policy: Policy, seed: int | None) -> Iterator[tuple[Any, float, bool]]:
        """From the reset on: each observation, the return so far, and whether that was the end."""
        (observation, mask), total, ended = self.reset(seed), 0.0, False
        yield observation, total, ended
        while not ended:
            action = policy.act(observation, mask)
            observation, reward, terminated, truncated, mask = self.step(action)
            total, ended = total + reward, terminated or truncated
            yield observation, total, ended

    def _reward(self, reward: Any) -> float:
        if isinstance(reward, int | np.integer | np.float32) and math.isfinite(reward):
            return float(reward)
        return float(read_values(reward, "reward", 1, self.steps).item())

    def _mask(self, observation: Any, info: Any, method: str) -> Array | None:
        if type(info) is not dict and not isinstance(info, Mapping):
            refuse(method, "info", info, "a dict", self.steps)
        mask = info.get(MASK)
        if mask is None and self._observed and isinstance(observation, Mapping):
            mask = observation.get(MASK)
        if mask is None and self._method is not None:
            mask = self._method()
        return None if mask is None else self._actions.mask(mask)


def unpack(result: Any, method: str) -> Any:
    """What `reset` or `step` returned, if it has the right number of values."""
    if not isinstance(result, tuple | list) or len(result) != len(_RETURNS[method]):
        raise ValueError(
            f"the environment's {method} must return ({', '.join(_RETURNS[method])}), as Gymnasium "
            f"asks, but it returned {quoted(result)}"
        )
    return result


def read_values(given: Any, name: str, count: int, step: int) -> Array:
    """A step's `count` rewards as new finite floats, or its flags as new booleans."""
    reward = name == "reward"
    with suppress(TypeError, ValueError):
        values = np.asarray(given).reshape(count)
        if values.dtype.kind == "b" and not reward:
            return values.copy()
        if values.dtype.kind in "fiubO":
            numbers = values.astype(float)
            if reward and np.isfinite(numbers).all():
                return numbers
            if not reward and ((numbers == 0) | (numbers == 1)).all():
                return numbers.astype(bool)
    wanted = "one finite number" if reward else "true or false"
    refuse("step", name, given, wanted + " for each lane" * (count > 1), step)


def refuse(method: str, name: str, value: Any, wanted: str, step: int) -> NoReturn:
    raise ValueError(
        f"the environment's {method} returned the {name} {quoted(value)} at step {step}, "
        f"but it must be {wanted}"
    )


def unreadable(method: str, step: int, error: ValueError) -> ValueError:
    """The error for an observation that does not fit its space."""
    return ValueError(f"in what the environment's {method} returned at step {step}, {error}")
