"""A table of logged decisions as a data set."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from sparse_lspi.arrays import Array
from sparse_lspi.data.logs import Dataset
from sparse_lspi.data.spaces import Reader, Space
from sparse_lspi.data.tables import inputs
from sparse_lspi.data.tables.cells import Column, key_of
from sparse_lspi.data.tables.files import read_columns
from sparse_lspi.data.tables.order import Order, put_in_order
from sparse_lspi.data.tables.roles import ROLES, find_roles, named, next_columns, usual_names
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.envs.labelled import Labels
from sparse_lspi.limits import require_memory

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
) -> Dataset:
    """Read a log with one decision a row. The result's `notes` say how each column was taken.

    A column is found by the name of its keyword, in any case, unless the keyword names another.

    Args:
        source: A pandas or polars data frame, or the path of a CSV or Parquet file.
        episode: What the row belongs to. With no episodes, each row is a decision by itself.
        step: The order within an episode, as a number or a date. By default, the table's order.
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

    >>> import pandas as pd
    >>> log = pd.DataFrame({"age": [31.5, 58], "action": ["mail", "call"], "reward": [0, 1]})
    >>> data = read_table(log)
    >>> data.action_space, list(data.observation_space)
    (Labels(['call', 'mail']), ['age'])
    """
    names = episode, step, action, reward, terminated, truncated, propensity
    given = dict(zip(ROLES, names, strict=True))
    table = read_columns(source, {key for keys in usual_names(given).values() for key in keys})
    labelled = named(table, categories, "categories")
    table = [replace(c, categorical=True) if c in labelled else c for c in table]
    ignored, labelled = named(table, ignore, "ignore"), named(table, categories, "categories")
    roles = find_roles([column for column in table if column not in ignored], given)
    rewards = roles["reward"].numbers()
    roles["reward"].refuse(np.isnan(rewards), "gives no reward")
    others = [column for column in table if column not in roles.values()]
    twins = next_columns([column for column in others if column not in ignored])
    order = put_in_order(roles, rewards, bool(twins))

    like = getattr(like, "problem", like)
    reasons = dict.fromkeys(twins.values(), "it is not known until afterwards")
    if like is not None:
        if not isinstance(like.observation_space, spaces.Dict):
            raise ValueError(f"a table's columns cannot be read as {like.observation_space}")
        chosen = named(table, list(like.observation_space.spaces), "the agent")
    elif observations is not None:
        chosen = named(table, observations, "observations")
    else:
        candidates = [column for column in others if column not in (*ignored, *reasons)]
        reasons |= inputs.reasons_to_leave_out([c for c in candidates if c not in labelled], order)
        chosen = [column for column in candidates if column not in reasons]
    following = [twins[column] for column in chosen] if twins.keys() >= {*chosen} else []
    left_out = [
        f"Left out {column.name!r}: {reasons.get(column, 'it is not among the inputs')}."
        for column in others
        if column not in (*chosen, *following)
    ]
    if not chosen:
        raise ValueError(" ".join(["the table has no column to base a decision on.", *left_out]))

    seen = [column[order.rows] for column in chosen]
    for at, twin in enumerate(following):
        seen[at] = seen[at].then(twin[order.rows], order.terminated)
    if like is None:
        space = inputs.observation_space(seen)
        action_space = inputs.action_space(roles["action"])
    else:
        space, action_space = like.observation_space, like.action_space
    actions = inputs.action_values(roles["action"], action_space)[order.rows]
    chances = None
    if "propensity" in roles:
        chances = inputs.propensities(roles["propensity"], action_space)[order.rows]
    batch = _batch(_flat_rows(space, seen), actions, rewards[order.rows], chances, order)
    notes = [*_describe(roles, space, action_space, following), *left_out, *order.notes]
    return Dataset(batch, space, action_space, notes=tuple(notes))


def _flat_rows(space: spaces.Dict, columns: list[Column]) -> Array:
    reader, by_key = Reader(space), {column.key: column for column in columns}
    require_memory(
        16 * len(columns[0].rows) * reader.width,
        f"a table whose inputs and labels make {reader.width:,} numbers a row",
        "leave out the columns with most labels",
    )
    parts = space.spaces.items()
    return reader.rows({n: inputs.observed_values(by_key[key_of(n)], part) for n, part in parts})


def _batch(
    x: Array, actions: Array, rewards: Array, chances: Array | None, order: Order
) -> Transitions:
    """`x` holds the observations, and below them the next observations if the table gives them."""
    n = len(rewards)
    x, after = x[:n], x[n:] if len(x) > n else None
    if order.terminated.all():  # So that the rows' order in the table makes no difference.
        rows = np.lexsort((actions, *x.T, rewards))
        x, places = x[rows], {"episode_ids": np.arange(n), "episode_steps": np.zeros(n, int)}
        chances = None if chances is None else chances[rows]
        return Transitions(
            x, actions[rows], rewards[rows], x, order.terminated, **places, propensities=chances
        )
    if after is None and not (order.terminated.any() or order.steps.any()):
        raise ValueError("every episode has one row, and none is marked as terminated")
    places = {"episode_ids": order.episodes, "episode_steps": order.steps}
    known = places if after is None or order.named else {}
    return Transitions(
        x, actions, rewards, after, order.terminated, order.truncated, **known, propensities=chances
    )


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
    assert isinstance(space, spaces.Box)
    if space.is_bounded():
        return f"an amount from {space.low.item():g} to {space.high.item():g}"
    return "a number" if getattr(space, "fill", None) is None else "a number, at times missing"
