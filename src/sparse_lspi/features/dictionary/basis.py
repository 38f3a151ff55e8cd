"""Large sparse dictionaries of binned columns and their products, for a penalty to prune."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar

import numpy as np
from scipy import sparse

from sparse_lspi.arrays import Array, Matrix
from sparse_lspi.data.spaces import Coordinates
from sparse_lspi.features.base import FeatureMap, Sample
from sparse_lspi.features.dictionary.terms import (
    LINEAR,
    Bins,
    Factor,
    Product,
    Term,
    column,
    dictionary_values,
    parse,
)
from sparse_lspi.limits import make_counts, require_memory

_TAIL = 0.005
"""The share of the data at either end that is left out of a range chosen from it."""
_BYTES_PER_FEATURE = 200


@dataclass(frozen=True)
class Dictionary:
    """A constant, then one group of features for each term. A term is a product of factors.

    ==============================  ==============================================================
    ``a``                           the column itself
    ``a[0:6]``, ``a[0:60:10]``      one-hot bins that start at 0, 1, ... 6, or at 0, 10, ... 60
    ``a[]``                         at most `bins` bins over the range of the data
    ``a - b[-3:3]``                 the same for the difference of two columns
    ``a[0:6] * b[0:3] * c``         every combination of bins, times c
    ``h{i+1} - h{i}[] for i in 0:8``  the sum over i = 0, ... 8, which shares weights
    ==============================  ==============================================================

    Args:
        terms: In the notation above. With none, each column enters as itself and in bins.
        mirror: Pairs of columns that can all be swapped without changing the value. Each term then
            shares its weights with its mirror image.
        bins: The most bins that ``a[]`` gives.

    >>> from sparse_lspi import LSPI
    >>> agent = LSPI("CartPole-v1", Dictionary(["x[2] * x[3][-1:1]"]), seed=0).learn(300)
    >>> agent.weights.shape
    (2, 4)
    """

    terms: tuple[str, ...] = ()
    mirror: tuple[tuple[str, str], ...] = ()
    bins: int = 12

    def __post_init__(self) -> None:
        if isinstance(self.terms, str):
            raise TypeError(f"terms must be a sequence of strings, such as [{self.terms!r}]")
        make_counts(self, "bins", least=2)
        paired = [name for pair in self.mirror for name in pair]
        if any(len(pair) != 2 for pair in self.mirror) or len(set(paired)) != len(paired):
            raise ValueError(f"mirror must hold pairs with no column twice, not {self.mirror}")

    def fit(self, sample: Sample) -> "DictionaryMap":
        names = sample.coordinates.names
        images = {
            column(one, names): column(other, names)
            for pair in self.mirror
            for one, other in (pair, pair[::-1])
        }
        terms = [parse(text, names) for text in self.terms] or [
            ((Factor(j, None, bins),),)
            for j in range(len(names))
            if images.get(j, j) >= j
            for bins in (LINEAR, None)
        ]
        placed = []
        for term in terms:
            mirrored = [tuple(factor.mirrored(images) for factor in product) for product in term]
            placed.append(self._with_bins(tuple(dict.fromkeys([*term, *mirrored])), sample))
        return _tabulate(placed, sample.coordinates)

    def _with_bins(self, term: Term, sample: Sample) -> Term:
        """Choose the missing bins. Factors that share weights share their bins too."""
        across = []
        for factors in zip(*term, strict=True):
            bins = factors[0].bins
            if bins is None:
                values = np.concatenate([_numbers(factor, sample.x) for factor in factors])
                whole = all(_is_whole(factor, sample.coordinates) for factor in factors)
                bins = _spanning(values, self.bins, whole)
            across.append([replace(factor, bins=bins) for factor in factors])
        return tuple(zip(*across, strict=True))


def _numbers(factor: Factor, x: Array) -> Array:
    less = 0 if factor.minus is None else x[:, factor.minus]
    return np.asarray(x[:, factor.plus].astype(float) - less)


def _is_whole(factor: Factor, coordinates: Coordinates) -> bool:
    return all(coordinates.levels[j] > 0 for j in (factor.plus, factor.minus) if j is not None)


def _spanning(values: Array, most: int, whole: bool) -> Bins:
    low, high = float(values.min()), float(values.max())
    if whole and high - low < most:
        return Bins(low, 1.0, int(high - low) + 1)
    inner = np.quantile(values, [_TAIL, 1 - _TAIL], method="nearest").tolist()
    low, high = inner if inner[0] < inner[1] else (low, high)
    if whole:
        step = math.ceil((high - low + 1) / most)
        return Bins(low, float(step), int(high - low) // step + 1)
    return Bins(low, (high - low) / most, most) if high > low else Bins(low, 1.0, 1)


def _labels(product: Product, coordinates: Coordinates) -> Iterator[str]:
    choices = []
    for factor in product:
        name = "-".join(coordinates.names[j] for j in (factor.plus, factor.minus) if j is not None)
        bins, whole = factor.bins or LINEAR, _is_whole(factor, coordinates)
        choices.append([name + bins.label(k, whole) for k in range(bins.count)] or [name])
    return map(" * ".join, itertools.product(*choices))


def _tabulate(terms: Sequence[Term], coordinates: Coordinates) -> "DictionaryMap":
    size = sum(math.prod((f.bins or LINEAR).count or 1 for f in term[0]) for term in terms)
    require_memory(
        _BYTES_PER_FEATURE * size, f"a dictionary of {size:,} features", "use fewer bins or factors"
    )
    depth = max(len(term[0]) for term in terms)
    factors: dict[Factor, int] = {}
    labels, products = ["constant"], [[0] + [-1] * depth]
    for term in terms:
        for product in term:
            places = [factors.setdefault(factor, len(factors)) for factor in product]
            products.append([len(labels), *places] + [-1] * (depth - len(places)))
        shared = f" (+{len(term) - 1} alike)" if len(term) > 1 else ""
        labels += [label + shared for label in _labels(term[0], coordinates)]
    reads = [(f.plus, coordinates.size if f.minus is None else f.minus) for f in factors]
    bins = [(b.low, b.step, b.count) for b in (factor.bins or LINEAR for factor in factors)]
    return DictionaryMap(
        tuple(labels), coordinates.size, np.array(reads), np.array(bins, float), np.array(products)
    )


@dataclass(frozen=True, eq=False)
class DictionaryMap(FeatureMap):
    """A dictionary as tables.

    Factor f is column `reads[f, 0]` less column `reads[f, 1]`, where column `width` is zero.
    `bins[f]` is its (low, step, count), with a count of 0 for the number itself. A row of
    `products` is the position of the product's first feature, then its factors, padded with -1.
    """

    compact: ClassVar[bool] = True

    labels: tuple[str, ...]
    width: int
    reads: Array
    bins: Array
    products: Array

    def __post_init__(self) -> None:
        # The kernels check no index, and these tables may come from a file.
        factors, counts = self.products[:, 1:], self.bins[:, 2]
        if not (
            self.reads.shape == (len(self.bins), 2)
            and self.reads.dtype.kind == self.products.dtype.kind == "i"
            and np.all((self.reads >= 0) & (self.reads <= self.width))
            and np.all((factors >= -1) & (factors < len(self.bins)))
            and np.all((counts >= 0) & (counts <= self.size) & (counts == np.floor(counts)))
            and np.all((self.products[:, 0] >= 0) & (self._ends <= self.size))
        ):
            raise ValueError("the dictionary's tables do not agree with each other")

    @cached_property
    def _ends(self) -> Array:
        counts = np.append(np.maximum(self.bins[:, 2], 1), 1)
        return np.asarray(self.products[:, 0] + counts[self.products[:, 1:]].prod(axis=1))

    @property
    def names(self) -> Sequence[str]:
        return self.labels

    def transform(self, x: Array) -> Matrix:
        from sparse_lspi.features.dictionary.kernels import expand

        room = len(x) * len(self.products)
        index = sparse.get_index_dtype(maxval=max(room, self.size))
        data, indices, starts = np.empty(room), np.empty(room, index), np.zeros(len(x) + 1, index)
        expand(self._checked(x), self.reads, self.bins, self.products, (data, indices, starts))
        used = starts[-1]
        return sparse.csr_array((data[:used], indices[:used], starts), shape=(len(x), self.size))

    def values(self, x: Array, weights: Array, legal: Array | None = None) -> Array:
        from sparse_lspi.features.dictionary.kernels import score

        if weights.ndim != 1:
            return super().values(x, weights)
        if len(weights) != self.size or (legal is not None and legal.size != len(x)):
            raise ValueError(f"expected {self.size} weights, and a mask of {len(x)} rows if any")
        rows = np.arange(len(x)) if legal is None else np.flatnonzero(legal)
        weights, out = np.ascontiguousarray(weights, dtype=float), np.zeros(len(x))
        score(self._checked(x), rows, self.reads, self.bins, self.products, weights, out)
        return out

    @property
    def portable_values(self) -> Callable[[Array, Array], Array]:
        return partial(dictionary_values, reads=self.reads, bins=self.bins, products=self.products)

    def _checked(self, x: Array) -> Array:
        if x.ndim != 2 or x.shape[1] != self.width:
            raise ValueError(f"expected rows of {self.width} columns, not the shape {x.shape}")
        return np.ascontiguousarray(x, dtype=x.dtype if x.dtype == np.uint8 else float)
