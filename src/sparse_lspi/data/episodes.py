"""Which rows of a batch follow which.

A row is placed by its episode's id and its step within that episode. Neither depends on the other
rows, so both stay true when batches are sliced or joined.
"""

from collections import defaultdict, deque
from dataclasses import dataclass

import numpy as np

from sparse_lspi.arrays import Array

_NUMBERS_AT_ONCE = 2**22
_IN_ORDER = 0.9
"""A log is one episode after another if this share of its rows lead to the row below."""


@dataclass(frozen=True, eq=False)
class Links:
    """`order` lists the rows episode by episode; the other two have one entry a row."""

    order: Array
    episodes: Array
    following: Array


def link(ids: Array, steps: Array, ended: Array) -> Links:
    """Join each row to the one with the same id and the next step, unless it `ended`."""
    order = np.lexsort((steps, ids))
    same = ids[order[1:]] == ids[order[:-1]]
    if (same & (np.diff(steps[order]) == 0)).any():
        # Separate batches have used the same ids. Their episodes then come one after another.
        order = np.argsort(ids, kind="stable")
    strides = np.diff(steps[order])
    same &= (strides > 0) & ~ended[order[:-1]]
    following = np.full(len(ids), -1)
    following[order[:-1]] = np.where(same & (strides == 1), order[1:], -1)
    first = np.append(True, ~same)[: len(ids)]
    episodes = np.empty(len(ids), np.int64)
    episodes[order] = order[first].argsort().argsort()[np.cumsum(first) - 1]
    return Links(order[np.argsort(episodes[order], kind="stable")], episodes, following)


def following_by_id(ids: Array, ended: Array) -> Array:
    """For each row that has not `ended`, the next row with the same id, or else -1."""
    order, following = np.argsort(ids, kind="stable"), np.full(len(ids), -1)
    going_on = (ids[order[1:]] == ids[order[:-1]]) & ~ended[order[:-1]]
    following[order[:-1]] = np.where(going_on, order[1:], -1)
    return following


def following_by_state(here: Array, there: Array, ended: Array) -> Array:
    """For each row that has not `ended`, a row that begins where it leads, or else -1.

    Where several rows begin in one state, the choice may splice episodes. By the Markov property
    these are still episodes that could have happened.
    """
    n = len(here)
    here, there = here.reshape(n, -1), there.reshape(n, -1)
    if here.dtype != there.dtype:  # The finer one may never equal the coarser.
        kind = min(here.dtype, there.dtype, key=lambda kind: (kind.kind != "f", kind.itemsize))
        here, there = here.astype(kind, copy=False), there.astype(kind, copy=False)
    below, size = np.zeros(n, bool), max(1, _NUMBERS_AT_ONCE // max(1, here.shape[1]))
    for start in range(0, n - 1, size):
        stop = min(start + size, n - 1)
        below[start:stop] = (there[start:stop] == here[start + 1 : stop + 1]).all(axis=1)
    below &= ~ended
    if below.sum() >= _IN_ORDER * np.count_nonzero(~ended[:-1]):
        return np.where(below, np.arange(1, n + 1), -1)
    return _match(_hashes(here), _hashes(there), ended.tolist())


def ids_and_steps(following: Array) -> tuple[Array, Array]:
    """Each row's first row and its distance from it, by pointer doubling."""
    first, steps = np.arange(len(following)), np.zeros(len(following), np.int64)
    leading = np.flatnonzero(following >= 0)
    first[following[leading]], steps[following[leading]] = leading, 1
    while (further := steps[first]).any():
        first, steps = first[first], steps + further
    return first, steps


def _hashes(rows: Array) -> list[int]:
    return [hash(row.tobytes()) for row in np.asarray(rows)]


def _match(here: list[int], there: list[int], ended: list[bool]) -> Array:
    """Link interleaved rows to later ones, and then shuffled rows to earlier ones."""
    following = np.full(len(here), -1)
    waiting: dict[int, deque[int]] = defaultdict(deque)
    unreached, wanted = [], set(here)
    for row, state in enumerate(here):
        if waiting.get(state):
            following[waiting[state].popleft()] = row
        else:
            unreached.append(row)
        if not ended[row] and there[row] in wanted:
            waiting[there[row]].append(row)
    first_of = ids_and_steps(following)[0].tolist()
    last_of = {first_of[row]: row for row in np.flatnonzero(following < 0).tolist()}
    for row in unreached:
        queue = waiting.get(here[row], deque())
        if queue and queue[0] == last_of[row]:  # That link would close a circle.
            queue.rotate(-1)
        if queue and queue[0] != last_of[row]:
            following[before := queue.popleft()] = row
            first, last = first_of[before], last_of[row]
            first_of[last], last_of[first] = first, last
    return following
