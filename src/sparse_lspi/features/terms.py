"""Plain terms in the inputs' own units: what a short formula is written in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.features.base import FeatureMap

CONSTANT = "constant"
VALUE, DISTANCE, ABOVE, AT_MOST, EQUAL = range(5)
"""The kinds of factor: x − c, |x − c|, [x > c], [x ≤ c] and [x = c]."""


@dataclass(frozen=True, eq=False)
class Terms(FeatureMap):
    """Products of a few factors, each a function of one column.

    Factor f is of the kind `kinds[f]`, with column `columns[f]` as x and `points[f]` as c. Each row
    of `products` lists a term's factors, padded with -1, so the constant is all padding.
    """

    factors_actions: ClassVar[bool] = True

    labels: Sequence[str]
    columns: Array
    kinds: Array
    points: Array
    products: Array

    @property
    def names(self) -> Sequence[str]:
        return self.labels

    def transform(self, x: Array) -> Array:
        return self.portable(x)

    @cached_property
    def portable(self) -> Callable[[Array], Array]:
        return partial(
            term_values,
            columns=self.columns,
            kinds=self.kinds,
            points=self.points,
            products=self.products,
        )

    def only(self, kept: Array) -> "Terms":
        """The terms at these positions, without the factors that they do not use."""
        products = self.products[kept]
        used = np.unique(products[products >= 0])
        return Terms(
            tuple(self.labels[position] for position in kept),
            self.columns[used],
            self.kinds[used],
            self.points[used],
            np.where(products < 0, -1, np.searchsorted(used, products)),
        )


def term_values(x: Array, columns: Array, kinds: Array, points: Array, products: Array) -> Array:
    """The value of each term for each row of `x`."""
    u = x.take(columns, axis=1) - points
    factors = np.ones((len(x), len(columns) + 1))
    factors[:, :-1] = kinds.choose((u, np.abs(u), u > 0, u <= 0, u == 0))
    values = factors.take(products[:, 0], axis=1)
    for place in range(1, products.shape[1]):
        values *= factors.take(products[:, place], axis=1)
    return values
