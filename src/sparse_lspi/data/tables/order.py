"""A table's rows as episodes: their order, their steps, and how each episode ends."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.tables.cells import Column
from sparse_lspi.data.tables.clock import (
    NO_STEP,
    Clock,
    find_clock,
    possible_clocks,
    usual_interval,
)
from sparse_lspi.data.tables.roles import is_named_like
from sparse_lspi.data.tables.subjects import find_subject, is_subject

_ENDS = "terminated", "truncated"
_NAME_THE_EPISODE = "; if a column holds episodes, name it with episode= or --column episode=NAME"
_LOST_ROW = 1.5
"""In a regular log, an interval of this many times the usual one."""


@dataclass(frozen=True, eq=False)
class Order:
    """The table's `rows` in order. The other arrays follow that order."""

    rows: Array
    episodes: Array
    steps: Array
    terminated: Array
    truncated: Array
    found: dict[str, Column]
    """The columns of the episode and the step, whether they were named or worked out."""
    notes: list[str]


def put_in_order(
    roles: Mapping[str, Column],
    others: list[Column],
    ignored: list[Column],
    absent: Collection[str],
    rewards: Array,
    leads_on: bool,
) -> Order:
    """Sort the rows by episode and step, which does not depend on the order that they came in.

    The `others` columns may turn out to tell these, unless the role is known to be `absent`.
    Those that are `ignored` do so only if their names suggest it.
    `leads_on` says that the table gives each row's next state.
    """
    n, marked = len(rewards), bool(roles.keys() & {*_ENDS})
    terminated, truncated = (
        roles[role].flags() if role in roles else np.zeros(n, bool) for role in _ENDS
    )
    if "terminated" in roles and "done" in roles["terminated"].key:  # It marks time limits too.
        terminated = terminated & ~truncated
    truncated = truncated & ~terminated
    ended = terminated | truncated if marked or leads_on else None
    found, episodes, times = _episodes_and_times(roles, others, ignored, absent, ended, leads_on)
    named = "episode" in found
    rows = np.lexsort((times, episodes))
    episodes, times, terminated, truncated = (
        a[rows] for a in (episodes, times, terminated, truncated)
    )
    going_on = np.append(episodes[1:] == episodes[:-1], False)
    if "step" in roles and (named or (np.ptp(times) and ended is not None)):
        advice = " in its episode" if named else _NAME_THE_EPISODE
        repeated = np.append(False, going_on[:-1] & (times[1:] == times[:-1]))
        roles["step"][rows].refuse(repeated, f"is a duplicate step{advice}")

    notes, stops = [], terminated | truncated
    # A machine, unlike an episode, may begin again after an end.
    resumes = named and "step" in found and not is_named_like(found["episode"], "episode")
    later = "later rows" if "step" in found else "later rows; if they are not in order, give step="
    if named and not (resumes and ((stops & going_on)[:-1] & ~stops[1:]).any()):
        for role, flags in zip(_ENDS, (terminated, truncated), strict=True):
            if role in roles:
                roles[role][rows].refuse(flags & going_on, f"ends an episode that has {later}")
    if not named and ended is None:
        stops = terminated = np.ones(n, bool)
    going_on &= ~stops
    episodes = np.append(0, np.cumsum(~going_on[:-1]))
    if not named:
        how = (
            "rows follow one another up to an end"
            if going_on.any()
            else "each row is a decision by itself"
        )
        notes.append(f"No column names the episodes, so {how}.")
    elif "terminated" not in roles:
        if "truncated" in roles and not re.search("last|end", roles["truncated"].key):
            terminated = ~going_on & ~truncated
        elif _paid_at_the_end(rewards[rows], going_on):
            terminated = ~going_on
        how = "to end for good" if terminated.any() else "as cut short, with more rewards to come"
        notes.append(f"No column is named 'terminated', so episodes are taken {how}.")

    counts, usual = np.arange(n), usual_interval(np.diff(times)[going_on[:-1]])
    if (
        usual
        and "step" in found
        and (gaps := going_on[:-1] & (np.diff(times) > _LOST_ROW * usual)).any()
    ):
        counts = counts + np.append(0, np.cumsum(gaps))
        notes.append(f"Steps are missing in {gaps.sum():,} places; no row leads across such a gap.")
    firsts = np.maximum.accumulate(np.where(np.append(True, ~going_on[:-1]), counts, 0))
    return Order(rows, episodes, counts - firsts, terminated, truncated, found, notes)


def _episodes_and_times(
    roles: Mapping[str, Column],
    others: list[Column],
    ignored: list[Column],
    absent: Collection[str],
    ended: Array | None,
    leads_on: bool,
) -> tuple[dict[str, Column], Array, Array]:
    """The columns that tell them, and each row's. Episodes with no column are all numbered 0."""
    found = {role: roles[role] for role in ("episode", "step") if role in roles}
    n = len(roles["reward"].rows)
    episodes, times = np.zeros(n, int), np.arange(n)
    if "step" in roles:
        clocks = [Clock.of(roles["step"]).refined(others)]
    else:
        alone = "episode" not in roles and (ended is None or ended.all())
        clocks = [] if "step" in absent else possible_clocks(others, ignored, strict=not alone)
    if "episode" not in (*found, *absent):
        suspects = [column for column in others if column not in ignored or is_subject(column)]
        if subject := find_subject(suspects, next(iter(clocks), None), ended, not leads_on):
            found["episode"] = subject
    if "episode" in found:
        episodes = replace(found["episode"], categorical=True).labels()[1]
        found["episode"].refuse(episodes < 0, "names no episode")
    elif ended is None or ended.all() or (clocks and _runs_between_ends(clocks[0], ended)):
        return found, episodes, times
    if "step" in roles:
        clocks[0].require_one_order(episodes)
        times = clocks[0].times(episodes)
    elif leads_on and "episode" not in found:
        return found, episodes, times  # Each row says where it leads, in any order.
    elif told := find_clock(clocks, episodes):
        found["step"], times = told
    elif "episode" not in found and clocks and clocks[0].is_sure:
        shared = 2 * len(np.unique(clocks[0].readings[0])) < n
        clocks[0].column.refuse(
            np.full(n, shared), f"is the time of other rows too{_NAME_THE_EPISODE}; {NO_STEP}"
        )
    return found, episodes, times


def _runs_between_ends(clock: Clock, ended: Array) -> bool:
    """Whether time starts again after some ends, and only there."""
    back = [np.diff(times) <= 0 for times in clock.readings]
    return any(falls.any() and ended[:-1][falls].all() for falls in back)


def _paid_at_the_end(rewards: Array, going_on: Array) -> bool:
    """Whether all that the rewards say is in the episodes' last rows."""
    others = rewards[going_on]
    return not len(others) or bool(np.ptp(others) == 0 < np.ptp(rewards))
