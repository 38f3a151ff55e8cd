"""Reading action masks. Only numpy is used, so an exported policy can do the same."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.reading import quoted


def read_flags(mask: Any) -> Array:
    """One mask as a new vector of booleans. The masks of components are laid end to end."""
    try:
        given = np.asarray(mask)
    except ValueError:  # Components of different sizes.
        return np.concatenate([read_flags(part) for part in mask])
    if given.dtype.hasobject and given.ndim:
        return np.concatenate([read_flags(part) for part in given])
    return _booleans(given if given.ndim == 1 else given.ravel())


def stack_flags(masks: Any) -> Array:
    """Many masks as rows of booleans, from a list of masks or a tuple of components' stacks."""
    if isinstance(masks, tuple) and all(np.ndim(part) == 2 for part in masks):
        return np.hstack([stack_flags(part) for part in masks])
    try:
        given = np.asarray(masks)
    except ValueError:
        given = np.array(None)
    if not given.dtype.hasobject:
        flags = _booleans(given, copy=False)
        return flags.reshape(len(flags), -1) if flags.ndim > 2 else flags
    rows = [read_flags(mask) for mask in masks]
    if len({len(row) for row in rows}) > 1:
        raise ValueError("the action masks differ in length")
    return np.array(rows)


def join_masks(parts: Sequence[Array | None], counts: Sequence[int]) -> Array | None:
    """Stacks of masks, of `counts` rows each, as one. A stack that is None allows every action."""
    width = next((part.shape[-1] for part in parts if part is not None), None)
    if width is None:
        return None
    filled = [
        np.ones((count, width), bool) if part is None else part
        for part, count in zip(parts, counts, strict=True)
    ]
    return np.vstack(filled)


def legal_actions(flags: Array, size: int, needed: Array | None) -> Array:
    """One flag for each of `size` actions, along the last axis.

    For actions with components, column `a` of `needed` says where action `a`'s components stand
    in their masks laid end to end. That reading comes first where the length fits both.
    """
    by_component = 0 if needed is None else needed.item(-1) + 1
    if needed is not None and flags.shape[-1] == by_component:
        return np.asarray(fill_idle(flags, needed[:, 0])[..., needed].all(axis=-2))
    if flags.shape[-1] != size:
        also = f", whose components have {by_component} values in all" if by_component else ""
        raise ValueError(
            f"an action mask has {flags.shape[-1]} entries, but there are {size} actions{also}"
        )
    return flags


def fill_idle(flags: Array, offsets: Array) -> Array:
    """Components' masks, which begin at `offsets`, with an empty one allowing its first value.

    So Gymnasium reads them. Where every component is empty, the state is a dead end, and stays so.
    """
    some = np.logical_or.reduceat(flags, offsets, axis=-1)
    if some.all():
        return flags
    filled = flags.copy()
    filled[..., offsets] |= ~some & some.any(axis=-1, keepdims=True)
    return filled


def read_mask(mask: Any, size: int, needed: Array | None) -> Array:
    """One mask, in any form that an environment gives, as a new flag for each action."""
    return legal_actions(read_flags(mask), size, needed)


def open_dead_ends(masks: Array) -> Array:
    """A mask, or a stack of them, in which one that allows nothing allows everything.

    An environment that plays on from such a state needs some action, and decides what follows.
    """
    some = np.asarray(masks.any(axis=-1))
    if some.all():
        return masks
    opened = masks.copy()
    opened[~some] = True
    return opened


def require_legal(mask: Array) -> Array:
    """Refuse a mask, or a stack of them, that leaves nothing to choose."""
    if not (np.count_nonzero(mask) if mask.ndim == 1 else mask.any(axis=-1).all()):
        raise ValueError("the action mask allows no action, in a state that is not terminal")
    return mask


def _booleans(given: Array, copy: bool = True) -> Array:
    if given.dtype.kind == "b":
        return given.copy() if copy else given
    if given.dtype.kind in "iuf":
        flags = given.astype(bool)
        # Bytes are the quickest to compare, where they are the same.
        if flags.tobytes() == given.tobytes() or not np.count_nonzero(flags != given):
            return flags
        if given.ndim > 1:
            given = given[np.argwhere(flags != given)[0, 0]]
    raise ValueError(
        f"an action mask must hold true or 1 for each legal action and false or 0 for the others, "
        f"not {quoted(given.tolist())}"
    )
