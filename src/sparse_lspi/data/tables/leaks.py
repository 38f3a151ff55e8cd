"""Columns that give the logged action away, and so were not known when it was chosen.

With one among its inputs, an agent finds that every row's action was the only one ever tried in
that state. A state that a rule of the logger follows is different: without it the rule would seem
random, and the action would be credited with the state's effects.
"""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.composite import Form
from sparse_lspi.data.spaces import Space
from sparse_lspi.data.tables.cells import Column
from sparse_lspi.envs.labelled import Labels

_ENOUGH_ROWS = 20
"""With fewer rows beyond one for each action, any column may follow the action by chance."""
_SIGMAS = 4
_MOST_ROWS, _MOST_LABELS = 5000, 20
_EXPLAINED_BY_ACTION = 0.35
_FEW_AMOUNTS = 4


@dataclass(frozen=True, eq=False)
class Taken:
    """A `column` of the actions, and each row's place among their `labels`; none for amounts."""

    column: Column
    labels: list[Any]
    places: Array

    @classmethod
    def of(cls, column: Column, actions: Array, space: Space) -> "Taken":
        if not all(isinstance(part, Labels) for part in Form(space).parts.values()):
            return cls(column, [], np.zeros(0, int))
        labels, places = np.unique(
            actions, axis=0 if actions.ndim > 1 else None, return_inverse=True
        )
        return cls(column, labels.tolist(), places)

    def find_propensity(self, suspects: list[Column], states: list[Column]) -> Column | None:
        """The column that holds the probability of each row's action, whatever its name.

        Weighted by its inverse, each action's rows add up to the whole log. A state between 0 and
        1 may do that by chance, so it must also vary with the action as no state would.
        """
        for column in suspects if len(self.places) >= _ENOUGH_ROWS else ():
            if column.is_array or not column.is_numeric:
                continue
            chances = _amounts(column)
            if ((chances > 0) & (chances <= 1)).all() and abs(
                _excess(chances, self.places)
            ).max() < 1:
                others = [other for other in states if other is not column]
                if column.key in ("prob", "probability") or (
                    np.ptp(chances) and _follows_action(chances, self.places, others)
                ):
                    return column
        return None

    def chances(self, column: Column, trusted: bool) -> Array | None:
        """Each row's probability of its own action or, for an amount, its density.

        None if the column cannot hold that, unless it is `trusted`. With two actions, a propensity
        score is often the probability of the treatment, whichever was given.
        """
        chances, taken = _amounts(column), self.places
        if len(self.labels) == 2 and ((chances >= 0) & (chances <= 1)).all():
            # The chance of the second action, if the column is that of the own, second or first.
            readings = np.where(taken, chances, 1 - chances), chances, 1 - chances
            second = next((p for p in readings if _misfit(p, taken) < _SIGMAS), readings[0])
            chances = chances if second is readings[0] else np.where(taken, second, 1 - second)
        possible = (chances > 0) & (chances <= (1 if self.labels else np.inf))
        if trusted:
            column.numbers()
            column.refuse(~possible, "is not the probability of the logged action")
            return chances
        # An action that was impossible in some states adds up to less than the whole.
        fits = possible.all() and not (self.labels and _excess(chances, taken, np.inf).max() > 1)
        return chances if fits else None

    def telltales(self, table: list[Column]) -> dict[Column, str]:
        """The columns that repeat the action in another form. Refuses one that may be a state."""
        found = dict.fromkeys(self._one_hot(table), "it is part of a one-hot action")
        own = _words(self.column.name, *self.labels)
        for column in table:
            if column in found or column.is_array or not self._settles(column):
                continue
            values = column.labels()[0]
            amounts = column.is_numeric and not (column.categorical or column.is_id)
            if own & _words(column.name, *values):
                found[column] = "it gives the action away"
            elif len(table) == 1 or column.key in ("state", "state_id", "obs", "observation"):
                continue
            elif amounts and self.column.is_numeric and len(values) > _FEW_AMOUNTS:
                continue  # Such as the stock, if each order fills it up.
            elif not self.labels or all(isinstance(value, str) for value in values):
                continue  # Words of their own name a state, such as a site with its fixed rule.
            elif amounts and (_amounts(column) % 1 > 0).any():
                found[column] = "it has one amount for each action, which gives the action away"
            else:
                raise ValueError(
                    f"{column.name!r} has one value for each action, so it gives the action away. "
                    f"If it was filled in afterwards, say ignore={column.name!r}; if the logger's "
                    f"rule follows it, list it with the other inputs in observations="
                )
        return found

    def _settles(self, column: Column) -> bool:
        """Whether the action fixes the column's value. For amounts: whether they rise together."""
        positions = column.labels()[1]
        if not self.labels:
            if self.column.is_array or not column.is_numeric:
                return False
            rises = np.diff(positions[np.lexsort((positions, self.column.numbers()))])
            return len(rises) > _ENOUGH_ROWS and bool(rises.any() and rises.min() >= 0)
        by_action = np.zeros(len(self.labels), int)
        by_action[self.places] = positions
        enough = len(positions) - len(by_action) >= _ENOUGH_ROWS
        return enough and bool(np.ptp(by_action) and (by_action[self.places] == positions).all())

    def _one_hot(self, table: list[Column]) -> list[Column]:
        """The flags that share out the rows with an action that is a flag itself."""
        if self.labels != [0, 1] or len(self.places) < _ENOUGH_ROWS:
            return []
        flags = {c: c.labels()[1] for c in table if len(c.values) <= 4 and c.labels()[0] == [0, 1]}
        apart = [column for column, raised in flags.items() if not raised[self.places == 1].any()]
        if len(apart) > 1 and (sum(flags[column] for column in apart) + self.places == 1).all():
            return apart
        stem = self.column.key.rpartition("_")[0]
        return [c for c in apart if stem not in ("", "is", "has") and c.key.startswith(f"{stem}_")]


def _words(*labels: Any) -> set[str]:
    words = re.findall(r"[^\W_]{3,}", " ".join(v for v in labels if isinstance(v, str)).casefold())
    return {*words} - {"yes", "true", "false", "none"}


def _amounts(column: Column) -> Array:
    """Its numbers, or NaN throughout if a cell is wrong, which is told when it is observed."""
    try:
        return column.numbers()
    except ValueError:
        return np.full(len(column.rows), np.nan)


def _excess(chances: Array, taken: Array, most: float = 0.5) -> Array:
    """How far each action's weighted share is above 1, in units of what chance allows."""
    share, square = (np.bincount(taken, chances**-power) / len(taken) for power in (1.0, 2.0))
    allowed = _SIGMAS * np.sqrt(np.maximum(square - share**2, 0) / len(taken))
    return np.asarray((share - 1) / np.clip(allowed, 0.02, most))


def _misfit(chances: Array, happened: Array) -> float:
    """In standard errors, how badly the events' chances fit their frequency or its trend."""
    weights = np.array([np.ones(len(chances)), chances - chances.mean()])
    spread = np.sqrt(weights**2 @ (chances * (1 - chances)))
    return float((np.abs(weights @ (happened - chances)) / (spread + 1e-6)).max())


def _follows_action(chances: Array, taken: Array, states: list[Column]) -> bool:
    """Whether a regression on the states for each action explains far more than one for all."""
    rows = np.lexsort((chances, taken))[:: -(-len(taken) // _MOST_ROWS)]
    parts = [np.ones((len(rows), 1))]
    for column in states:
        if column.is_numeric:
            parts.append(np.nan_to_num(_amounts(column)[rows].reshape(len(rows), -1)))
        elif len(column.values) <= _MOST_LABELS:
            parts.append(column.codes[rows, None] == np.arange(len(column.values)))
    x, y, taken = np.hstack(parts), np.log(chances[rows]), taken[rows]
    if len(rows) < 10 * x.shape[1] * (taken.max() + 1):  # Too few rows for so many slopes.
        x = x[:, :1]
    root = chances[rows] ** -0.5  # With these weights, the action tells nothing of the state.
    x, y = root[:, None] * x / (np.abs(x).max(axis=0) + 1e-300), root * y

    def left(x: Array, y: Array) -> float:
        return float(np.sum((y - x @ np.linalg.lstsq(x, y)[0]) ** 2))

    by_action = sum(left(x[taken == a], y[taken == a]) for a in np.unique(taken))
    return left(x, y) - by_action > _EXPLAINED_BY_ACTION * left(x[:, :1], y)
