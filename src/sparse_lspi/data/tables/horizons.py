"""Episodes that all end at one length: either the task's horizon, or only the record's limit."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.tables.cells import Column
from sparse_lspi.data.tables.order import Order
from sparse_lspi.evidence import Lead

_ENOUGH_ALIKE = 10
"""So many episodes that end at the same length are no accident."""
_FEW_STEPS = 10
_UNLIKE = 4.0  # In standard errors.


def settle_horizon(
    order: Order, roles: Mapping[str, Column], rewards: Array, trusted: bool
) -> tuple[Order, Column | None]:
    """The order with a mere time limit marked as truncated, or else the step to observe.

    A column named like `done` marks time limits too, unless it is `trusted`. Its horizon is real
    only if it is a few steps long, or the last rewards are unlike those before.
    """
    length, rewards = order.steps.max() + 1, rewards[order.rows]
    last = order.steps == length - 1
    if length == 1 or last.sum() < _ENOUGH_ALIKE or not order.terminated[last].all():
        return order, None
    ends, step = roles.get("terminated"), roles.get("step")
    note = f"Every episode that reaches {length:,} rows ends there"
    doubted = ends is not None and "done" in ends.key and not trusted and length > _FEW_STEPS
    if ends and doubted and not _unlike(rewards[last], rewards[order.steps == length - 2]):
        note += (
            f", which is taken as a limit of the record. If no reward can follow, say so with "
            f"terminated={ends.name!r}."
        )
        flags = order.terminated & ~last, order.truncated | last
        return replace(
            order, terminated=flags[0], truncated=flags[1], notes=[*order.notes, note]
        ), None
    if step is not None and _counts_steps(step, order):
        note += f", so the best action may depend on {step.name!r}."
    else:
        step, note = (
            None,
            f"{note}; a column should count the steps, since the time left may matter.",
        )
    return replace(order, notes=[*order.notes, note]), step


def _unlike(one: Array, other: Array) -> bool:
    """Whether two samples differ in their mean or their spread."""
    if len(other) < 2:
        return False
    pairs = (one, other), (np.abs(one - one.mean()), np.abs(other - other.mean()))
    leads = [Lead.paired(a).over(Lead.paired(b)) for a, b in pairs]
    return any(abs(lead.mean) > _UNLIKE * lead.error + 1e-9 * np.abs(one).max() for lead in leads)


def _counts_steps(step: Column, order: Order) -> bool:
    """Whether it holds one number at each step of every episode, as a date does not."""
    if step.is_date or not step.is_numeric:
        return False
    values = step.numbers()[order.rows]
    return len(np.unique(values)) == len(np.unique(order.steps))
