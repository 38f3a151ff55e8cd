"""Observation spaces that say more about their numbers than a plain `Box` can."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box


class NamedBox(Box):
    """A `Box` whose last axis has names, which then appear in the names of features.

    `low`, `high`, `shape` and `dtype` are those of a `Box`. `names` has one name for each column.

    >>> NamedBox(0, 100, (2,), ["heat", "load"]).names
    ('heat', 'load')
    """

    def __init__(
        self,
        low: Any,
        high: Any,
        shape: Sequence[int],
        names: Sequence[str],
        dtype: Any = np.float32,
    ) -> None:
        super().__init__(low, high, tuple(shape), dtype)
        if len(names) != self.shape[-1]:
            raise ValueError(f"{len(names)} names were given for {self.shape[-1]} columns")
        self.names = tuple(names)


class ActionRows(NamedBox):
    """An observation of shape (actions, columns): row `a` describes what action `a` leads to.

    An agent applies its features to each row and shares one set of weights among the actions.
    `low`, `high`, `shape`, `names` and `dtype` are as for `NamedBox`.

    >>> ActionRows(0, 20, (34, 2), ["holes", "height"]).shape
    (34, 2)
    """

    def __init__(
        self,
        low: Any,
        high: Any,
        shape: Sequence[int],
        names: Sequence[str],
        dtype: Any = np.float32,
    ) -> None:
        if len(shape) != 2:
            raise ValueError(f"ActionRows needs the shape (actions, columns), not {tuple(shape)}")
        super().__init__(low, high, shape, names, dtype)
