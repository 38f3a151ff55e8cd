"""A table's columns, in the order of its episodes, as a batch of transitions."""

import numpy as np
from gymnasium import spaces

from sparse_lspi.arrays import Array
from sparse_lspi.data.episodes import following_by_state, ids_and_steps
from sparse_lspi.data.spaces import Reader, Space
from sparse_lspi.data.successors import Successors
from sparse_lspi.data.tables.cells import Column, key_of
from sparse_lspi.data.tables.inputs import observed_values
from sparse_lspi.data.tables.order import Order
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.envs.labelled import Labels
from sparse_lspi.limits import require_memory

_BYTES_A_FLAG = 32
"""What a fit takes for a label in a row, beyond reading it. The file's size gives no warning."""


def as_batch(
    space: spaces.Dict,
    seen: list[Column],
    actions: Array,
    rewards: Array,
    chances: Array | None,
    order: Order,
) -> Transitions:
    """The arrays are in the table's order, and `seen` in that of the episodes.

    Below the observations, `seen` has the next observations if the table gives them. The rows are
    put together as numbers of rows, and only then given a flag for each label, once.
    """
    reader, by_key, n = Reader(space), {column.key: column for column in seen}, len(rewards)
    flags = sum(int(part.n) for part in space.values() if isinstance(part, Labels))
    require_memory(
        len(seen[0].rows) * (16 * reader.width + _BYTES_A_FLAG * flags),
        f"a table whose inputs and labels make {reader.width:,} numbers a row",
        "leave out the columns with most labels",
    )
    values = {name: observed_values(by_key[key_of(name)], part) for name, part in space.items()}
    compact = np.column_stack([_sortable(values[name], space[name]) for name in sorted(values)])
    given = {"actions": actions, "rewards": rewards, "propensities": chances}
    logged = {name: array[order.rows] for name, array in given.items() if array is not None}

    def flat(rows: Array) -> Array:
        return reader.rows({name: column[rows] for name, column in values.items()})

    rows, ends = np.arange(n), {"terminated": order.terminated, "truncated": order.truncated}
    places = {"episode_ids": order.episodes, "episode_steps": order.steps}
    if order.terminated.all():  # So that the rows' order in the table makes no difference.
        keys = (*logged["actions"].reshape(n, -1).T, *compact[:n].T, logged["rewards"])
        after = rows = np.lexsort((logged.get("propensities", keys[-1]), *keys))
        logged = {name: array[rows] for name, array in logged.items()}
        places = {"episode_ids": np.arange(n), "episode_steps": np.zeros(n, int)}
    elif len(compact) > n:
        after = rows + n
        if "episode" not in order.found:
            following = following_by_state(
                compact[:n], compact[n:], order.terminated | order.truncated
            )
            places = dict(zip(places, ids_and_steps(following), strict=True))
    elif order.terminated.any() or order.steps.any():
        after = None
    else:
        raise ValueError("every episode has one row, and none is marked as terminated")
    batch = Transitions(observations=rows, next_observations=after, **logged, **ends, **places)
    here, there = batch.observations, batch.next_observations
    x = flat(here)
    if after is rows:
        return batch.with_arrays(observations=x, next_observations=x)
    index = np.full(len(compact), -1)
    index[here] = np.arange(len(here))
    own = index[there] < 0
    index[there[own]] = len(here) + np.arange(own.sum())
    return batch.with_arrays(
        observations=x, next_observations=Successors(x, flat(there[own]), index[there])
    )


def _sortable(values: Array, space: Space) -> Array:
    """Numbers that are equal just where the values are."""
    if isinstance(space, Labels):
        positions = {label: at for at, label in enumerate(space.labels)}
        return np.array([positions[label] for label in values.tolist()])
    return np.nan_to_num(values, nan=-np.finfo(float).max)
