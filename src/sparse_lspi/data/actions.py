"""An action space as a numbered list of actions."""

import itertools
import math
from typing import Any

import numpy as np
from gymnasium import spaces

from sparse_lspi.data.spaces import Array, Space
from sparse_lspi.limits import as_count

MOST_ACTIONS = 1024
MOST_BOX_DIMENSIONS = 4
GRID = 3
"""Default points per dimension of a `Box` action: both ends and the middle."""


class JointMask(np.ndarray[Any, np.dtype[np.bool_]]):
    """A mask known to hold one flag per action.

    Its length cannot always tell: MultiDiscrete([2, 2]) has four actions, and four flags when
    its components' masks are laid end to end.
    """


class Actions:
    """Numbers the actions of a Discrete, a small MultiDiscrete, or a `Box` on a grid, from 0."""

    def __init__(self, space: Space, grid: int = GRID) -> None:
        self.space, self.grid = space, grid
        self._axes = _axes(space, grid)
        points = np.array(list(itertools.product(*self._axes)), dtype=space.dtype)
        self.table: Array = points.reshape(len(points), *(space.shape or ()))
        self.size = len(self.table)
        self._scalars = self.table.tolist() if isinstance(space, spaces.Discrete) else None
        # For each action, where its components stand in their masks laid end to end.
        self._flags_needed: Any = None
        if isinstance(space, spaces.MultiDiscrete):
            sizes = space.nvec.ravel().tolist()
            offsets = np.cumsum([0, *sizes[:-1]])[:, None]
            self._flags_needed = np.indices(sizes).reshape(len(sizes), -1) + offsets

    def action(self, index: int) -> Any:
        """Action number `index`, as the environment takes it."""
        return self._scalars[index] if self._scalars else self.table[index, ...].copy()

    def indices(self, actions: Array) -> Array:
        """The number of each action; a `Box` action goes to its nearest grid point."""
        if math.prod(actions.shape[1:]) != len(self._axes):
            raise ValueError(
                f"actions has rows of shape {actions.shape[1:]}, which does not fit {self.space}"
            )
        columns = actions.reshape(len(actions), -1).T
        index = np.zeros(len(actions), dtype=np.intp)
        for axis, column in zip(self._axes, columns, strict=True):
            nearest = np.searchsorted((axis[1:] + axis[:-1]) / 2, column)
            wrong = np.flatnonzero(axis[nearest] != column)
            if len(wrong) and not isinstance(self.space, spaces.Box):
                raise ValueError(
                    f"actions row {wrong[0]} is {actions[wrong[0]]}, which is not in {self.space}"
                )
            index = index * len(axis) + nearest
        return index

    def mask(self, mask: Any) -> Array:
        """A mask as one new boolean per action, along the last axis.

        A MultiDiscrete space may also give one mask per component, as a tuple (Gymnasium) or laid
        end to end (sb3-contrib).
        """
        per_component = self._flags_needed is not None
        if per_component and isinstance(mask, JointMask):
            return mask.copy()
        if per_component and isinstance(mask, tuple) and np.ndim(mask[0]):
            mask = np.concatenate(mask, axis=-1)
        flags = np.array(mask, dtype=bool, ndmin=1)
        if per_component and flags.shape[-1] == sum(map(len, self._axes)):
            return np.asarray(flags[..., self._flags_needed].all(axis=-2)).view(JointMask)
        if flags.shape[-1] != self.size:
            raise ValueError(
                f"an action mask has {flags.shape[-1]} entries, but there are {self.size} actions"
            )
        return flags

    def name(self, index: int) -> str:
        return str(self.table[index].tolist())


def _axes(space: Space, grid: int) -> list[Array]:
    """The values that each component of an action can take."""
    if isinstance(space, spaces.Box):
        low, high = space.low.ravel().astype(float), space.high.ravel().astype(float)
        if len(low) > MOST_BOX_DIMENSIONS or max(np.abs(low).max(), np.abs(high).max()) > 1e30:
            raise ValueError(
                f"the continuous action space {space} cannot be put on a grid: it needs finite "
                f"bounds and at most {MOST_BOX_DIMENSIONS} dimensions"
            )
        counts = [as_count(grid, "action_grid", 2)] * len(low)
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        low = np.ravel(space.start).astype(float)
        high, counts = low + sizes - 1, sizes.tolist()
    else:
        raise ValueError(
            f"the action space {space} is not supported: use Discrete, MultiDiscrete or Box"
        )
    if math.prod(counts) > MOST_ACTIONS:
        raise ValueError(
            f"the action space {space} has {math.prod(counts):,} actions; "
            f"at most {MOST_ACTIONS:,} are supported"
        )
    return [
        np.unique(np.linspace(*axis).astype(space.dtype)).astype(float)
        if isinstance(space, spaces.Box)
        else axis[0] + np.arange(axis[2])
        for axis in zip(low, high, counts, strict=True)
    ]
