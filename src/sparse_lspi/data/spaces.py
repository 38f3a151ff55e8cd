"""Observations of any supported space as flat rows of named numbers.

The parts of a `Dict` are taken in the order of their sorted keys, so a row does not depend on how
the space or the observation happened to be built.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from sparse_lspi.envs.spaces import ActionRows, NamedBox
from sparse_lspi.limits import require_memory

Array: TypeAlias = NDArray[Any]
Space: TypeAlias = spaces.Space[Any]

_LEAVES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


def flatten(observation: Any) -> Array:
    """The numbers of one observation as a new vector."""
    if isinstance(observation, Mapping):
        observation = tuple(observation[key] for key in sorted(observation))
    if not isinstance(observation, tuple):
        return np.array(observation).ravel()
    if all(isinstance(part, int | float | np.generic) for part in observation):
        return np.array(observation)
    return np.concatenate([flatten(part) for part in observation])


def stack_parts(observations: Any) -> Array:
    """A vector environment's observations as one new array, one observation a row."""
    if isinstance(observations, Mapping):
        observations = tuple(observations[key] for key in sorted(observations))
    if not isinstance(observations, tuple):
        return np.array(observations)
    parts = [stack_parts(part) for part in observations]
    return np.hstack([part.reshape(len(part), -1) for part in parts])


def _leaves(space: Space, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(space, spaces.Dict):
        for key in sorted(space.spaces):
            yield from _leaves(space[key], f"{name}.{key}" if name else str(key))
    elif isinstance(space, spaces.Tuple):
        for position, part in enumerate(space.spaces):
            yield from _leaves(part, f"{name or 'x'}[{position}]")
    elif isinstance(space, _LEAVES):
        yield name, space
    else:
        raise ValueError(
            f"the observation space {space} is not supported: use Box, Discrete, MultiDiscrete, "
            "MultiBinary, or a Tuple or Dict of these"
        )


def _bounds(leaf: Any) -> tuple[Array, Array]:
    if isinstance(leaf, spaces.Box):
        low, high = leaf.low, leaf.high
    elif isinstance(leaf, spaces.MultiBinary):
        low, high = np.zeros(leaf.shape), np.ones(leaf.shape)
    else:
        low = leaf.start
        high = low + (leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec) - 1
    return np.ravel(low).astype(float), np.ravel(high).astype(float)


def _names(name: str, leaf: Any) -> list[str]:
    if isinstance(leaf, NamedBox) and len(leaf.shape) == 1:
        return [f"{name}.{column}" if name else column for column in leaf.names]
    if math.prod(leaf.shape) == 1:
        return [name or "x"]
    return [f"{name or 'x'}[{','.join(map(str, at))}]" for at in np.ndindex(leaf.shape)]


@dataclass(frozen=True, eq=False)
class Coordinates:
    """The columns that an observation space flattens to.

    For `ActionRows` these are the columns of one action's row. `levels` counts the values of each
    whole-numbered column, and is 0 for a continuous one.
    """

    space: Space
    names: tuple[str, ...]
    low: Array
    high: Array
    levels: Array

    @classmethod
    def of(cls, space: Space) -> "Coordinates":
        if isinstance(space, ActionRows):
            low, high = space.low.min(axis=0).astype(float), space.high.max(axis=0).astype(float)
            whole = np.full(len(low), space.dtype is not None and space.dtype.kind in "iub")
            names = space.names
        else:
            leaves = list(_leaves(space, ""))
            width = sum(math.prod(leaf.shape) for _, leaf in leaves)
            if not width:
                raise ValueError(f"the observation space {space} holds no numbers")
            # A long vector may be precomputed features for a small batch. A grid is raw input, and
            # its system would have a block for each of two actions at the least.
            weights = width * (2 if any(len(leaf.shape) > 1 for _, leaf in leaves) else 1)
            require_memory(
                8 * weights**2,
                f"one feature for each of an observation's {width:,} numbers",
                "reduce the observation (an image?) to a few measurements with a wrapper",
            )
            low, high = map(np.concatenate, zip(*(_bounds(s) for _, s in leaves), strict=True))
            whole = np.concatenate(
                [np.full(math.prod(s.shape), s.dtype.kind in "iub") for _, s in leaves]
            )
            names = tuple(column for name, leaf in leaves for column in _names(name, leaf))
        countable = whole & (high / 2 - low / 2 < 2**30)
        levels = np.zeros(len(low), dtype=np.int64)
        levels[countable] = high[countable] - low[countable] + 1
        return cls(space, names, low, high, levels)

    @property
    def size(self) -> int:
        return len(self.names)

    @cached_property
    def action_rows(self) -> int:
        """How many rows an observation has, one per action; 0 for an ordinary observation."""
        return self.space.shape[0] if isinstance(self.space, ActionRows) else 0

    @cached_property
    def width(self) -> int:
        """How many numbers one observation holds."""
        return self.size * max(self.action_rows, 1)

    def flatten(self, observation: Any) -> Array:
        """One observation as a vector, checked for its length."""
        row = observation.ravel() if type(observation) is np.ndarray else flatten(observation)
        if row.dtype.kind not in "fiub":
            raise ValueError(f"the observation must be made of numbers, not {observation!r}")
        if row.size != self.width:
            raise ValueError(
                f"the observation has {row.size} numbers, but the observation space "
                f"{self.space} has {self.width}"
            )
        return row

    def unflatten(self, row: Array) -> Any:
        """The observation as the environment gives it; one of the `ActionRows` stays a row."""
        if not isinstance(self.space, spaces.Box):
            return _unflatten(self.space, iter(row.tolist()))
        shape = self.space.shape if row.size == self.width else row.shape
        return row.astype(self.space.dtype).reshape(shape)

    def is_stacked(self, observation: Any) -> bool:
        """Whether this is a stack of observations, as a vector environment gives them."""
        space: Any = self.space
        while isinstance(space, spaces.Dict | spaces.Tuple):
            if isinstance(observation, list):
                return True
            key: Any = next(iter(space.spaces)) if isinstance(space, spaces.Dict) else 0
            space, observation = space[key], observation[key]
        return np.ndim(observation) > len(space.shape)

    def check(self, observations: Array, what: str) -> None:
        """Refuse a stack of observations that cannot come from this space."""
        if math.prod(observations.shape[1:]) != self.width:
            raise ValueError(
                f"{what} has rows of shape {observations.shape[1:]}, but an observation of "
                f"{self.space} has {self.width} numbers"
            )


def _unflatten(space: Any, numbers: Iterator[float]) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _unflatten(space[key], numbers) for key in sorted(space.spaces)}
    if isinstance(space, spaces.Tuple):
        return tuple(_unflatten(part, numbers) for part in space.spaces)
    if isinstance(space, spaces.Discrete):
        return int(next(numbers))
    return np.fromiter(numbers, space.dtype, math.prod(space.shape)).reshape(space.shape)
