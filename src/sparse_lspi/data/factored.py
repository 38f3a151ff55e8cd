"""Actions that are chosen one component at a time, since there are too many to list."""

from functools import cached_property, partial
from typing import Any

import numpy as np
from gymnasium import spaces

from sparse_lspi.arrays import Array
from sparse_lspi.data.masks import fill_idle, read_flags, require_legal, stack_flags
from sparse_lspi.data.spaces import Space

_OVERSHOOT = 0.25
"""The share of its range by which a logged `Box` action may pass a bound, as noise makes it do."""
_LARGEST_BOUND = 1e30


class FactoredActions:
    """The actions of a bounded `Box`, a `MultiDiscrete` or a `MultiBinary`, never enumerated.

    An index is a float row with one entry for each of the `components`. For an `ordered` one (of
    a `Box`) that is its position in [0, 1] between `low` and `high`, and for a category its number
    from 0. `levels` counts a component's values, and is 0 for a continuous one. A mask holds the
    flags of the categories end to end; each component's begin at its entry of `offsets`.

    >>> actions = FactoredActions(spaces.Box(0, 10, (2,), np.int64))
    >>> actions.action(np.array([0.27, 1.0])).tolist()
    [3, 10]
    >>> actions.indices(np.array([[5, 0]])).tolist()
    [[0.5, 0.0]]
    """

    def __init__(self, space: Space) -> None:
        self.space, box = space, isinstance(space, spaces.Box)
        self.low, self.high = _bounds(space)
        self.components = len(self.low)
        self._whole = np.dtype(space.dtype).kind != "f"
        self.ordered = np.full(self.components, box)
        self.levels = ((self.high - self.low + 1) * self._whole).astype(np.int64)
        self.offsets = np.cumsum(self.levels) - self.levels
        self.mask_size = 0 if box else int(self.levels.sum())
        self._unit = self.high - self.low if box else np.ones(self.components)

    @cached_property
    def portable(self) -> partial[Array]:
        """`action` and `actions`, as a function that needs numpy alone."""
        return partial(
            decode_indices,
            low=self.low,
            high=self.high,
            unit=self._unit,
            whole=self._whole,
            shape=tuple(self.space.shape or ()),
            dtype=np.dtype(self.space.dtype).name,
        )

    @cached_property
    def portable_mask(self) -> partial[Array]:
        """`mask`, as a function that needs numpy alone."""
        return partial(read_component_mask, size=self.mask_size, offsets=self.offsets)

    def action(self, index: Any) -> Any:
        """One index as the environment takes it."""
        return self.portable(index)

    def actions(self, indices: Array) -> Array:
        """A stack of indices as the environment takes them."""
        return self.portable(indices)

    def indices(self, actions: Array) -> Array:
        """A stack of the environment's actions as indices."""
        return np.asarray((self.values(actions) - self.low) / (self._unit + (self._unit == 0)))

    def values(self, actions: Array) -> Array:
        """Actions as flat rows. Refuses those outside the space, but clips a slight overshoot."""
        if actions.size != len(actions) * self.components:
            raise ValueError(
                f"actions has rows of shape {actions.shape[1:]}, which does not fit {self.space}"
            )
        if actions.dtype.kind not in "fiub":
            raise ValueError(f"actions must be numbers, as in {self.space}, not {actions[:3]}")
        given = actions.reshape(len(actions), self.components).astype(float)
        inside = np.minimum(np.maximum(given, self.low), self.high)
        if self.mask_size:
            right = given == np.rint(inside)
        else:
            right = np.abs(given - inside) <= _OVERSHOOT * self._unit + 1e-6 * np.abs(inside)
        if not right.all():
            row = right.all(axis=1).argmin()
            clip = (
                "" if self.mask_size else "; if the environment clips its actions, clip these too"
            )
            raise ValueError(
                f"actions row {row} is {actions[row]}, which is not in {self.space}{clip}"
            )
        return np.asarray(inside)

    def mask(self, mask: Any) -> Array:
        """One mask, given per component or end to end, as new flags end to end."""
        return self.portable_mask(mask)

    def masks(self, masks: Any) -> Array:
        """`mask` for a stack of masks."""
        return _sized(np.atleast_2d(stack_flags(masks)), self.mask_size, self.offsets)

    def require_legal(self, masks: Array) -> Array:
        """Refuse a mask, or a stack of them, that leaves some component nothing to choose."""
        require_legal(np.logical_or.reduceat(masks, self.offsets, axis=-1)[..., None])
        return masks

    def allows(self, indices: Array, masks: Array) -> Array:
        """Whether a mask allows an index, for one of each or for stacks."""
        flags = np.take_along_axis(masks, self.offsets + np.asarray(indices, np.intp), axis=-1)
        return np.asarray(flags.all(axis=-1))

    def draw(self, rng: np.random.Generator, mask: Array | None = None) -> Array:
        """An index drawn uniformly from the legal ones."""
        return np.asarray(self.draw_many(rng, 1, None if mask is None else mask[None])[0])

    def draw_many(self, rng: np.random.Generator, count: int, masks: Array | None = None) -> Array:
        """`count` such indices, one for each of the `masks`."""
        if masks is not None:
            scores = (1 + rng.random(masks.shape)) * self.require_legal(masks)
            parts = np.split(scores, self.offsets[1:], axis=1)
            return np.column_stack([part.argmax(axis=1) for part in parts]).astype(float)
        uniform = rng.random((count, self.components))
        if not self._whole:
            return uniform
        return np.asarray(np.floor(uniform * self.levels) / np.maximum(self._unit, 1))

    def fits(self, space: Space) -> bool:
        """Whether every index is the same action in another space."""
        return (
            isinstance(space, spaces.Box | spaces.MultiDiscrete | spaces.MultiBinary)
            and space.shape == self.space.shape
            and (np.dtype(space.dtype).kind != "f") == self._whole
            and np.allclose(_bounds(space), (self.low, self.high), rtol=1e-6, atol=0)
        )


def component_names(count: int) -> list[str]:
    """What each of an action's `count` components is called in names and formulas."""
    return [f"action[{i}]" for i in range(count)] if count > 1 else ["action"]


def decode_indices(
    indices: Array,
    low: Array,
    high: Array,
    unit: Array,
    whole: bool,
    shape: tuple[int, ...],
    dtype: str,
) -> Array:
    """The action `low + unit * index`, within the bounds, for one index or a stack."""
    values = np.minimum(np.maximum(low + unit * indices, low), high)
    values = (np.rint(values) if whole else values).astype(dtype)
    return np.asarray(values.reshape(values.shape[:-1] + shape))


def read_component_mask(mask: Any, size: int, offsets: Array) -> Array:
    """One mask as `size` new flags: those of each component, end to end."""
    return _sized(read_flags(mask), size, offsets)


def _sized(flags: Array, size: int, offsets: Array) -> Array:
    if flags.shape[-1] != size:
        wanted = f"the components have {size} values in all" if size else "a Box action takes none"
        raise ValueError(
            f"an action mask has {flags.shape[-1]} entries, but {wanted}; for a mask with one flag "
            f"for each whole action, set action_grid, which lists the actions"
        )
    return fill_idle(flags, offsets)


def _bounds(space: Any) -> tuple[Array, Array]:
    """The least and the greatest value of each component."""
    if isinstance(space, spaces.Box):
        low, high = space.low.ravel().astype(float), space.high.ravel().astype(float)
        if not space.is_bounded() or np.abs([low, high]).max() > _LARGEST_BOUND:
            raise ValueError(
                f"the action space {space} needs finite bounds; give it the range in which the "
                f"agent should act, in the environment or with gymnasium.wrappers.TransformAction"
            )
        return low, high
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(space.shape).ravel(), np.ones(space.shape).ravel()
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        low = np.ravel(space.start).astype(float)
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        return low, low + np.ravel(counts) - 1
    raise ValueError(
        f"the action space {space} is not supported: "
        "use Discrete, MultiDiscrete, MultiBinary or Box"
    )
