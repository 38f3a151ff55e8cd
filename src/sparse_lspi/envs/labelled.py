"""Spaces for the columns of a table: categories with labels, and numbers that may be missing."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete


class Labels(Discrete):
    """One of some unordered `labels`, which are text or numbers.

    An agent returns such an action as its label. As an observation it reaches the features as one
    flag a label, and None among the labels allows a missing value.

    >>> sites = Labels(["coast", "inland"])
    >>> "coast" in sites, 0 in sites
    (True, False)
    """

    def __init__(self, labels: Iterable[Any]) -> None:
        self.labels = tuple(v.item() if isinstance(v, np.generic) else v for v in labels)
        plain = all(v is None or (isinstance(v, str | int | float) and v == v) for v in self.labels)
        if not (plain and 0 < len(set(self.labels)) == len(self.labels)):
            raise ValueError(f"labels must be distinct texts or numbers, not {self.labels}")
        super().__init__(len(self.labels))

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        return self.labels[super().sample(mask, probability)]

    def contains(self, x: Any) -> bool:
        return np.ndim(x) == 0 and x in self.labels

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Labels) and self.labels == other.labels

    def __repr__(self) -> str:
        return f"Labels({list(self.labels)})"


class Number(Box):
    """One number between `low` and `high`, of the given `dtype`.

    With a `fill` it may be missing (None or NaN). The features then get `fill` in its place, and a
    flag that says so.

    >>> None in Number(fill=0.5), None in Number()
    (True, False)
    """

    def __init__(
        self,
        low: Any = -np.inf,
        high: Any = np.inf,
        fill: float | None = None,
        dtype: Any = np.float64,
    ) -> None:
        super().__init__(low, high, (), dtype)
        if fill is not None and not np.isfinite(fill):
            raise ValueError(f"fill must be a finite number, not {fill}")
        self.fill = None if fill is None else float(fill)

    def contains(self, x: Any) -> bool:
        if np.ndim(x) or isinstance(x, str | bytes):
            return False
        return self.fill is not None if x is None or x != x else bool(self.low <= x <= self.high)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Number) and self.fill == other.fill and super().__eq__(other)

    def __repr__(self) -> str:
        return f"Number({self.low}, {self.high}, fill={self.fill})"
