"""Actions that are chosen one component at a time, since there are too many to list."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from gymnasium import spaces

from sparse_lspi.arrays import Array
from sparse_lspi.data.composite import Form, Layout, each_mask, flags_of_parts, nest
from sparse_lspi.data.masks import fill_idle, read_flags, require_legal, stack_flags
from sparse_lspi.data.spaces import Space
from sparse_lspi.envs.labelled import Labels

_OVERSHOOT = 0.25
"""The share of its range by which a logged `Box` action may pass a bound, as noise makes it do."""
_LARGEST_BOUND = 1e30


class FactoredActions:
    """The actions of a space with components, never enumerated.

    An index is a float row with one entry for each of the `components`. For an `ordered` one (of
    a `Box`) that is its position in [0, 1] between `low` and `high`, and for a category its number
    from 0. `levels` counts a component's values, and is 0 for a continuous one. A mask holds the
    flags of the categories end to end; each category's begin at its entry of `offsets`. A stack of
    `Tuple` or `Dict` actions is flat rows, which the `form` converts.

    >>> actions = FactoredActions(spaces.Box(0, 10, (2,), np.int64))
    >>> actions.action(np.array([0.27, 1.0])).tolist()
    [3, 10]
    >>> actions.indices(np.array([[5, 0]])).tolist()
    [[0.5, 0.0]]
    """

    def __init__(self, space: Space) -> None:
        self.space, self.form = space, Form(space)
        described = map(np.concatenate, zip(*map(_describe, self.form.parts.values()), strict=True))
        self.low, self.high, self._whole, self.ordered = described
        self.components = len(self.low)
        self.levels = ((self.high - self.low + 1) * self._whole).astype(np.int64)
        self.categories = np.flatnonzero(~self.ordered)
        counts = self.levels[self.categories]
        self.offsets, self.mask_size = np.cumsum(counts) - counts, int(counts.sum())
        self._unit = np.where(self.ordered, self.high - self.low, 1.0)

    @cached_property
    def portable(self) -> partial[Any]:
        """`action`, as a function that needs numpy alone."""
        if self.form.layout is None:
            return self._decode
        return partial(nested_action, decode=self._decode, layout=self.form.layout)

    @cached_property
    def portable_mask(self) -> partial[Array]:
        """`mask`, as a function that needs numpy alone."""
        return partial(
            read_component_mask, size=self.mask_size, offsets=self.offsets, layout=self.form.layout
        )

    @cached_property
    def names(self) -> list[str]:
        """What each component is called in formulas and pictures."""
        parts = self.form.parts.items()
        return [one for name, part in parts for one in component_names(math.prod(part.shape), name)]

    def category_names(self, component: int) -> list[str]:
        """What each of a component's categories is called."""
        if isinstance(part := self.form.owners[component], Labels):
            return list(map(str, part.labels))
        return [f"{self.low[component] + k:g}" for k in range(self.levels[component])]

    def action(self, index: Any) -> Any:
        """One index as the environment takes it."""
        return self.portable(index)

    def actions(self, indices: Array) -> Array:
        """A stack of indices as a batch holds actions."""
        return self._decode(indices)

    def indices(self, actions: Array) -> Array:
        """A stack of the environment's actions as indices."""
        return np.asarray((self.values(actions) - self.low) / (self._unit + (self._unit == 0)))

    def values(self, actions: Array) -> Array:
        """Actions as flat rows. Refuses those outside the space, but clips a slight overshoot."""
        actions = self.form.rows(actions)
        if actions.size != len(actions) * self.components:
            raise ValueError(
                f"actions has rows of shape {actions.shape[1:]}, which does not fit {self.space}"
            )
        if actions.dtype.kind not in "fiub":
            raise ValueError(f"actions must be numbers, as in {self.space}, not {actions[:3]}")
        given = actions.reshape(len(actions), self.components).astype(float)
        inside = np.minimum(np.maximum(given, self.low), self.high)
        near = np.abs(given - inside) <= _OVERSHOOT * self._unit + 1e-6 * np.abs(inside)
        right = np.where(self.ordered, near, given == np.rint(inside))
        if not right.all():
            row = right.all(axis=1).argmin()
            clip = "; if the environment clips its actions, clip these too"
            clip *= bool(self.ordered[~right[row]].any())
            raise ValueError(
                f"actions row {row} is {actions[row]}, which is not in {self.space}{clip}"
            )
        return np.asarray(inside)

    def mask(self, mask: Any) -> Array:
        """One mask, given per component or end to end, as new flags end to end."""
        return self.portable_mask(mask)

    def masks(self, masks: Any) -> Array:
        """`mask` for a stack of masks."""
        if self.form.is_nested(masks):
            masks = np.array([self.mask(mask) for mask in each_mask(masks)])
        return _sized(np.atleast_2d(stack_flags(masks)), self.mask_size, self.offsets)

    def require_legal(self, masks: Array) -> Array:
        """Refuse a mask, or a stack of them, that leaves some component nothing to choose."""
        require_legal(np.logical_or.reduceat(masks, self.offsets, axis=-1)[..., None])
        return masks

    def allows(self, indices: Array, masks: Array) -> Array:
        """Whether a mask allows an index, for one of each or for stacks."""
        places = self.offsets + np.asarray(indices, np.intp)[..., self.categories]
        return np.asarray(np.take_along_axis(masks, places, axis=-1).all(axis=-1))

    def draw(self, rng: np.random.Generator, mask: Array | None = None) -> Array:
        """An index drawn uniformly from the legal ones."""
        return np.asarray(self.draw_many(rng, 1, None if mask is None else mask[None])[0])

    def draw_many(self, rng: np.random.Generator, count: int, masks: Array | None = None) -> Array:
        """`count` such indices, one for each of the `masks`."""
        uniform = rng.random((count, self.components))
        drawn = np.floor(uniform * self.levels) / np.maximum(self._unit, 1)
        indices = np.where(self._whole, drawn, uniform)
        if masks is not None:
            scores = (1 + rng.random(masks.shape)) * self.require_legal(masks)
            parts = np.split(scores, self.offsets[1:], axis=1)
            indices[:, self.categories] = np.column_stack([part.argmax(axis=1) for part in parts])
        return indices

    def fits(self, space: Space) -> bool:
        """Whether every index is the same action in another space."""
        try:
            other = FactoredActions(space)
        except ValueError:
            return False
        return (
            (space.shape, other.form.keys) == (self.space.shape, self.form.keys)
            and np.array_equal(other._whole, self._whole)
            and np.allclose((other.low, other.high), (self.low, self.high), rtol=1e-6, atol=0)
        )

    @cached_property
    def _decode(self) -> partial[Array]:
        plain = self.form.layout is None
        return partial(
            decode_indices,
            low=self.low,
            high=self.high,
            unit=self._unit,
            whole=self._whole,
            shape=tuple(self.space.shape or ()) if plain else (self.components,),
            dtype=np.dtype(self.space.dtype if plain else float).name,
        )


def component_names(count: int, name: str = "action") -> list[str]:
    """What each of an action's `count` components is called in names and formulas."""
    return [f"{name}[{i}]" for i in range(count)] if count > 1 else [name]


def decode_indices(
    indices: Array,
    low: Array,
    high: Array,
    unit: Array,
    whole: Array,
    shape: tuple[int, ...],
    dtype: str,
) -> Array:
    """The action `low + unit * index`, within the bounds, for one index or a stack."""
    values = np.minimum(np.maximum(low + unit * indices, low), high)
    values = np.where(whole, np.rint(values), values).astype(dtype)
    return np.asarray(values.reshape(values.shape[:-1] + shape))


def nested_action(index: Any, decode: Callable[[Any], Array], layout: Layout) -> Any:
    """The `Tuple` or `Dict` action that an index stands for."""
    return nest(decode(index), layout)


def read_component_mask(mask: Any, size: int, offsets: Array, layout: Layout | None) -> Array:
    """One mask as `size` new flags: those of each component, end to end."""
    return _sized(
        read_flags(mask) if layout is None else flags_of_parts(mask, layout), size, offsets
    )


def _sized(flags: Array, size: int, offsets: Array) -> Array:
    if flags.shape[-1] != size:
        wanted = f"the components have {size} values in all" if size else "a Box action takes none"
        raise ValueError(
            f"an action mask has {flags.shape[-1]} entries, but {wanted}; for a mask with one flag "
            f"for each whole action, set action_grid, which lists the actions"
        )
    return fill_idle(flags, offsets)


def _describe(space: Any) -> tuple[Array, Array, Array, Array]:
    """Each component's least and greatest value, and whether it is whole and ordered."""
    if box := isinstance(space, spaces.Box):
        low, high = space.low.ravel().astype(float), space.high.ravel().astype(float)
        if not space.is_bounded() or np.abs([low, high]).max() > _LARGEST_BOUND:
            raise ValueError(
                f"the action space {space} needs finite bounds; give it the range in which the "
                f"agent should act, in the environment or with gymnasium.wrappers.TransformAction"
            )
    elif isinstance(space, spaces.MultiBinary):
        low, high = np.zeros(space.shape).ravel(), np.ones(space.shape).ravel()
    else:
        low = np.ravel(space.start).astype(float)
        high = low + np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec) - 1
    return low, high, np.full(len(low), space.dtype.kind != "f"), np.full(len(low), box)
