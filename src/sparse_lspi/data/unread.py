"""Observations whose space is not at hand, as in the arrays that a user gives to `Transitions`.

Their numbers are laid in a row as they come. `positions` records where each went, so that the space
can pick and order them later.
"""

from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.spaces import flatten, sorted_keys


def stack(rows: Any) -> Array:
    """An array from a list of values, tuples or dicts, from a dict of columns or a data frame."""
    if isinstance(rows, Mapping):
        parts = [stack(rows[key]) for key in sorted_keys(rows)]
        return np.hstack([part.reshape(len(part), -1) for part in parts])
    if isinstance(first := _first(rows), Mapping):
        for row, other in enumerate(rows):
            if other.keys() != first.keys():
                raise ValueError(f"row {row} has the keys {list(other)}, not {list(first)}")
    if isinstance(first, Mapping | tuple):
        rows = [flatten(row) for row in rows]
    array: Array = np.asanyarray(rows)
    return np.array(array.tolist()) if array.dtype.hasobject else array


def positions(rows: Any) -> Any:
    """An observation that holds, for each of its numbers, the column that `stack` puts it in.

    None for rows that are plain arrays already.
    """
    if hasattr(rows, "columns"):
        named = all(isinstance(name, str) for name in rows.columns)
        return {name: column for column, name in enumerate(rows.columns)} if named else None
    first = _first(rows)
    nested = isinstance(first, tuple) and not all(map(np.isscalar, first))
    return _numbered(first, count()) if nested or isinstance(first, Mapping) else None


def _first(rows: Any) -> Any:
    if isinstance(rows, Mapping):
        return {key: _first(rows[key]) for key in rows}
    return next(iter(rows), None) if np.iterable(rows) and not hasattr(rows, "columns") else None


def _numbered(value: Any, columns: Iterator[int]) -> Any:
    if isinstance(value, Mapping):
        return {key: _numbered(value[key], columns) for key in sorted_keys(value)}
    if isinstance(value, tuple | list):
        return [_numbered(part, columns) for part in value]
    return np.fromiter(columns, int, np.size(value)).reshape(np.shape(value)).tolist()
