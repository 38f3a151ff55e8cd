"""A table's rows as episodes: their order, their steps, and how each episode ends."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.tables.cells import Column

_ENDS = "terminated", "truncated"
_NAME_THE_EPISODE = "; if a column holds episodes, name it with episode= or --column episode=NAME"
_ENOUGH_ALIKE = 10
"""So many episodes that end at the same length suggest a time limit."""
_REGULAR = 0.9
"""If this share of whole steps are one apart, a wider gap is a lost row."""


@dataclass(frozen=True, eq=False)
class Order:
    """The table's `rows` in order. The other arrays follow that order."""

    rows: Array
    episodes: Array
    steps: Array
    terminated: Array
    truncated: Array
    named: bool
    """Whether a column names the episodes."""
    notes: list[str]


def put_in_order(roles: Mapping[str, Column], rewards: Array, leads_on: bool) -> Order:
    """Sort the rows by episode and step, which does not depend on the order that they came in.

    `leads_on` says that the table gives each row's next state.
    """
    n, named = len(rewards), "episode" in roles
    terminated, truncated = (
        roles[role].flags() if role in roles else np.zeros(n, bool) for role in _ENDS
    )
    episodes, times = np.zeros(n, int), _times(roles["step"]) if "step" in roles else np.arange(n)
    if named:
        episodes = replace(roles["episode"], categorical=True).labels()[1]
        roles["episode"].refuse(episodes < 0, "names no episode")
    rows = np.lexsort((times, episodes))
    episodes, times, terminated, truncated = (
        a[rows] for a in (episodes, times, terminated, truncated)
    )
    going_on = np.append(episodes[1:] == episodes[:-1], False)
    if "step" in roles and (named or np.ptp(times)):
        advice = " in its episode" if named else _NAME_THE_EPISODE
        repeated = np.append(False, going_on[:-1] & (times[1:] == times[:-1]))
        roles["step"][rows].refuse(repeated, f"is a duplicate step{advice}")

    notes = []
    if named:
        for role, flags in zip(_ENDS, (terminated, truncated), strict=True):
            if role in roles:
                roles[role][rows].refuse(flags & going_on, "ends an episode that has later rows")
    else:
        if not (leads_on or roles.keys() & {*_ENDS}):
            terminated = np.ones(n, bool)
        going_on &= ~(terminated | truncated)
        episodes = np.append(0, np.cumsum(~going_on[:-1]))
        how = (
            "rows follow one another up to an end"
            if going_on.any()
            else "each row is a decision by itself"
        )
        notes.append(f"No column names the episodes, so {how}.")
    if named and "terminated" not in roles:
        if "truncated" in roles or _paid_at_the_end(rewards[rows], going_on):
            terminated = ~going_on & ~truncated
        how = "to end for good" if terminated.any() else "as cut short, with more rewards to come"
        notes.append(f"No column is named 'terminated', so episodes are taken {how}.")

    counts, gaps = np.arange(n), going_on[:-1] & (np.diff(times) > 1)
    if gaps.any() and (np.diff(times)[going_on[:-1]] == 1).mean() >= _REGULAR:
        counts = counts + np.append(0, np.cumsum(gaps))
        notes.append(f"Steps are missing in {gaps.sum():,} places; no row leads across such a gap.")
    firsts = np.maximum.accumulate(np.where(np.append(True, ~going_on[:-1]), counts, 0))
    steps = counts - firsts
    last = terminated[steps == steps.max()]
    if "terminated" in roles and steps.any() and len(last) >= _ENOUGH_ALIKE and last.all():
        notes.append(
            f"Every episode that reaches {steps.max() + 1:,} rows ends there. If only the record "
            f"stops, mark those rows as truncated; if the time left matters, observe the step too."
        )
    return Order(rows, episodes, steps, terminated, truncated, named, notes)


def _paid_at_the_end(rewards: Array, going_on: Array) -> bool:
    """Whether all that the rewards say is in the episodes' last rows."""
    others = rewards[going_on]
    return not len(others) or bool(np.ptp(others) == 0 < np.ptp(rewards))


def _times(step: Column) -> Array:
    import pandas as pd

    if step.is_date:
        read = pd.to_datetime(step.values, format="ISO8601", utc=True, errors="coerce")
        times = np.append((read - read.min()).total_seconds(), np.nan)[step.codes]
        step.refuse(np.isnan(times), "is not a date written as year-month-day")
    else:
        times = step.numbers()
        step.refuse(np.isnan(times), "gives no step")
    return np.asarray(times)
