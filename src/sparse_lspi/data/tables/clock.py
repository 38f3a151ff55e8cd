"""The time of each of a table's rows, from the column that was named or from one that tells it."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.tables import dates
from sparse_lspi.data.tables.cells import Column

_NAMES_A_MOMENT = re.compile(
    r"((event|decision|log)_?)?(date|datetime|date_time|time_?stamp)|ts|created_at"
)
_COUNTS_UP = re.compile(
    r"(t|time|year|quarter|month|week|day|hour|minute|period|stage|round|turn|cycle|visit|tick|elapsed)"
    r"(_?(no|nr|num|number|index|idx))?"
)
_CALENDAR = "year", "quarter", "month", "week", "day", "hour", "minute"
_COMES_ROUND = *_CALENDAR[1:], "time"
NO_STEP = "if the table's own order is right, say step='' or --column step="
_REGULAR = 0.9
"""If this share of the intervals between rows are alike, time runs in steps."""


@dataclass(frozen=True, eq=False)
class Clock:
    """A `column` that may tell the time, and its `readings`: two if day or month may lead."""

    column: Column
    readings: list[Array]
    finer: tuple[Array, ...] = ()
    """The counts that break its ties, as a month does those of a year."""

    @classmethod
    def of(cls, column: Column) -> "Clock":
        """Refuses a column that does not give each row a time."""
        if column.is_date or _is_time_of_day(column) or (column.is_text and column.is_duration):
            readings = [np.append(r, np.nan)[column.codes] for r in dates.readings(column.values)]
            column.refuse(np.isnan(readings[0]), "is not a date like the others")
            return cls(column, readings)
        if column.is_text and not column.is_numeric:
            column.refuse(~column.blank, "is no number, and no date such as 2024-01-31")
        times = column.numbers()
        column.refuse(np.isnan(times), "gives no step")
        column.refuse(np.full(len(times), column.is_array), "is not one step")
        return cls(column, [_days(times)])

    @property
    def is_sure(self) -> bool:
        """Whether it is named like the moment of a decision."""
        return bool(_NAMES_A_MOMENT.fullmatch(self.column.key))

    def times(self, episodes: Array) -> Array:
        """Each row's time, by the reading that leaves the shortest gaps."""
        times = min(self.readings, key=lambda t: intervals(t, episodes).max(initial=0))
        for count in self.finer:
            if not intervals(times, episodes).all():
                times = np.unique(np.column_stack([times, count]), axis=0, return_inverse=True)[1]
        return times

    def require_one_order(self, episodes: Array) -> None:
        """Refuse dates whose two readings put an episode in different orders."""
        first, *others = (np.lexsort((times, episodes)).argsort() for times in self.readings)
        for other in others:
            problem = "may begin with its day or its month; write the dates as year-month-day"
            self.column.refuse(first != other, problem)

    def refined(self, table: list[Column]) -> "Clock":
        """With what the table has in other columns: the time of day, the month of a year."""
        column, readings, smaller = self.column, self.readings, tuple[str, ...]()
        if column.is_date:
            hours, smaller = [c for c in table if _is_time_of_day(c)], _CALENDAR[-2:]
            if len(hours) == 1 and not hours[0].blank.any():
                readings = [reading + Clock.of(hours[0]).readings[0] for reading in readings]
        elif column.key in _CALENDAR:
            smaller = _CALENDAR[_CALENDAR.index(column.key) + 1 :]
        counts = {c.key: c for c in table if c.key in smaller and c.is_numeric and not c.is_array}
        return Clock(column, readings, tuple(counts[k].numbers() for k in smaller if k in counts))


def is_count(column: Column) -> bool:
    """Whether it is named like a number that goes up with time, and holds no dates."""
    return bool(_COUNTS_UP.fullmatch(column.key)) and not column.is_date


def possible_clocks(table: list[Column], ignored: list[Column], strict: bool) -> list[Clock]:
    """The columns of dates and those that are named like a time, the likeliest first.

    If `strict`, one that is named like the moment of a decision must be readable.
    """
    found = []
    for column in table:
        moment = _NAMES_A_MOMENT.fullmatch(column.key)
        if moment and strict and column not in ignored and not column.blank.all():
            try:
                found.append(Clock.of(column))
            except ValueError as error:
                raise ValueError(f"{error}; {NO_STEP}") from error
        elif (
            moment
            or ((column.is_date or column.is_duration) and column not in ignored)
            or _COUNTS_UP.fullmatch(column.key)
        ):
            with suppress(ValueError):
                found.append(Clock.of(column))
    found = [clock.refined(table) for clock in found]
    return sorted(found, key=lambda c: (not c.is_sure, not c.column.is_date, -len(c.finer)))


def find_clock(clocks: list[Clock], episodes: Array) -> tuple[Column, Array] | None:
    """The column that orders the episodes, and times without ties; None for the table's own order.

    Refuses a table in which a column speaks against that order without settling another.
    """
    running = [(c, intervals(c.times(episodes), episodes, sort=False)) for c in clocks]
    running = [(clock, moves) for clock, moves in running if moves.any()]
    # A date that is not the decision's own, such as a due date, seldom runs one way.
    running.sort(key=lambda pair: (not pair[0].is_sure, pair[1].min() < 0 < pair[1].max()))
    for clock, _ in running:
        clock.require_one_order(episodes)
        column, times = clock.column, clock.times(episodes)
        moves, gaps = intervals(times, episodes, sort=False), intervals(times, episodes)
        dated, tied = clock.is_sure or column.is_date, not gaps.all()
        if moves.min() >= 0:
            return None if tied else (column, times)
        if moves.max() <= 0 and (dated or not tied):
            # A bare time may as well be the time that is left.
            if dated or (is_count(column) and column.key != "time"):
                return column, -np.arange(len(times)) if tied else times
        elif not dated and (tied or (column.key in _COMES_ROUND and (moves > 0).mean() > 2 / 3)):
            continue
        elif not tied and (clock.is_sure or usual_interval(gaps)):
            return column, times
        elif not dated:
            continue
        advice = "add a column that numbers the steps" if tied else f"say step={column.name!r}"
        raise ValueError(
            f"the rows of an episode are not in the order of {column.name!r}"
            f"{', which has ties' * tied}; if that is their time, {advice}; {NO_STEP}"
        )
    return None


def intervals(times: Array, episodes: Array, sort: bool = True) -> Array:
    """From each row to the next of its episode, in the order of time or else in the table's."""
    rows = np.lexsort((times, episodes) if sort else (episodes,))
    return np.asarray(np.diff(times[rows])[np.diff(episodes[rows]) == 0])


def usual_interval(gaps: Array) -> float:
    """The interval between rows if it is regular, as that of months is too; or else 0."""
    usual = float(np.median(gaps)) if len(gaps) else 0.0
    return usual if usual and np.isclose(gaps, usual, rtol=0.1).mean() >= _REGULAR else 0.0


def _is_time_of_day(column: Column) -> bool:
    return bool(dates.TIME_OF_DAY.fullmatch(column.example))


def _days(numbers: Array) -> Array:
    """Numbers such as 20240131 or 202401 as the dates that they are; others as they are."""
    if re.fullmatch(r"(19|20)\d\d(\d\d){1,2}", f"{numbers.min():.10g}"):
        distinct, rows = np.unique(numbers, return_inverse=True)
        texts = [
            f"{text[:4]}-{text[4:6]}-{text[6:] or '01'}" for text in map("{:.10g}".format, distinct)
        ]
        if not np.isnan(seconds := dates.readings(np.array(texts, object))[0]).any():
            return np.asarray(seconds[rows])
    return numbers
