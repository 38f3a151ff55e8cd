"""The notation for a dictionary's terms, which `Dictionary` describes, and their values."""

import difflib
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.digits import distinct_numbers

_LOOP = re.compile(r"(.*) for i in (\d{1,4}):(\d{1,4})")
_INDEX = re.compile(r"\{i([+-]\d{1,4})?\}")
_BINNED = re.compile(r"(.*?) *\[([^\[\]]*)\]")


@dataclass(frozen=True, order=True)
class Bins:
    """`count` bins that start at `low`, `low + step`, ... The first and the last have no end."""

    low: float
    step: float
    count: int

    def label(self, position: int, whole: bool) -> str:
        """What one bin holds, for a quantity that is or is not a whole number."""
        start, end = self.low + position * self.step, self.low + (position + 1) * self.step
        start_at, end_at = distinct_numbers([start, end], 4)
        if self.count == 1:
            return " any"
        if position == 0:
            return f"<{end_at}"
        if position == self.count - 1:
            return f">={start_at}"
        return f"={start_at}" if whole and self.step == 1 else f" in [{start_at},{end_at})"


LINEAR = Bins(0.0, 1.0, 0)
"""No bins: the factor is the number itself."""


@dataclass(frozen=True)
class Factor:
    """Column `plus` less column `minus`, if any. With `bins` of None, the data choose the bins."""

    plus: int
    minus: int | None
    bins: Bins | None

    def mirrored(self, images: Mapping[int, int]) -> "Factor":
        minus = None if self.minus is None else images.get(self.minus, self.minus)
        return replace(self, plus=images.get(self.plus, self.plus), minus=minus)


Product = tuple[Factor, ...]
Term = tuple[Product, ...]
"""Products of one shape that share their weights."""


def dictionary_values(
    x: Array, weights: Array, reads: Array, bins: Array, products: Array
) -> Array:
    """`DictionaryMap.values` in plain numpy, for an exported policy."""
    padded = np.column_stack([x, np.zeros(len(x))])
    numbers, (low, step, count) = padded[:, reads[:, 0]] - padded[:, reads[:, 1]], bins.T
    places = numbers * (1 / step) + (1e-9 - low * (1 / step))
    codes = np.clip(places, 0, np.maximum(count - 1, 0)).astype(int)
    cells, sizes = np.zeros((len(x), len(products)), int), np.ones((len(x), len(products)))
    for factors in products.T[1:]:
        binned = (factors >= 0) & (count[factors] > 0)
        cells = np.where(binned, cells * count[factors].astype(int) + codes[:, factors], cells)
        sizes = np.where((factors >= 0) & ~binned, sizes * numbers[:, factors], sizes)
    return np.asarray(np.einsum("np,np...->n...", sizes, weights[products[:, 0] + cells]))


def column(name: str, names: Sequence[str]) -> int:
    """The position of a named column."""
    if name not in names:
        nearest = difflib.get_close_matches(name, names, n=1, cutoff=0)
        raise ValueError(f"the observation has no column {name!r}; the nearest is {nearest[0]!r}")
    return names.index(name)


def parse(text: str, names: Sequence[str]) -> Term:
    """The products that one term sums."""
    loop = _LOOP.fullmatch(text.strip())
    try:
        if loop is None:
            return (_product(text, names),)
        if int(loop[2]) > int(loop[3]):
            raise ValueError("its loop is empty")
        return tuple(
            _product(_at(loop[1], i), names) for i in range(int(loop[2]), int(loop[3]) + 1)
        )
    except ValueError as error:
        raise ValueError(f"in the dictionary term {text!r}: {error}") from None


def _at(template: str, i: int) -> str:
    return _INDEX.sub(lambda index: str(i + int(index[1] or 0)), template)


def _product(text: str, names: Sequence[str]) -> Product:
    return tuple(_factor(part.strip(), names) for part in text.split("*"))


def _factor(text: str, names: Sequence[str]) -> Factor:
    # A column's own name may end in brackets, as x[0] does.
    binned = _BINNED.fullmatch(text)
    bins: Bins | None = LINEAR
    if binned and text.rpartition(" - ")[2] not in names:
        text, bins = binned[1], _bins(binned[2]) if binned[2].strip() else None
    plus, _, minus = text.partition(" - ")
    return Factor(
        column(plus.strip(), names), column(minus.strip(), names) if minus else None, bins
    )


def _bins(text: str) -> Bins:
    try:
        low, high, step = map(float, (text if text.count(":") == 2 else f"{text}:1").split(":"))
        if step > 0 and high >= low and math.isfinite(step):
            return Bins(low, step, math.floor((high - low) / step + 1e-9) + 1)
    except (ValueError, OverflowError):
        pass
    raise ValueError(
        f"[{text}] must be [low:high] or [low:high:step] with low <= high and step > 0, or []"
    )
