"""A table of logged decisions as a data set."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from sparse_lspi.data.logs import Dataset
from sparse_lspi.data.spaces import Space
from sparse_lspi.data.tables import choices, inputs
from sparse_lspi.data.tables.batch import as_batch
from sparse_lspi.data.tables.cells import Column, with_decimal_mark
from sparse_lspi.data.tables.clock import is_count
from sparse_lspi.data.tables.files import Table, read_columns
from sparse_lspi.data.tables.horizons import settle_horizon
from sparse_lspi.data.tables.leaks import Taken
from sparse_lspi.data.tables.order import put_in_order
from sparse_lspi.data.tables.roles import NONE, ROLES, find_roles, named, next_columns, usual_names
from sparse_lspi.envs.labelled import Labels

_LABELS_SHOWN = 8


def read_table(
    source: Any,
    *,
    episode: str | None = None,
    step: str | None = None,
    action: str | Collection[str] | None = None,
    reward: str | None = None,
    terminated: str | None = None,
    truncated: str | None = None,
    propensity: str | None = None,
    observations: Collection[str] | None = None,
    ignore: Collection[str] = (),
    categories: Collection[str] = (),
    like: Any = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Dataset:
    """Read a log with one decision a row. The result's `notes` say how each column was taken.

    A column is found by the name of its keyword, in any case, unless the keyword names another.
    The name "" says that the table has no such column.

    Args:
        source: A pandas or polars data frame, or the path of a CSV or Parquet file.
        episode: What the row belongs to. With no episodes, each row is a decision by itself.
        step: The order within an episode, as a number or a date. By default a column that
            tells the time, or else the table's order.
        action: What was done: a label, an amount or an array. Several columns make a `Dict`.
        reward: What it earned.
        terminated: True where no reward can follow.
        truncated: True where the record of an episode stops early.
        propensity: The probability with which the logged action was chosen. It is never observed.
        observations: What was known when deciding. By default all other columns, except those
            that could only be memorised, such as a row number or a customer's id.
        ignore: Columns to leave out, such as those that were not known until afterwards.
        categories: Columns whose numbers are labels rather than amounts.
        like: An agent or a data set from another table, whose inputs and labels to use.
        decimal: The decimal mark, "." or ",", for a table whose numbers do not show it.
        encoding: That of a text file, if it is not UTF-8, UTF-16 or Windows-1252.

    >>> import pandas as pd
    >>> log = pd.DataFrame({"age": [31.5, 58], "action": ["mail", "call"], "reward": [0, 1]})
    >>> data = read_table(log)
    >>> data.action_space, list(data.observation_space)
    (Labels(['call', 'mail']), ['age'])
    """
    like = getattr(like, "problem", like)
    names = episode, step, action, reward, terminated, truncated, propensity
    given: dict[str, Any] = dict(zip(ROLES, names, strict=True))
    if action is None and isinstance(getattr(like, "action_space", None), spaces.Dict):
        given["action"] = list(like.action_space.spaces)
    landmarks = {key for keys in usual_names(given).values() for key in keys}
    table, notes = _prepared(read_columns(source, landmarks, encoding), ignore, categories, decimal)
    ignored = named(table, ignore, "ignore")
    roles, acted = find_roles([column for column in table if column not in ignored], given)
    rewards = roles["reward"].numbers()
    roles["reward"].refuse(np.full(len(rewards), rewards.ndim > 1), "is not one number; split it")
    roles["reward"].refuse(np.isnan(rewards), "gives no reward")
    others = [column for column in table if column not in (*roles.values(), *acted)]
    twins = next_columns([column for column in others if column not in ignored])
    absent = [role for role, name in given.items() if isinstance(name, str) and name == NONE]
    order = put_in_order(roles, others, ignored, absent, rewards, bool(twins))
    roles |= order.found
    order, clock = settle_horizon(order, roles, rewards, trusted=terminated is not None)
    action_space = choices.action_space(acted) if like is None else like.action_space
    actions = choices.action_values(acted, action_space)

    reasons = dict.fromkeys(twins.values(), "it is not known until afterwards")
    candidates = [column for column in others if column not in (*ignored, *reasons)]
    # A count such as the day's number orders the rows, and may bear on the decision too.
    candidates = [c for c in candidates if c not in roles.values() or is_count(c)]
    chosen, chances = _asked_for(table, observations, like), None
    taken = Taken.of(acted[0], actions, action_space)
    logged = roles.pop("propensity", None)
    if logged is None and "propensity" not in absent:
        logged = taken.find_propensity([c for c in candidates if c not in chosen], candidates)
    if logged is not None:
        if logged in chosen and propensity is not None:
            raise ValueError(f"{propensity!r} gives the action away, so it cannot be observed")
        if (chances := taken.chances(logged, trusted=propensity is not None)) is not None:
            roles["propensity"] = logged
        reasons[logged] = "it does not fit the actions as their probability"
    if like is None and observations is None:
        labelled = named(table, categories, "categories")
        doubted = [column for column in candidates if column not in (*labelled, *reasons)]
        reasons |= inputs.reasons_to_leave_out(doubted, order)
        for column in acted:
            part = choices.action_space([column])
            own = Taken.of(column, choices.action_values([column], part), part)
            reasons |= own.telltales([c for c in candidates if c not in reasons])
        chosen = [column for column in candidates if column not in reasons]
        chosen += [clock] if clock and clock not in (*chosen, *ignored) else []
    following = [twins[column] for column in chosen] if twins.keys() >= {*chosen} else []
    left_out = [
        f"Left out {column.name!r}: {reasons.get(column, 'it is not among the inputs')}."
        for column in table
        if column not in (*chosen, *following, *roles.values(), *acted)
    ]
    if not chosen:
        raise ValueError(" ".join(["the table has no column to base a decision on.", *left_out]))

    seen = [column[order.rows] for column in chosen]
    for at, twin in enumerate(following):
        seen[at] = seen[at].then(twin[order.rows], order.terminated)
    space = inputs.observation_space(seen) if like is None else like.observation_space
    batch = as_batch(space, seen, actions, rewards, chances, order)
    described = _describe(roles, acted, space, action_space, following)
    return Dataset(batch, space, action_space, notes=(*described, *left_out, *order.notes, *notes))


def _asked_for(
    table: list[Column], observations: Collection[str] | None, like: Any
) -> list[Column]:
    """The inputs, if they are not left to be chosen."""
    if like is None:
        return named(table, () if observations is None else observations, "observations")
    if not isinstance(like.observation_space, spaces.Dict):
        raise ValueError(f"a table's columns cannot be read as {like.observation_space}")
    return named(table, list(like.observation_space.spaces), "the agent")


def _prepared(
    read: Table, ignore: Collection[str], categories: Collection[str], decimal: str | None
) -> tuple[list[Column], list[str]]:
    """The columns with their categories, decimal mark and spelling settled, and notes on that."""
    labelled, ignored = (
        named(read.columns, categories, "categories"),
        named(read.columns, ignore, "ignore"),
    )
    used = [
        replace(c, categorical=True) if c in labelled else c
        for c in read.columns
        if c not in ignored
    ]
    table, notes = [], [*read.notes]
    for column in with_decimal_mark(used, decimal, read.mark):
        column, respelled = column.respelled()
        table.append(column)
        notes += respelled
    return [*table, *ignored], notes


def _describe(
    roles: Mapping[str, Column],
    acted: list[Column],
    space: spaces.Dict,
    action_space: Space,
    following: list[Column],
) -> list[str]:
    names = {role: repr(roles[role].name) for role in ROLES if role in roles}
    names["action"] = " and ".join(repr(column.name) for column in acted)
    taken = ", ".join(f"{name} as {ROLES[role]}" for role, name in names.items())
    notes = [f"Took {taken}.", f"Actions: {_kind(action_space)}.", f"Observed {_kind(space)}."]
    if following:
        notes.append(f"Took {', '.join(repr(c.name) for c in following)} as the next observation.")
    return notes


def _kind(space: Space) -> str:
    if isinstance(space, spaces.Dict):
        return ", ".join(f"{name!r} ({_kind(part)})" for name, part in space.spaces.items())
    if isinstance(space, Labels):
        labels = ["missing" if label is None else repr(label) for label in space.labels]
        return ", ".join(labels) if len(labels) <= _LABELS_SHOWN else f"{len(labels):,} labels"
    if isinstance(space, spaces.Discrete):
        return f"{space.n:,} numbered states"
    if space.shape:
        return f"{space.shape[0]:,} numbers"
    assert isinstance(space, spaces.Box)
    if space.is_bounded():
        return f"an amount from {space.low.item():.12g} to {space.high.item():.12g}"
    return "a number" if getattr(space, "fill", None) is None else "a number, at times missing"
