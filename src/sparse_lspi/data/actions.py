"""An action space as a numbered list of actions, and the choice between that and components."""

import itertools
import math
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces

from sparse_lspi.arrays import Array
from sparse_lspi.data.composite import Layout, each_mask, flags_of_parts
from sparse_lspi.data.factored import FactoredActions, nested_action
from sparse_lspi.data.masks import legal_actions, read_mask, require_legal, stack_flags
from sparse_lspi.data.spaces import Space
from sparse_lspi.envs.labelled import Labels
from sparse_lspi.limits import as_count

MOST_ACTIONS = 8192
FEW_ACTIONS = 64
"""Up to this many joint actions of several categories are listed by default."""
GRID = 3
"""Points per dimension of a `Box` action that has to be listed: both ends and the middle."""


class JointMask(np.ndarray[Any, np.dtype[np.bool_]]):
    """A mask known to hold one flag per action.

    Its length cannot always tell: MultiDiscrete([2, 2]) has four actions, and four flags when
    its components' masks are laid end to end.
    """


class Actions:
    """Numbers the actions of a `space` from 0; those of a `Box` on `grid` points a dimension.

    An index is an action's place in the list, which is `table`, of length `size`.

    >>> actions = Actions(spaces.Box(-2, 2, (1,)), grid=5)
    >>> actions.action(3).tolist(), actions.indices(np.array([[0.9]])).tolist()
    ([1.0], [3])
    """

    def __init__(self, space: Space, grid: int | None = None) -> None:
        self.space, self.grid = space, GRID if grid is None else grid
        self._parts = FactoredActions(space)
        self._axes, self.form = _axes(self._parts, self.grid), self._parts.form
        if isinstance(space, Labels):
            self.table: Array = _label_table(space)
        else:
            points = np.array(list(itertools.product(*self._axes)), dtype=space.dtype)
            self.table = points if self.form.layout else points.reshape(-1, *(space.shape or ()))
        self.size = self.mask_size = len(self.table)
        self._scalars = self.table.tolist() if isinstance(space, spaces.Discrete) else None
        # For each action, where its categories stand in their masks laid end to end.
        self._needed: Array | None = None
        if self._parts.mask_size and self._scalars is None:
            numbers = self._parts.indices(self.table).astype(np.intp)[:, self._parts.categories]
            self._needed = np.ascontiguousarray((numbers + self._parts.offsets).T)

    @cached_property
    def portable(self) -> partial[Any]:
        """`action`, as a function that needs numpy alone."""
        listed = partial(listed_action, table=self._scalars or self.table)
        if self.form.layout is None:
            return listed
        return partial(nested_action, decode=listed, layout=self.form.layout)

    @cached_property
    def portable_mask(self) -> partial[Array]:
        """`mask`, as a function that needs numpy alone."""
        return partial(listed_mask, size=self.size, needed=self._needed, layout=self.form.layout)

    def action(self, index: Any) -> Any:
        """The action with this number, as the environment takes it."""
        return self.portable(index)

    def actions(self, indices: Array) -> Array:
        """The actions with these numbers, as a batch holds them."""
        return np.asarray(self.table.take(indices, axis=0))

    def indices(self, actions: Array) -> Array:
        """The number of each action; a `Box` action goes to its nearest grid point."""
        if isinstance(self.space, Labels):
            labels, index = np.reshape(actions, len(actions)), np.full(len(actions), -1)
            for number, label in enumerate(self.space.labels):
                index[labels == label] = number
            for row in np.flatnonzero(index < 0)[:1]:
                raise ValueError(
                    f"actions row {row} is {labels.item(row)!r}, which is not in {self.space}"
                )
            return index
        values = self._parts.values(actions)
        index = np.zeros(len(values), dtype=np.intp)
        for axis, column in zip(self._axes, values.T, strict=True):
            index = index * len(axis) + np.searchsorted((axis[1:] + axis[:-1]) / 2, column)
        return index

    def mask(self, mask: Any) -> Array:
        """One mask as a new boolean for each action.

        A space with components may also give one mask for each, as a tuple or a dict (Gymnasium)
        or laid end to end (sb3-contrib).
        """
        if self._needed is None:
            return read_mask(mask, self.size, None)
        needed = None if isinstance(mask, JointMask) else self._needed
        return listed_mask(mask, self.size, needed, self.form.layout).view(JointMask)

    def masks(self, masks: Any) -> Array:
        """`mask` for a stack of masks, whose memory the result may share."""
        if self.form.is_nested(masks):
            masks = np.array([self.mask(mask) for mask in each_mask(masks)]).view(JointMask)
        needed = None if isinstance(masks, JointMask) else self._needed
        legal = legal_actions(np.atleast_2d(stack_flags(masks)), self.size, needed)
        return legal if self._needed is None else legal.view(JointMask)

    def require_legal(self, masks: Array) -> Array:
        """Refuse a mask, or a stack of them, that leaves nothing to choose."""
        return require_legal(masks)

    def allows(self, indices: Any, masks: Array) -> Any:
        """Whether a mask allows an index, for one of each or for stacks."""
        return masks[indices] if masks.ndim == 1 else masks[np.arange(len(masks)), indices]

    def draw(self, rng: np.random.Generator, mask: Array | None = None) -> int:
        """The number of an action drawn uniformly from the legal ones."""
        if mask is None:
            return int(rng.random() * self.size)
        legal = require_legal(mask).nonzero()[0]
        return int(legal[int(rng.random() * len(legal))])

    def draw_many(self, rng: np.random.Generator, count: int, masks: Array | None = None) -> Array:
        """`count` such numbers, one for each of the `masks`."""
        scores = 1 + rng.random((count, self.size))
        legal = True if masks is None else require_legal(masks)
        return np.asarray((scores * legal).argmax(axis=1))

    def fits(self, space: Space) -> bool:
        """Whether every number is the same action in another space."""
        try:
            other = Actions(space, self.grid)
        except ValueError:
            return False
        alike = self.form.keys == other.form.keys or not (self.form.layout or other.form.layout)
        return alike and bool(self.table.tolist() == other.table.tolist())

    def name(self, index: int) -> str:
        return str(self.form.plain(self.table[index]))


AnyActions: TypeAlias = Actions | FactoredActions


def actions_for(space: Space, grid: int | None = None) -> AnyActions:
    """The actions of a space: listed if they are few or a `grid` asks for it, or else factored.

    >>> [type(actions_for(spaces.Box(-1, 1, (2,)), grid)).__name__ for grid in (None, 5)]
    ['FactoredActions', 'Actions']
    """
    factored = FactoredActions(space)
    if not (factored.ordered.any() or isinstance(space, spaces.Discrete)):
        listed = math.prod(factored.levels.tolist()) <= (MOST_ACTIONS if grid else FEW_ACTIONS)
    else:
        listed = grid is not None or isinstance(space, spaces.Discrete)
    return Actions(space, grid) if listed else factored


def listed_action(index: int, table: Any) -> Any:
    """An entry of a list of plain actions, or a copy of one of an array's."""
    return table[index] if type(table) is list else table[index, ...].copy()


def listed_mask(mask: Any, size: int, needed: Array | None, layout: Layout | None) -> Array:
    """One mask, in any form that an environment gives, as a new flag for each action."""
    return read_mask(mask if layout is None else flags_of_parts(mask, layout), size, needed)


def _axes(parts: FactoredActions, grid: int) -> list[Array]:
    """The values that each component of an action can take."""
    space, box = parts.space, parts.ordered.any()
    counts = np.where(
        parts.ordered, as_count(grid, "action_grid", 2) if box else 0, parts.levels
    ).tolist()
    if math.prod(counts) > MOST_ACTIONS:
        advice = "; leave action_grid unset to choose each component by itself" if box else ""
        raise ValueError(
            f"the action space {space} has {math.prod(counts):,} actions; "
            f"at most {MOST_ACTIONS:,} can be listed{advice}"
        )
    return [
        np.unique(np.linspace(low, high, count).astype(part.dtype)).astype(float)
        if isinstance(part, spaces.Box)
        else low + np.arange(count)
        for low, high, count, part in zip(
            parts.low, parts.high, counts, parts.form.owners, strict=True
        )
    ]


def _label_table(space: Labels) -> Array:
    table = np.array(space.labels)
    if table.dtype.hasobject or tuple(table.tolist()) != space.labels:
        raise ValueError(f"the labels of actions must be all text or all numbers, not {space}")
    return table
