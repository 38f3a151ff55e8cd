"""Irrelevant observations, for testing whether a method can ignore them."""

from typing import Any

import numpy as np
from gymnasium import Env, ObservationWrapper
from gymnasium.spaces import Box, Dict
from gymnasium.utils import RecordConstructorArgs

from sparse_lspi.envs.spaces import ActionRows, NamedBox

_MOST_DIMENSIONS = 1_000_000


class GaussianNoise(ObservationWrapper[Any, Any, Any], RecordConstructorArgs):
    """Appends standard normal numbers, drawn afresh at every step and named `noise0`, `noise1`...

    A `Box` becomes a flat `NamedBox`, and `ActionRows` gain columns. Any other observation keeps
    its structure, as the entry `state` of a `Dict` beside the entry `noise`. `env` is the
    environment to wrap, and `dimensions` is how many numbers to append.

    >>> import gymnasium
    >>> GaussianNoise(gymnasium.make("MountainCar-v0"), 2).observation_space.names
    ('x0', 'x1', 'noise0', 'noise1')
    """

    def __init__(self, env: Env[Any, Any], dimensions: int) -> None:
        RecordConstructorArgs.__init__(self, dimensions=dimensions)
        ObservationWrapper.__init__(self, env)
        if not isinstance(dimensions, int | np.integer) or not 1 <= dimensions <= _MOST_DIMENSIONS:
            raise ValueError(
                f"the number of noise dimensions must be a whole number from 1 to "
                f"{_MOST_DIMENSIONS:,}, not {dimensions!r}"
            )
        inner = env.observation_space
        self._rows = inner.shape[:1] if isinstance(inner, ActionRows) else ()
        self._noise = NamedBox(
            -np.inf, np.inf, (*self._rows, dimensions), [f"noise{i}" for i in range(dimensions)]
        )
        self._rng = np.random.default_rng()
        if isinstance(inner, Box):
            self.observation_space = self._widened(inner)
        else:
            self.observation_space = Dict([("state", inner), ("noise", self._noise)])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            # A stream of its own: a seed gives the same episodes with and without the noise.
            self._rng = np.random.default_rng(seed).spawn(1)[0]
        return super().reset(seed=seed, options=options)

    def observation(self, observation: Any) -> Any:
        noise = self._rng.standard_normal(self._noise.shape, dtype=np.float32)
        if isinstance(self.observation_space, Dict):
            return {"state": observation, "noise": noise}
        return self._append(observation, noise, self.observation_space.dtype)

    def _widened(self, inner: Box) -> NamedBox:
        dtype = np.result_type(inner.dtype, np.float32)
        low = self._append(inner.low, self._noise.low, dtype)
        high = self._append(inner.high, self._noise.high, dtype)
        columns = low.shape[-1] - len(self._noise.names)
        names = inner.names if isinstance(inner, NamedBox) else ()
        if len(names) != columns:
            names = tuple(f"x{i}" for i in range(columns))
        kind = ActionRows if self._rows else NamedBox
        return kind(low, high, low.shape, (*names, *self._noise.names), dtype)

    def _append(self, values: Any, noise: Any, dtype: Any) -> Any:
        return np.concatenate([np.reshape(values, (*self._rows, -1)), noise], axis=-1, dtype=dtype)
