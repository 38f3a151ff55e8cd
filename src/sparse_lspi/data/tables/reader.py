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
    action: str | None = None,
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
        action: What was done: a label, or an amount.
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
    given = dict(
        zip(ROLES, (episode, step, action, reward, terminated, truncated, propensity), strict=True)
    )
    read = read_columns(
        source, {key for keys in usual_names(given).values() for key in keys}, encoding
    )
    table, notes = _prepared(read, ignore, categories, decimal)
    ignored = named(table, ignore, "ignore")
    roles = find_roles([column for column in table if column not in ignored], given)
    rewards = roles["reward"].numbers()
    roles["reward"].refuse(np.full(len(rewards), rewards.ndim > 1), "is not one number; split it")
    roles["reward"].refuse(np.isnan(rewards), "gives no reward")
    others = [column for column in table if column not in roles.values()]
    twins = next_columns([column for column in others if column not in ignored])
    absent = [role for role, name in given.items() if name == NONE]
    order = put_in_order(roles, others, ignored, absent, rewards, bool(twins))
    roles |= order.found
    order, clock = settle_horizon(order, roles, rewards, trusted=terminated is not None)

    like = getattr(like, "problem", like)
    action_space = choices.action_space(roles["action"]) if like is None else like.action_space
    actions = choices.action_values(roles["action"], action_space)
    reasons = dict.fromkeys(twins.values(), "it is not known until afterwards")
    candidates = [column for column in others if column not in (*ignored, *reasons)]
    # A count such as the day's number orders the rows, and may bear on the decision too.
    candidates = [c for c in candidates if c not in roles.values() or is_count(c)]
    if like is not None:
        if not isinstance(like.observation_space, spaces.Dict):
            raise ValueError(f"a table's columns cannot be read as {like.observation_space}")
        chosen = named(table, list(like.observation_space.spaces), "the agent")
    elif observations is not None:
        chosen = named(table, observations, "observations")
    else:
        chosen = None
    taken = Taken.of(roles["action"], actions, action_space)
    if "propensity" not in (*roles, *absent):
        unseen = [column for column in candidates if column not in (chosen or ())]
        if column := taken.find_propensity(unseen, candidates):
            roles["propensity"] = column
    if chosen is None:
        candidates = [column for column in candidates if column is not roles.get("propensity")]
        labelled = named(table, categories, "categories")
        reasons |= inputs.reasons_to_leave_out([c for c in candidates if c not in labelled], order)
        reasons |= taken.telltales([column for column in candidates if column not in reasons])
        chosen = [column for column in candidates if column not in reasons]
        chosen += [clock] if clock and clock not in (*chosen, *ignored) else []
    chances = None
    if "propensity" in roles:
        if roles["propensity"] in chosen and propensity is not None:
            raise ValueError(f"{propensity!r} gives the action away, so it cannot be observed")
        chances = taken.chances(roles["propensity"], trusted=propensity is not None)
        if chances is None:
            others.append(unfit := roles.pop("propensity"))
            reasons[unfit] = "it does not fit the actions as their probability"
    following = [twins[column] for column in chosen] if twins.keys() >= {*chosen} else []
    left_out = [
        f"Left out {column.name!r}: {reasons.get(column, 'it is not among the inputs')}."
        for column in dict.fromkeys(others)
        if column not in (*chosen, *following, *roles.values())
    ]
    if not chosen:
        raise ValueError(" ".join(["the table has no column to base a decision on.", *left_out]))

    seen = [column[order.rows] for column in chosen]
    for at, twin in enumerate(following):
        seen[at] = seen[at].then(twin[order.rows], order.terminated)
    space = inputs.observation_space(seen) if like is None else like.observation_space
    batch = as_batch(space, seen, actions, rewards, chances, order)
    notes = [*_describe(roles, space, action_space, following), *left_out, *order.notes, *notes]
    return Dataset(batch, space, action_space, notes=tuple(notes))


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
    roles: Mapping[str, Column], space: spaces.Dict, action_space: Space, following: list[Column]
) -> list[str]:
    taken = ", ".join(f"{column.name!r} as {ROLES[role]}" for role, column in roles.items())
    observed = ", ".join(f"{name!r} ({_kind(part)})" for name, part in space.spaces.items())
    notes = [f"Took {taken}.", f"Actions: {_kind(action_space)}.", f"Observed {observed}."]
    if following:
        notes.append(f"Took {', '.join(repr(c.name) for c in following)} as the next observation.")
    return notes


def _kind(space: Space) -> str:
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
