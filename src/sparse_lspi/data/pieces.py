"""Running a function of rows over many rows."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.successors import Successors
from sparse_lspi.data.transitions import Transitions

_ROWS_AT_ONCE = 512


def in_pieces(function: Callable[..., Any], *columns: Any) -> Array:
    """`function(*columns)`, some hundreds of rows at a time. A column may be None.

    Its intermediate arrays then stay in the cache, which is several times faster.

    >>> in_pieces(lambda x, legal: 2 * x, np.arange(10_000), None)[-1].item()
    19998
    """
    count, whole = len(columns[0]), None
    for start in range(0, max(count, 1), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        part = np.asarray(function(*(None if c is None else c[rows] for c in columns)))
        if count <= _ROWS_AT_ONCE:
            return part
        if whole is None:
            whole = np.empty((count, *part.shape[1:]), part.dtype)
        whole[rows] = part
    return np.asarray(whole)


def latest(batches: Sequence[Transitions], count: int) -> list[Transitions]:
    """The last `count` rows of some batches."""
    parts = []
    for batch in reversed(batches):
        if count > 0:
            parts.append(batch[-count:] if count < len(batch) else batch)
        count -= len(batch)
    return parts[::-1]


def on_both_sides(function: Callable[..., Any], batch: Transitions) -> tuple[Array, Array]:
    """`function(x, legal)` in the batch's states and in its next states, asked once in each."""
    here = in_pieces(function, batch.flat_observations, batch.action_masks)
    index = cast(Successors, batch.packed().successors).index
    there, own = here.take(index, axis=0, mode="clip"), index >= len(batch)
    masks, later = batch.action_masks, batch.next_action_masks
    if masks is not None and later is not None:
        own |= (masks.take(index, axis=0, mode="clip") != later).any(axis=1)
    elif masks is not later:
        own[:] = True
    if own.any():
        rows = batch[own]
        there[own] = in_pieces(function, rows.flat_next_observations, rows.next_action_masks)
    return here, there
