"""Which column names the episodes, in a table that has no column called so."""

import re
from dataclasses import replace

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.tables.cells import SUBJECTS, Column
from sparse_lspi.data.tables.clock import Clock, is_count

_NAMES_A_SUBJECT = re.compile(rf"({SUBJECTS}|unit|case|run|game|asset)_?(id|no|nr|number|name)?|id")
STARTS = "episode_start", "episode_starts", "is_first"
"""The names of a flag for each episode's first row."""
_MANY_RUNS, _AMOUNTS_TRIED = 10, 10
_BEYOND_CHANCE = 7
"""Evidence counts if the logarithm of its chance as a coincidence is below minus this."""
_NO_EPISODE = "say episode='' or --column episode="


def find_subject(
    table: list[Column], clock: Clock | None, ended: Array | None, doubts_matter: bool
) -> Column | None:
    """The column whose values each live through an episode, such as a machine's number.

    `ended` marks the episodes' last rows, and is None if nothing says that a row leads to another.
    If `doubts_matter`, refuses a table that suggests such a column without showing it.
    """
    if ended is not None and ended.all():
        return None
    for column in table:
        if column.key in STARTS:
            numbers = np.arange(len(column.rows) + 1)
            return replace(column, values=numbers, codes=column.flags().cumsum())
    times = None if clock is None else clock.readings[0]
    suspects = [c for c in table if _recurs(c) and not (clock and c is clock.column)]
    amounts = [c for c in table if c.is_numeric and not (c.is_array or c.is_id or is_count(c))]
    amounts = sorted(amounts, key=lambda c: c in suspects)[:_AMOUNTS_TRIED]
    for column in sorted(suspects, key=lambda column: not is_subject(column)):
        subjects, named = column.codes, is_subject(column)
        panel = times is not None and _one_row_a_time(subjects, times)
        if ended is None:
            if panel and clock:
                raise ValueError(
                    f"each {column.name!r} has one row for each {clock.column.name!r}; if a "
                    f"decision bears on its later rows, {_naming(column)}; if not, {_NO_EPISODE}"
                )
        elif not (subjects[1:] != subjects[:-1])[~ended[:-1]].any():
            if named:  # Rows that follow one another up to an end keep to one subject already.
                return column if panel else None
        elif panel or _ends_last(subjects, ended, times) or (named and _in_runs(subjects)):
            return column
        elif doubts_matter and (named or (not ended[:-1].any() and _parts(column, amounts, times))):
            raise ValueError(
                f"{column.name!r} changes between rows with no end marked; if it names the "
                f"episodes, {_naming(column)}; if the rows do follow one another, {_NO_EPISODE}"
            )
    return None


def is_subject(column: Column) -> bool:
    """Whether it is named like something that decisions are made about."""
    return bool(_NAMES_A_SUBJECT.fullmatch(column.key))


def _recurs(column: Column) -> bool:
    """Whether it has a label or a whole number in every row, and each in several on average."""
    if column.is_date or column.is_array or column.blank.any():
        return False
    fractions = column.values.dtype.kind == "f" and (column.values % 1).any()
    return not fractions and 1 < len(np.unique(column.codes)) <= len(column.codes) / 2


def _naming(column: Column) -> str:
    return f"say episode={column.name!r} or --column episode={column.name}"


def _one_row_a_time(subjects: Array, times: Array) -> bool:
    """Whether no subject has two rows at one time, where by chance many would."""
    _, moments, counts = np.unique(times, return_inverse=True, return_counts=True)
    shares = np.bincount(subjects) / len(subjects)
    expected = (counts * (counts - 1) / 2).sum() * (shares**2).sum()
    pairs = np.sort(subjects * len(counts) + moments)
    return bool(expected > _BEYOND_CHANCE and np.diff(pairs).all())


def _ends_last(subjects: Array, ended: Array, times: Array | None) -> bool:
    """Whether each end is the last row of its subject, where by chance it would not be."""
    rows = np.lexsort((subjects,) if times is None else (times, subjects))
    last = np.append(np.diff(subjects[rows]) != 0, True)
    surprise = np.log(np.bincount(subjects)[subjects[ended]]).sum()
    return bool(surprise > _BEYOND_CHANCE and last[ended[rows]].all())


def _parts(column: Column, amounts: list[Column], times: Array | None) -> bool:
    """Whether a column of any name seems to part one long record into several.

    The rows of each value then stand together, or some of the `amounts` carry over between them
    far more than between neighbours in time.
    """
    subjects = column.codes
    if is_count(column) or _in_runs(subjects):
        return not is_count(column) and len(np.unique(subjects)) >= _MANY_RUNS
    in_time = np.arange(len(subjects)) if times is None else np.argsort(times, kind="stable")
    by_subject = in_time[np.argsort(subjects[in_time], kind="stable")]
    for x in map(Column.numbers, amounts):
        x = x - (np.bincount(subjects, x) / np.maximum(np.bincount(subjects), 1))[subjects]
        own, next_in_time = (x[rows[1:]] @ x[rows[:-1]] for rows in (by_subject, in_time))
        if own - max(next_in_time, 0) > (0.3 + 4 / np.sqrt(len(x))) * (x @ x) > 1e-12:
            return True
    return False


def _in_runs(subjects: Array) -> bool:
    """Whether each subject's rows stand together."""
    return bool(np.count_nonzero(np.diff(subjects)) + 1 == len(np.unique(subjects)))
