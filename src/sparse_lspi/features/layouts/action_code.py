"""Actions as short vectors, so that weights grow with an action's components and not their product.

A state has one output for each entry of the code, and Q(s, a) = outputs(s)·code(a). The code is a
1 for the value that all actions share, and then terms for each component. So each component's
best value can be found alone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, Protocol

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import Actions, AnyActions
from sparse_lspi.data.factored import component_names


def best_positions(outputs: Array, ranges: Array | None) -> Array:
    """The top of each component's parabola, as a position from 0 to 1.

    `ranges` may hold each component's least position allowed, and then each one's greatest.
    """
    d = outputs.shape[1] // 2
    slope, curve = outputs[:, 1 : 1 + d], outputs[:, 1 + d :]
    low, high = (0.0, 1.0) if ranges is None else (ranges[:, :d], ranges[:, d:])
    # One that opens upwards is highest at the end towards which it rises from the middle.
    middle = low + high - 1
    top = middle - (slope + 2 * curve * middle) / (2 * np.minimum(curve, -1e-20))
    return np.asarray(np.minimum(np.maximum((top + 1) / 2, low), high))


def best_of_both(outputs: Array, legal: Array | None, levels: tuple[int, ...]) -> Array:
    """The best amounts and categories. `legal` has the flags, and may go on with the ranges."""
    amounts, flags = np.array(levels) == 0, sum(levels)
    end, best = 1 + 2 * amounts.sum(), np.empty((len(outputs), len(levels)))
    ranges = None if legal is None or legal.shape[1] == flags else legal[:, flags:]
    best[:, amounts] = best_positions(outputs[:, :end], ranges)
    allowed = None if legal is None else legal[:, :flags]
    best[:, ~amounts] = best_categories(outputs[:, end - 1 :], allowed, tuple(filter(None, levels)))
    return best


def best_categories(outputs: Array, legal: Array | None, levels: tuple[int, ...]) -> Array:
    """The number of each component's best category, among those that are `legal`."""
    scores = outputs[:, 1:] if legal is None else np.where(legal, outputs[:, 1:], -np.inf)
    best, start = np.empty((len(scores), len(levels))), 0
    for component, count in enumerate(levels):
        best[:, component] = scores[:, start : start + count].argmax(axis=1)
        start += count
    return best


class Chooser(Protocol):
    """Turns the scores of states into the values of factored actions, and into choices."""

    additive: ClassVar[bool]
    """Whether a state's scores are its value, and then what each entry of the code adds to it."""

    @property
    def ordered(self) -> bool:
        """Whether every component is an amount."""

    @property
    def best(self) -> Callable[[Array, Array | None], Array]:
        """From scores and masks to the greedy indices, with numpy alone."""

    def guess(self, outputs: Array, legal: Array | None) -> Array:
        """Nearly `best`, at a cost that suits a whole batch."""

    def value(self, outputs: Array, indices: Array) -> Array:
        """Q for one action index a row."""


@dataclass(frozen=True)
class ActionCode:
    """`levels` counts each component's categories, and is 0 for those of a `Box`.

    A `Box` component at position u, from −1 to 1, has the terms u and u² − ⅓. A category has one
    indicator for each of its m values, less 1/m. Amounts come first. Listed actions are one
    component.

    >>> ActionCode((0,)).encode(np.array([[1.0]])).round(2).tolist()
    [[1.0, 1.0, 0.67]]
    >>> ActionCode((2,)).encode(np.array([0])).tolist()
    [[1.0, 0.5, -0.5]]
    """

    additive: ClassVar[bool] = True

    levels: tuple[int, ...]

    @classmethod
    def of(cls, actions: AnyActions) -> "ActionCode":
        if isinstance(actions, Actions):
            return cls((actions.size,))
        return cls(tuple(np.where(actions.ordered, 0, actions.levels).tolist()))

    @cached_property
    def ordered(self) -> bool:
        return not any(self.levels)

    @cached_property
    def names(self) -> list[str]:
        """Of the entries after the first."""
        parts = list(zip(component_names(len(self.levels)), self.levels, strict=True))
        amounts = [part for part, m in parts if not m]
        flags = [f"{part}={k}" for part, m in parts for k in range(m)]
        return [*amounts, *(f"{part}²" for part in amounts), *flags]

    @property
    def size(self) -> int:
        return 1 + len(self.names)

    def encode(self, indices: Array) -> Array:
        """One code a row, for indices as `Actions` or `FactoredActions` give them."""
        indices = indices.reshape(len(indices), len(self.levels))
        amounts = np.array(self.levels) == 0
        u, levels = 2 * indices[:, amounts] - 1, np.array(self.levels)[~amounts]
        flags = np.broadcast_to(-1 / np.repeat(levels, levels), (len(u), levels.sum()))
        codes = np.column_stack([np.ones(len(u)), u, u * u - 1 / 3, flags])
        starts = 1 + 2 * u.shape[1] + np.cumsum(levels) - levels
        columns = starts + indices[:, ~amounts].astype(np.intp)
        codes[np.arange(len(codes))[:, None], columns] += 1
        return codes

    def guess(self, outputs: Array, legal: Array | None) -> Array:
        return self.best(outputs, legal)

    def value(self, outputs: Array, indices: Array) -> Array:
        """Q for one action index a row."""
        return np.asarray(np.vecdot(outputs, self.encode(indices)))

    @cached_property
    def best(self) -> Callable[[Array, Array | None], Array]:
        """From outputs and masks to the greedy indices, with numpy alone."""
        best = best_categories if all(self.levels) else best_of_both
        return best_positions if self.ordered else partial(best, levels=self.levels)
