"""Observations of any supported space as flat rows of named numbers.

The parts of a `Dict` are taken in the order of their sorted keys, so a row does not depend on how
the space or the observation happened to be built.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, TypeAlias, TypeGuard

import numpy as np
from gymnasium import spaces

from sparse_lspi.arrays import Array
from sparse_lspi.data.masks import open_dead_ends
from sparse_lspi.data.reading import (
    Structure,
    read_observation,
    read_observations,
    same_layout,
)
from sparse_lspi.data.tables.frames import plain_columns, plain_row
from sparse_lspi.envs.labelled import Labels, Number
from sparse_lspi.envs.spaces import ActionRows, NamedBox
from sparse_lspi.limits import require_memory

Space: TypeAlias = spaces.Space[Any]

MASK = "action_mask"
"""The key of the legal actions, in an `info` or in a `Dict` observation."""
_LEAVES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


class WithPast(spaces.Tuple[Any]):
    """An observation and an agent's memory, whose inputs keep their own names."""


def sorted_keys(keys: Iterable[Any]) -> list[Any]:
    """The order of a dict's parts in a flat row."""
    return sorted(keys, key=lambda key: (isinstance(key, str), key))


def holds_mask(space: Space) -> TypeGuard[spaces.Dict]:
    """Whether the observations of this space hold the legal actions."""
    return isinstance(space, spaces.Dict) and MASK in space.spaces


def flatten(observation: Any) -> Array:
    """The numbers of one observation as a new vector, where its space is not at hand."""
    if isinstance(observation, Mapping):
        observation = tuple(observation[key] for key in sorted_keys(observation))
    if not isinstance(observation, tuple | list):
        return np.array(observation).ravel()
    if all(isinstance(part, int | float | np.generic) for part in observation):
        return np.array(observation)
    return np.concatenate([flatten(part) for part in observation])


@dataclass(frozen=True, eq=False)
class Reader:
    """Reads the observations of a `space` of any size, whatever container or dtype holds them."""

    space: Space
    actions: Any = field(default=None, kw_only=True)
    """Those that a mask in the observation is for. They tell a stack of masks from a grid."""

    @cached_property
    def structure(self) -> Structure:
        """The space in plain values, as `data.reading` describes."""
        return _structure(self.space, "")

    @cached_property
    def width(self) -> int:
        """How many numbers one observation's flat row holds."""
        return sum(_width(leaf) for _, leaf in _leaves(self.space, ""))

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The shape in which a batch holds one observation."""
        plain = self.structure[0] in ("array", "named")
        return tuple(self.space.shape or ()) if plain else (self.width,)

    @cached_property
    def portable(self) -> partial[Array]:
        """`flatten`, as a function that needs numpy alone."""
        return partial(read_observation, structure=self.structure, width=self.width)

    @cached_property
    def mask_columns(self) -> slice | None:
        """Where a flat row holds the legal actions, if the observation has an `action_mask`."""
        if not holds_mask(self.space):
            return None
        keys = sorted_keys(self.space.spaces)
        widths = [Reader(self.space[key]).width for key in keys[: keys.index(MASK) + 1]]
        shape, end = self.space[MASK].shape or (), sum(widths)
        if len(shape) > 1 and self.actions is not None:
            try:
                self.actions.mask(np.ones(shape, bool))
            except ValueError:  # One for each of several frames, of which the last is the present.
                return slice(end - widths[-1] // shape[0], end)
        return slice(end - widths[-1], end)

    def flatten(self, observation: Any) -> Array:
        """One observation as a flat row of finite numbers, which may share its memory."""
        try:
            return read_observation(observation, self.structure, self.width)
        except ValueError:
            named = hasattr(observation, "keys") or hasattr(observation, "_asdict")
            if not (named and self._is_a_table):
                raise
        return self.portable(plain_row(observation, self.structure))

    def rows(self, observations: Any) -> Array:
        """Flat rows from a list of observations, a data frame, a dict of columns, or an array."""
        try:
            return read_observations(observations, self.structure, self.width)
        except ValueError:
            if not (hasattr(observations, "columns") and self._is_a_table):
                raise
        plain = plain_columns(observations, self.structure)
        return read_observations(plain, self.structure, self.width)

    @cached_property
    def _is_a_table(self) -> bool:
        """Whether the space may be that of a table, whose cells can hold text such as $1,200."""
        parts = self.space.values() if isinstance(self.space, spaces.Dict) else [None]
        return all(isinstance(part, spaces.Box | spaces.Discrete) for part in parts)

    @cached_property
    def encodes(self) -> bool:
        """Whether labels or missing values make a flat row other than the observation's numbers."""
        leaves = _leaves(self.space, "")
        return any(isinstance(leaf, Labels) or _may_be_missing(leaf) for _, leaf in leaves)

    def mask_in(self, observation: Any) -> Array | None:
        """The `action_mask` inside an observation, if its space has one."""
        columns = self.mask_columns
        return None if columns is None else open_dead_ends(self.flatten(observation)[columns])

    def unflatten(self, row: Array) -> Any:
        """The observation as the environment gives it; one of the `ActionRows` stays a row."""
        if not isinstance(self.space, spaces.Box) or isinstance(self.space, Number):
            return _unflatten(self.space, iter(row.tolist()))
        shape = self.space.shape if row.size == self.width else row.shape
        return row.astype(self.space.dtype).reshape(shape)

    def is_stacked(self, observation: Any) -> bool:
        """Whether this is a stack of observations, as a vector environment gives them."""
        try:
            self.flatten(observation)
        except ValueError:
            return getattr(observation, "shape", None) != self.shape
        space: Any = self.space  # It may still be a stack of one.
        while isinstance(space, spaces.Dict | spaces.Tuple):
            key: Any = next(iter(space.spaces)) if isinstance(space, spaces.Dict) else 0
            if isinstance(observation, np.ndarray) or (key != 0 and key not in observation):
                return np.ndim(observation) > 1
            space, observation = space[key], observation[key]
        return np.ndim(observation) > len(space.shape)

    def check(self, observations: Array, what: str) -> None:
        """Refuse a stack of observations that cannot come from this space."""
        if not same_layout(observations.shape[1:], self.shape):
            raise ValueError(
                f"{what} has rows of shape {observations.shape[1:]}, but an observation of "
                f"{self.space} has {self.width} numbers in the shape {self.shape}"
            )

    def reads(self, other: Space) -> bool:
        """Whether each number means the same in `other`. A `Box` may have other bounds."""
        own, theirs = list(_leaves(self.space, "")), list(_leaves(other, ""))
        return [name for name, _ in own] == [name for name, _ in theirs] and all(
            _alike(mine, leaf) for (_, mine), (_, leaf) in zip(own, theirs, strict=True)
        )


@dataclass(frozen=True, eq=False)
class Coordinates(Reader):
    """The columns that an observation space flattens to, with their `names` and bounds.

    For `ActionRows` these are the columns of one action's row. `levels` counts the values of each
    whole-numbered column, and is 0 for a continuous one.

    >>> space = spaces.Dict(site=Labels(["coast", "inland"]), wear=Number(fill=0.5))
    >>> columns = Coordinates.of(space)
    >>> columns.names
    ('site=coast', 'site=inland', 'wear', 'wear missing')
    >>> columns.flatten({"wear": None, "site": "coast"}).tolist()
    [1.0, 0.0, 0.5, 1.0]
    """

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
            leaves, width = list(_leaves(space, "")), Reader(space).width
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
            ranges = zip(*(_ranges(leaf) for _, leaf in leaves), strict=True)
            low, high, whole = map(np.concatenate, ranges)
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
    def inputs(self) -> dict[str, list[int]]:
        """Each input's columns. A category's flags are one input, as are a number and its flag."""
        owners: list[str] = list(self.names) if self.action_rows else []
        for name, leaf in () if self.action_rows else _leaves(self.space, ""):
            single = isinstance(leaf, Labels | Number)
            owners += [name or "x"] * _width(leaf) if single else _names(name, leaf)
        inputs: dict[str, list[int]] = {}
        for column, owner in enumerate(owners):
            inputs.setdefault(owner, []).append(column)
        return inputs

    def owners(self, columns: Array | None) -> list[str]:
        """The inputs that these columns belong to; all of them for None."""
        read = set(range(self.size) if columns is None else columns.tolist())
        return [name for name, own in self.inputs.items() if not read.isdisjoint(own)]

    @cached_property
    def parts(self) -> list[tuple[slice, Space]]:
        """The columns and the space of each part of the observation; none for `ActionRows`."""
        leaves = [] if self.action_rows else [leaf for _, leaf in _leaves(self.space, "")]
        ends = np.cumsum([_width(leaf) for leaf in leaves]).tolist()
        return [
            (slice(end - _width(leaf), end), leaf) for end, leaf in zip(ends, leaves, strict=True)
        ]

    @cached_property
    def labels(self) -> dict[str, tuple[Any, ...]]:
        """The labels of each input that is a category, in the order of its columns."""
        leaves = _leaves(self.space, "")
        return {name or "x": leaf.labels for name, leaf in leaves if isinstance(leaf, Labels)}


def _members(space: Any, name: str) -> list[tuple[Any, str, Space]]:
    """The key, the name and the space of each part of a Dict or a Tuple."""
    if isinstance(space, WithPast):
        return [(i, "", part) for i, part in enumerate(space.spaces)]
    if isinstance(space, spaces.Tuple):
        return [(i, f"{name or 'x'}[{i}]", part) for i, part in enumerate(space.spaces)]
    keys = sorted_keys(space.spaces)
    return [(key, f"{name}.{key}" if name else str(key), space[key]) for key in keys]


def _leaves(space: Space, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for _, inner, part in _members(space, name):
            yield from _leaves(part, inner)
    elif isinstance(space, _LEAVES):
        yield name, space
    elif type(space).__name__ == "MissionSpace":
        raise ValueError(
            f"the observation's {name!r} is text, which an agent cannot read; keep the grid alone "
            "with minigrid.wrappers.ImgObsWrapper(env)"
        )
    else:
        drop = f", or leave {name!r} out with gymnasium.wrappers.FilterObservation" if name else ""
        raise ValueError(
            f"the observation space {space} is not supported: use Box, Discrete, MultiDiscrete, "
            f"MultiBinary, or a Tuple or Dict of these{drop}"
        )


def _structure(space: Any, name: str) -> Structure:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = tuple((key, _structure(part, inner)) for key, inner, part in _members(space, name))
        return "dict" if isinstance(space, spaces.Dict) else "tuple", name, parts
    next(_leaves(space, name))  # Refuses what is not supported.
    if isinstance(space, Labels):
        return "labels", name, {label: i for i, label in enumerate(space.labels)}
    if isinstance(space, Number):
        return "number", name, space.fill
    if isinstance(space, NamedBox) and len(space.shape) == 1:
        return "named", name, space.names
    return "array", name, tuple(map(int, space.shape))


def _may_be_missing(leaf: Any) -> bool:
    return isinstance(leaf, Number) and leaf.fill is not None


def _width(leaf: Any) -> int:
    if isinstance(leaf, Labels):
        return len(leaf.labels)
    return int(math.prod(leaf.shape)) + _may_be_missing(leaf)


def _ranges(leaf: Any) -> tuple[Array, Array, Array]:
    """The least and greatest value of each of a leaf's columns, and whether it is whole."""
    whole = np.full(_width(leaf), leaf.dtype.kind in "iub")
    if isinstance(leaf, Labels | spaces.MultiBinary):
        low, high = np.zeros(len(whole)), np.ones(len(whole))
    elif _may_be_missing(leaf):
        low, high = np.array([[min(leaf.low, leaf.fill), 0], [max(leaf.high, leaf.fill), 1]])
        whole = np.array([whole[0] and leaf.fill % 1 == 0, True])
    elif isinstance(leaf, spaces.Box):
        low, high = leaf.low, leaf.high
    else:
        low = np.asarray(leaf.start, dtype=float)
        high = low + (leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec) - 1
    return np.ravel(low).astype(float), np.ravel(high).astype(float), whole


def _names(name: str, leaf: Any) -> list[str]:
    if isinstance(leaf, NamedBox) and len(leaf.shape) == 1:
        return [f"{name}.{column}" if name else column for column in leaf.names]
    name = name or "x"
    if isinstance(leaf, Labels):
        return [f"{name} missing" if v is None else f"{name}={v}" for v in leaf.labels]
    if math.prod(leaf.shape) == 1:
        return [name, f"{name} missing"][: _width(leaf)]
    return [f"{name}[{','.join(map(str, at))}]" for at in np.ndindex(leaf.shape)]


def _alike(one: Any, other: Any) -> bool:
    if isinstance(one, Labels) or isinstance(other, Labels):
        return getattr(one, "labels", None) == getattr(other, "labels", None)
    if isinstance(one, NamedBox) and isinstance(other, NamedBox) and one.names != other.names:
        return False
    boxes = isinstance(one, spaces.Box) or isinstance(other, spaces.Box)
    return (
        [side for side in one.shape if side != 1] == [side for side in other.shape if side != 1]
        and getattr(one, "fill", None) == getattr(other, "fill", None)
        and (boxes or np.array_equal(_ranges(one), _ranges(other)))
    )


def _unflatten(space: Any, numbers: Iterator[float]) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _unflatten(space[key], numbers) for key in sorted_keys(space.spaces)}
    if isinstance(space, spaces.Tuple):
        return tuple(_unflatten(part, numbers) for part in space.spaces)
    if isinstance(space, Labels):
        flags = [next(numbers) for _ in space.labels]
        return space.labels[flags.index(max(flags))]
    if isinstance(space, Number):
        number = (float if np.dtype(space.dtype).kind == "f" else int)(next(numbers))
        return math.nan if _may_be_missing(space) and next(numbers) else number
    if isinstance(space, spaces.Discrete):
        return int(next(numbers))
    return np.fromiter(numbers, space.dtype, math.prod(space.shape)).reshape(space.shape)
