"""The columns of a table's actions: their space and their values."""

from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from sparse_lspi.arrays import Array
from sparse_lspi.data.composite import Form
from sparse_lspi.data.spaces import Space
from sparse_lspi.data.tables.cells import Column
from sparse_lspi.data.tables.inputs import observed_values, require_plain
from sparse_lspi.data.tables.numerals import NO_VALUE, NOTHING
from sparse_lspi.data.tables.roles import named
from sparse_lspi.data.tables.values import EXACT
from sparse_lspi.envs.labelled import Labels, Number

_MOST_NUMBERED_ACTIONS = 30, 200  # With fractions, and without.
_NO_ACTION = NO_VALUE - NOTHING


def action_space(columns: list[Column]) -> Space:
    """That of the one column, or else a `Dict` with a part for each."""
    parts = {column.name: _space(column) for column in columns}
    if len(parts) == 1:
        return parts[columns[0].name]
    for name, part in parts.items():
        if isinstance(part, spaces.Box) and not part.shape:  # So that it acts with a plain number.
            parts[name] = Number(part.low, part.high, dtype=part.dtype)
    return spaces.Dict(parts)


def action_values(columns: list[Column], space: Space) -> Array:
    """The columns' actions, as `Transitions` holds them."""
    if isinstance(space, spaces.Dict):
        own = zip(space.spaces, named(columns, list(space.spaces), "the agent"), strict=True)
        return Form(space).rows({name: _values(column, space[name]) for name, column in own})
    if len(columns) > 1:
        raise ValueError(f"the agent's action is one column, of {space}")
    return _values(columns[0], space)


def _space(column: Column) -> Space:
    """Labels, or a range if the actions are amounts of which there are many."""
    require_plain(column)
    if column.is_array:
        numbers = _amounts(column)
        if not (numbers % 1).any() and np.ptp(numbers, axis=0).max() < _MOST_NUMBERED_ACTIONS[0]:
            return spaces.MultiDiscrete(np.ptp(numbers, axis=0) + 1, start=numbers.min(axis=0))
        return _range(numbers)
    if column.is_numeric and not (column.categorical or column.is_id or column.has_codes):
        column.require_amounts()
        if len(column.values) > _MOST_NUMBERED_ACTIONS[0]:
            distinct = np.unique(numbers := _amounts(column))
            whole = not (distinct % 1).any()
            if len(distinct) > _MOST_NUMBERED_ACTIONS[whole] and not (whole and _are_ids(numbers)):
                return _range(numbers)
    return Labels(_labels(column)[0])


def _values(column: Column, space: Space) -> Array:
    if isinstance(space, Labels):
        _labels(column)
        return np.array(observed_values(replace(column, categorical=True), space).tolist())
    numbers = _amounts(column)
    return numbers if (numbers % 1).any() else numbers.astype(space.dtype)


def _labels(column: Column) -> tuple[list[Any], Array]:
    labels, positions = replace(column, categorical=True).labels()
    words = [at for at, label in enumerate(labels) if str(label).casefold() in _NO_ACTION]
    column.refuse((positions < 0) | np.isin(positions, words), "gives no action")
    return labels, positions


def _amounts(column: Column) -> Array:
    numbers = column.numbers()
    column.refuse(np.isnan(numbers), "gives no action")
    return numbers


def _range(numbers: Array) -> spaces.Box:
    kind: Any = np.float64 if (numbers % 1).any() or np.abs(numbers).max() > EXACT else np.int64
    low, high = (np.array(end(numbers, axis=0), kind) for end in (np.min, np.max))
    return spaces.Box(low, high, numbers.shape[1:], kind)


def _are_ids(numbers: Array) -> bool:
    """Whether whole numbers are long and nearly equal, or recur although they lie far apart.

    Amounts that recur lie on a grid, as prices in steps of 50 do.
    """
    distinct, counts = np.unique(numbers.astype(np.int64), return_counts=True)
    apart = np.median(gaps := np.diff(distinct)) > 10 * np.gcd.reduce(gaps)
    return bool((apart and (counts > 1).mean() > 0.25) or distinct[0] > 100 * np.ptp(distinct))
