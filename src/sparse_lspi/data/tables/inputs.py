"""Which of a table's columns are worth observing, and the space of each."""

from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from sparse_lspi.arrays import Array
from sparse_lspi.data.spaces import Space
from sparse_lspi.data.tables.cells import NO_VALUE, NOTHING, Column
from sparse_lspi.data.tables.order import Order
from sparse_lspi.envs.labelled import Labels, Number

_FEW_LABELS, _MOST_LABELS = 20, 1000
_EPISODES_PER_LABEL = 10
_ROWS_PER_STATE = 10
_SERIAL_GAP = 5
_MOST_NUMBERED_ACTIONS = 30, 200  # With fractions, and without.
_NO_ACTION = NO_VALUE - NOTHING


def reasons_to_leave_out(columns: list[Column], order: Order) -> dict[Column, str]:
    """The columns that a policy should not see, and why."""
    found = {column: _reason(column[order.rows], order.episodes) for column in columns}
    return {column: reason for column, reason in found.items() if reason}


def observation_space(columns: list[Column]) -> spaces.Dict:
    """One part for each column."""
    return spaces.Dict({column.name: _space(column, len(columns) == 1) for column in columns})


def observed_values(column: Column, space: Space) -> Array:
    """The column's values, as `space` holds them."""
    if isinstance(space, Labels):
        return _labels_of(column, space)
    numbers = column.numbers()
    if getattr(space, "fill", None) is None:
        column.refuse(np.isnan(numbers), "is missing, which the agent's own log never had here")
    if isinstance(space, spaces.Discrete):
        outside = (numbers < space.start) | (numbers >= space.start + space.n) | (numbers % 1 != 0)
        column.refuse(outside, f"is not in {space}")
        return numbers.astype(np.int64)
    return numbers


def action_space(column: Column) -> Space:
    """Labels, or a range if the actions are numbers of which there are many."""
    if len(column.values) <= _MOST_NUMBERED_ACTIONS[0]:
        column = replace(column, categorical=True)
    labels, positions = column.labels()
    _require_actions(column, labels, positions)
    many = len(labels) > _MOST_NUMBERED_ACTIONS[isinstance(labels[0], int)]
    if many and column.is_numeric and not column.categorical:
        return spaces.Box(labels[0], labels[-1], (), np.float64)
    column.require_one_spelling(labels, positions)
    return Labels(labels)


def action_values(column: Column, space: Space) -> Array:
    """The column's actions, as `Transitions` holds them."""
    column = replace(column, categorical=isinstance(space, Labels))
    _require_actions(column, *column.labels())
    if isinstance(space, Labels):
        return np.array(_labels_of(column, space).tolist())
    return observed_values(column, space)


def propensities(column: Column, space: Space) -> Array:
    """Each row's probability of its action or, for an amount, its density."""
    chances = column.numbers()
    most = 1 if isinstance(space, Labels) else np.inf
    column.refuse(~((chances > 0) & (chances <= most)), "is not the logged action's probability")
    return chances


def _is_category(column: Column) -> bool:
    """Text is a category, and so are whole numbers that are named like an id."""
    if column.categorical or not column.is_numeric:
        return True
    return column.is_id and _whole(column.numbers())


def _reason(column: Column, episodes: Array) -> str | None:
    if not column.name or column.key.startswith("unnamed:"):
        return "it has no name"
    if column.is_date:
        return "a date never comes again"
    labels, positions = column.labels()
    if len(labels) + (positions < 0).any() < 2:
        return "it never varies"
    memorised = f"its {len(labels):,} values could only be memorised"
    pairs = len(np.unique(episodes * (len(labels) + 1) + positions, return_counts=True)[1])
    one_each = len(labels) == pairs > _EPISODES_PER_LABEL / 2
    if column.key in ("state", "state_id"):
        return None
    if _is_category(column):
        rare = len(labels) > max(_FEW_LABELS, pairs / _EPISODES_PER_LABEL)
        return memorised if one_each or rare or len(labels) > _MOST_LABELS else None
    if not (one_each and isinstance(labels[0], int) and len(labels) > _FEW_LABELS):
        return None
    # Amounts in whole units may be distinct too, but are then far apart.
    return memorised if labels[-1] - labels[0] < _SERIAL_GAP * len(labels) else None


def _space(column: Column, alone: bool) -> Space:
    """The space of one input. Whole numbers that are all there is to observe are states."""
    if _is_category(column):
        labels, positions = column.labels()
        column.require_one_spelling(labels, positions)
        many = len(labels) > _FEW_LABELS and isinstance(labels[0], int) and positions.min() >= 0
        if alone and many and labels[-1] - labels[0] < _SERIAL_GAP * len(labels):
            return spaces.Discrete(labels[-1] - labels[0] + 1, start=labels[0])
        # Other readers turn such words into missing values, which must not be refused later.
        missing = (positions < 0).any() or any(str(v).casefold() in NO_VALUE for v in labels)
        return Labels([*labels, *[None] * int(missing)])
    numbers = column.numbers()
    if np.isnan(numbers).any():
        return Number(fill=float(np.nanmedian(numbers)))
    if alone and _whole(numbers):
        low, count = int(numbers.min()), int(np.ptp(numbers)) + 1
        if count * _ROWS_PER_STATE <= len(numbers) or (column.key == "state" and count < 2**20):
            return spaces.Discrete(count, start=low)
    return Number()


def _require_actions(column: Column, labels: list[Any], positions: Array) -> None:
    words = [at for at, label in enumerate(labels) if str(label).casefold() in _NO_ACTION]
    column.refuse((positions < 0) | np.isin(positions, words), "gives no action")


def _labels_of(column: Column, space: Labels) -> Array:
    labels, positions = column.labels()
    known = {str(label): label for label in space.labels} | {v: v for v in space.labels}
    unknown = np.array([label not in known for label in [*labels, None]])
    column.refuse(unknown[positions], f"is none of the labels {list(space.labels)[:_FEW_LABELS]}")
    return np.array([known.get(label) for label in [*labels, None]], dtype=object)[positions]


def _whole(numbers: Array) -> bool:
    return not (numbers[~np.isnan(numbers)] % 1).any()
