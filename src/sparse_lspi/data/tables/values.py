"""A pandas series as its distinct values: numbers, times, rows of numbers, or else clean text."""

import re
import unicodedata
from contextlib import suppress
from typing import Any

import numpy as np

from sparse_lspi.arrays import Array

_PRINTED_ARRAY = re.compile(
    r"(array\()?\[[\s\[]*-?(\d|True|False)[^\])]*\].*|\(-?[\d.]+,( .*)?\)", re.DOTALL
)
_NOT_A_NUMBER = re.compile(r"array|dtype=\w+|np\.\w+|[][(),]")
_PLAIN, _PADDED = re.compile(r"[-+0-9.,eE ]*"), re.compile(r"(^| )0\d")
_NO_THOUSANDS = re.compile(r"[.,](\d\d?|\d{4,})( |$)|(^|[ -])0[.,]")
_FEW_VALUES = 50
EXACT = 2.0**53
"""Whole numbers below this are floats without loss."""


def distinct_values(series: Any, typed: bool) -> tuple[Array, Array, str | None]:
    """The values, and for each row the position of its own, or -1 for an empty cell.

    Unless the series is `typed`, its plain numbers are read at once, with their decimal mark.
    """
    import pandas as pd

    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    elif series.dtype.kind == "M":
        series = pd.to_datetime(series, utc=True).dt.tz_localize(None)
    elif series.dtype.kind == "m":
        series = series.astype("timedelta64[us]")
    present = series.notna().to_numpy()
    if present.any() and not pd.api.types.is_scalar(series.iloc[present.argmax()]):
        return *_arrays(series[present].tolist(), np.where(present, present.cumsum() - 1, -1)), None
    try:
        codes, distinct = series.factorize()
    except TypeError:  # A list further down, say.
        codes, distinct = series.where(~present, series.map(str)).factorize()
    values = np.asarray(distinct)
    if values.dtype.kind in "fiubMm":
        return values, codes, None
    if not typed and (plain := _plain_numbers(values)):
        return plain[0], np.where(np.append(values == "", True)[codes], -1, codes), plain[1]
    texts = [
        unicodedata.normalize("NFC", str(value).strip("\0").strip()) for value in values.tolist()
    ]
    values = np.array(texts, dtype=object)
    codes = np.where(np.append(values == "", True)[codes], -1, codes)
    if holds_arrays(values) and len(values) > _FEW_VALUES:  # A few, such as (0, 1), are labels.
        with suppress(ValueError):
            return _stacked([printed_numbers(text or max(texts)) for text in texts]), codes, None
    return values, codes, None


def holds_arrays(values: Array) -> bool:
    """Whether these are texts of printed arrays, lists or tuples."""
    texts = values if values.dtype == object else ()
    return any(texts) and all(not text or _PRINTED_ARRAY.fullmatch(text) for text in texts)


def printed_numbers(text: str) -> list[float]:
    """The numbers of a printed array, list or tuple."""
    words = _NOT_A_NUMBER.sub(" ", text).replace("True", "1").replace("False", "0").split()
    return [float(word) for word in words]


def _arrays(cells: list[Any], codes: Array) -> tuple[Array, Array]:
    """Rows of numbers if the cells are alike, or else their text."""
    try:
        return _stacked(cells), codes
    except (TypeError, ValueError):
        values, inverse = np.unique(np.array(list(map(str, cells)), object), return_inverse=True)
        return values, np.append(inverse, -1)[codes]


def _stacked(cells: list[Any]) -> Array:
    values = np.array(cells, float).reshape(len(cells), -1)
    if not values.size:
        raise ValueError("the cells are empty")
    return values if values.shape[1] > 1 else values[:, 0]


def _plain_numbers(texts: Array) -> tuple[Array, str | None] | None:
    """The quick way through many numbers that lose nothing with their text; and their mark."""
    if len(texts) <= _FEW_VALUES or not _PLAIN.fullmatch(joined := " ".join(texts)):
        return None
    mark = "." if "." in joined else "," if "," in joined else None
    if _PADDED.search(joined) or (mark and not _NO_THOUSANDS.search(joined)):
        return None
    with suppress(ValueError):
        cells = [text or "nan" for text in joined.replace(mark or ".", ".").split(" ")]
        numbers = np.array(cells, dtype=object).astype(float)
        if (
            len(np.unique(numbers)) == len(numbers) == len(texts)
            and np.nanmax(abs(numbers)) < EXACT
        ):
            return (numbers if mark or np.isnan(numbers).any() else numbers.astype(np.int64)), mark
    return None
