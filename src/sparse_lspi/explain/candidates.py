"""The terms that a formula may use: inputs, their sizes, thresholds, categories and products."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.spaces import Coordinates
from sparse_lspi.features.terms import ABOVE, AT_MOST, CONSTANT, DISTANCE, EQUAL, VALUE, Terms

INPUTS, PRODUCTS, THRESHOLDS = range(3)
"""How rich the terms are: inputs and categories alone, products too, or thresholds as well."""
_KINDS = (VALUE, EQUAL), (VALUE, EQUAL, DISTANCE), (VALUE, EQUAL, DISTANCE, ABOVE, AT_MOST)
_COLUMNS, _IN_PAIRS, _IN_TRIPLES = 100, 10, 6  # How many of the first columns take part.
_MOST_PAIRED = 70  # Factors.
_QUANTILES = (0.1, 0.25, 0.375, 0.5, 0.625, 0.75, 0.9)
_PAIRED_QUANTILES = (0.25, 0.5, 0.75)
_MOST_CATEGORIES, _PAIRED_CATEGORIES = 500, 12
_FAR_FROM_ZERO = 3.0  # Standard deviations. Products of such a column are nearly collinear.
_PRICES = {VALUE: 0.2, DISTANCE: 0.35, ABOVE: 0.4, AT_MOST: 0.4, EQUAL: 0.2}
"""What each factor adds to its term's penalty, so that the plainer of two like terms wins."""


class _Factor(NamedTuple):
    column: int
    kind: int
    point: float
    label: str
    pairs: bool = True
    surcharge: float = 0.0


def candidate_terms(
    x: Array, coordinates: Coordinates, columns: Sequence[int], richness: int
) -> tuple[Terms, Array]:
    """Terms in these columns, which come most important first, and each term's penalty weight."""
    columns = [j for j in columns if np.ptp(x[:, j]) > 0][:_COLUMNS]
    factors = [factor for j in columns for factor in _factors(x[:, j], j, coordinates)]
    factors = [factor for factor in factors if factor.kind in _KINDS[richness]]
    first = columns[: _IN_PAIRS * (richness > INPUTS)]
    paired = [i for i, factor in enumerate(factors) if factor.pairs and factor.column in first]
    plain = [i for i in paired if factors[i].kind == VALUE][:_IN_TRIPLES]
    products: list[tuple[int, ...]] = [(), *((i,) for i in range(len(factors)))]
    for i, k in itertools.combinations_with_replacement(paired[:_MOST_PAIRED], 2):
        if factors[i].column != factors[k].column or factors[i].kind == VALUE:
            products.append((i, k))
    products += itertools.combinations_with_replacement(plain, 3)
    terms = Terms(
        tuple(_label([factors[i] for i in product]) for product in products),
        np.array([factor.column for factor in factors], dtype=int),
        np.array([factor.kind for factor in factors], dtype=int),
        np.array([factor.point for factor in factors], dtype=float),
        np.array([[*product, -1, -1, -1][:3] for product in products]),
    )
    costs = [_PRICES[factor.kind] + factor.surcharge for factor in factors]
    prices = [0.8 * bool(product) + sum(costs[i] for i in product) for product in products]
    return terms, np.array(prices)


def _factors(values: Array, column: int, coordinates: Coordinates) -> Iterator[_Factor]:
    name, levels = coordinates.names[column], coordinates.levels[column]
    seen, counts = np.unique(values, return_counts=True)
    if levels == 2 and coordinates.low[column] == 0:
        yield _Factor(column, EQUAL, 1.0, name if name.endswith("]") else f"[{name}]")
        yield _Factor(column, EQUAL, 0.0, f"[not {name}]", surcharge=0.15)
        return
    if len(seen) == 2 and counts.min() > 1:  # A table reads a column of 0 and 1 as a number.
        for value, surcharge in zip(seen, (0.15, 0.0), strict=True):
            yield _Factor(column, EQUAL, value, f"[{name} = {value:.15g}]", surcharge=surcharge)
        return
    if levels and (len(seen) <= _PAIRED_CATEGORIES or coordinates.size == 1):
        for rank, value in enumerate(seen[np.argsort(-counts, kind="stable")][:_MOST_CATEGORIES]):
            yield _Factor(
                column, EQUAL, value, f"[{name} = {value:.15g}]", rank < _PAIRED_CATEGORIES
            )
    low, middle, high = np.quantile(values, [0.16, 0.5, 0.84])
    spread = max((high - low) / 2 or values.std(), 1.0 if levels else 0.0)
    centre = _rounded(middle, 10 * spread) if abs(middle) > _FAR_FROM_ZERO * spread else 0.0
    shifted = f"{name} {'-' if centre > 0 else '+'} {abs(centre):.15g}" if centre else name
    yield _Factor(column, VALUE, centre, f"({shifted})" if centre else name)
    if low < centre < high:
        yield _Factor(column, DISTANCE, centre, f"|{shifted}|")
    points = {centre: True} if low < centre < high else {}
    # A good policy spends most of its time in a small region, so half of the mass is spread evenly.
    first, last = np.quantile(values, [0.02, 0.98]).tolist()
    even = np.linspace(first, last, len(values))
    mixed = np.append(values, np.floor(even) if levels else even)
    for share, at in zip(_QUANTILES, np.quantile(mixed, _QUANTILES, method="lower"), strict=True):
        point = float(at) if levels else _rounded(at, spread)
        if seen[0] <= point < seen[-1]:
            points[point] = points.get(point, False) or share in _PAIRED_QUANTILES
    for point, pairs in points.items():
        yield _Factor(column, ABOVE, point, f"[{name} > {point:.15g}]", pairs)
        yield _Factor(column, AT_MOST, point, f"[{name} <= {point:.15g}]", pairs)


def _rounded(value: float, spread: float) -> float:
    """With no more digits than it takes to place the value within this spread."""
    return round(float(value), 1 - math.floor(math.log10(spread))) + 0.0  # Never −0.


def _label(factors: Sequence[_Factor]) -> str:
    powers = ((factor.label, len(list(same))) for factor, same in itertools.groupby(factors))
    return " * ".join(label + f"^{n}" * (n > 1) for label, n in powers) or CONSTANT
