"""Which of a table's columns are worth observing, and the space of each."""

import numpy as np
from gymnasium import spaces

from sparse_lspi.arrays import Array
from sparse_lspi.data.reading import label_positions
from sparse_lspi.data.spaces import Space
from sparse_lspi.data.tables.cells import Column
from sparse_lspi.data.tables.numerals import NO_VALUE
from sparse_lspi.data.tables.order import Order
from sparse_lspi.data.tables.roles import is_named_like
from sparse_lspi.data.tables.subjects import STARTS
from sparse_lspi.data.tables.values import holds_arrays, printed_numbers
from sparse_lspi.envs.labelled import Labels, Number

_FEW_LABELS, _MOST_LABELS = 20, 1000
_EPISODES_PER_LABEL = 10
_ROWS_PER_STATE = 10
_SERIAL_GAP = 5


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
    if space.shape and holds_arrays(column.values):  # Too few to have been read as arrays.
        numbers = np.array([printed_numbers(column.values[code]) for code in column.codes])
    else:
        numbers = column.numbers()
    if getattr(space, "fill", None) is None:
        where = "in an array" if space.shape else "where the agent's own log never had one"
        column.refuse(np.isnan(numbers), f"is a missing value {where}")
    if isinstance(space, spaces.Discrete):
        outside = (numbers < space.start) | (numbers >= space.start + space.n) | (numbers % 1 != 0)
        column.refuse(outside, f"is not in {space}")
        return numbers.astype(np.int64)
    return numbers


def require_plain(column: Column) -> None:
    """Refuse many different dicts, or arrays that could not be read as rows of numbers."""
    if column.is_text and len(column.values) > _FEW_LABELS:
        nested = holds_arrays(column.values[:_FEW_LABELS]) or column.example.startswith(
            ("{'", '{"')
        )
        if nested and (column.typed or 2 * len(column.values) > len(column.rows)):
            problem = (
                "is not a plain value, nor an array like the others; split the column, or ignore it"
            )
            column.refuse(~column.blank, problem)


def _is_category(column: Column) -> bool:
    """Text is a category, and so are codes such as 007 and whole numbers named like an id."""
    if column.categorical or not column.is_numeric or column.has_codes:
        return True
    return column.is_id and (_whole(column.numbers()) or len(column.values) <= _FEW_LABELS)


def _reason(column: Column, episodes: Array) -> str | None:
    if not column.name or column.key.startswith("unnamed:"):
        return "it has no name"
    if is_named_like(column, "terminated", "truncated", "propensity") and column.key != "terminal":
        return "it is not known until the action is chosen"
    if column.key in STARTS:
        return "it marks where episodes begin"
    if column.is_date:
        return "a date never comes again"
    if column.is_array:
        return None
    require_plain(column)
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
    if not (one_each and len(labels) > _FEW_LABELS and _whole(numbers := column.numbers())):
        return None
    # Amounts in whole units may be distinct too, but are then far apart.
    span = np.nanmax(numbers) - np.nanmin(numbers)
    return memorised if span < _SERIAL_GAP * len(labels) else None


def _space(column: Column, alone: bool) -> Space:
    """The space of one input. Whole numbers that are all there is to observe are states."""
    require_plain(column)
    if column.is_array:
        return spaces.Box(-np.inf, np.inf, column.values.shape[1:], np.float64)
    if _is_category(column):
        labels, positions = column.labels()
        many = len(labels) > _FEW_LABELS and isinstance(labels[0], int) and positions.min() >= 0
        if alone and many and labels[-1] - labels[0] < _SERIAL_GAP * len(labels):
            return spaces.Discrete(labels[-1] - labels[0] + 1, start=labels[0])
        # Other readers turn such words into missing values, which must not be refused later.
        missing = (positions < 0).any() or any(str(v).casefold() in NO_VALUE for v in labels)
        return Labels([*labels, *[None] * int(missing)])
    numbers = column.numbers()
    column.require_amounts()
    if np.isnan(numbers).any():
        return Number(fill=float(np.nanmedian(numbers)))
    if alone and _whole(numbers):
        low, count = int(numbers.min()), int(np.ptp(numbers)) + 1
        if count * _ROWS_PER_STATE <= len(numbers) or (column.key == "state" and count < 2**20):
            return spaces.Discrete(count, start=low)
    return Number()


def _labels_of(column: Column, space: Labels) -> Array:
    labels, positions = column.labels(as_text=isinstance(space.labels[0], str))
    known = label_positions([*labels, None], {label: i for i, label in enumerate(space.labels)})
    column.refuse(known[positions] < 0, f"is none of the labels {list(space.labels)[:_FEW_LABELS]}")
    return np.array(space.labels, dtype=object)[known[positions]]


def _whole(numbers: Array) -> bool:
    return not (numbers[~np.isnan(numbers)] % 1).any()
