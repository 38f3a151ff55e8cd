"""One column of a table, read as numbers, flags or labels. An error names the row and column."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sparse_lspi.arrays import Array

NO_VALUE = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "?", "."})
"""What stands for a missing value among numbers. Among labels, these are labels too."""
NOTHING = frozenset({"none", "-"})
"""Those of them that may as well be a choice, such as no discount."""
_TRUE, _FALSE = ("true", "t", "yes", "y"), ("false", "f", "no", "n")
LOOKS_NUMERIC = re.compile(r"[-+−(]?[$€£]? ?\d[\d.,' ]*(e[-+]?\d+)? ?[-)%€]?", re.IGNORECASE)
_DATE = re.compile(
    r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-./]\d\d?[-./]\d{4}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d)($|[ T])"
)
_NAMES_A_THING = re.compile(
    r"(.*_)?(id|uuid|key|code|sku|zip)|index|row|serial|customer|user|patient|account|client|member"
    r"|(row|record|serial|customer|user|patient|account|client|member|order|case)_?(id|no|nr|number)"
)
_MOST_MIXED_LABELS = 20
_RARE_SPELLING = 0.1
_EXACT = 2.0**53


def key_of(name: str) -> str:
    """A column's name, whatever its case and spacing."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def _fractions(texts: Array) -> Array:
    """The quick way through a clean column of amounts. Other columns come back as they are."""
    try:
        numbers = texts.astype(float)
    except (TypeError, ValueError):
        return texts
    return numbers if np.isfinite(numbers).all() and (numbers % 1).any() else texts


@dataclass(frozen=True, eq=False)
class Column:
    """The distinct `values`, and for each row the position of its own, or -1 for an empty cell.

    `rows` numbers the rows as their owner sees them: from 1 in a text file, or else from 0.
    `categorical` is true where the column is known to hold labels, even if they are numbers.
    """

    name: str
    values: Array
    codes: Array
    rows: Array
    decimal_comma: bool = False
    categorical: bool = False

    @classmethod
    def of(cls, name: str, series: Any, decimal_comma: bool) -> "Column":
        try:
            codes, distinct = series.factorize()
        except (TypeError, NotImplementedError) as error:
            raise ValueError(
                f"column {name!r} must hold one plain value a row; split it, or drop it"
            ) from error
        rows, values = np.asarray(series.index), np.asarray(distinct)
        if values.dtype == object and not decimal_comma:
            values = _fractions(values)
        if values.dtype.kind not in "fiubM":
            texts = [unicodedata.normalize("NFC", str(value).strip()) for value in values.tolist()]
            values = np.array(texts, dtype=object)
            codes = np.where(np.append(values == "", True)[codes], -1, codes)
        categorical = str(series.dtype) == "category"
        return cls(name, values, codes.astype(np.int32), rows, decimal_comma, categorical)

    def __getitem__(self, rows: Any) -> "Column":
        return replace(self, codes=self.codes[rows], rows=self.rows[rows])

    def then(self, later: "Column", ended: Array) -> "Column":
        """These rows, and below them the `later` ones, or these again where an episode `ended`."""
        values = np.concatenate([self.values, later.values])
        if values.dtype == object:
            values = np.array([str(value) for value in values], dtype=object)
        codes = np.where(
            ended, self.codes, np.where(later.blank, -1, later.codes + len(self.values))
        )
        rows = np.tile(self.rows, 2)
        return replace(self, values=values, codes=np.append(self.codes, codes), rows=rows)

    @property
    def key(self) -> str:
        return key_of(self.name)

    @property
    def blank(self) -> Array:
        return self.codes < 0

    @cached_property
    def is_numeric(self) -> bool:
        """Whether it is meant to hold numbers. A few odd cells then are errors, not labels."""
        if self.values.dtype != object:
            return self.values.dtype.kind in "fiu"
        odd = self._parsed[1]
        counts = np.bincount(self.codes[~self.blank], minlength=len(odd))
        odd = odd & (counts > 0)
        if not odd.any():
            return bool(np.isfinite(self._parsed[0]).any())
        if self.categorical or self.is_id:
            return False
        if np.count_nonzero(counts) <= _MOST_MIXED_LABELS and counts[odd].min() > 1:
            return False  # Such as 1, 2 and "3 or more".
        alike = np.isfinite(self._parsed[0])
        alike[odd] = [bool(LOOKS_NUMERIC.fullmatch(text)) for text in self.values[odd]]
        return bool(counts[alike].sum() > counts[odd & ~alike].sum())

    @property
    def is_id(self) -> bool:
        """Whether it is named like something that identifies, and does not measure."""
        return bool(_NAMES_A_THING.fullmatch(key_of(re.sub(r"(?<=[a-z])I[dD]$", "_id", self.name))))

    @cached_property
    def is_date(self) -> bool:
        first = str(self.values[self.codes[self.blank.argmin()]]) if len(self.values) else ""
        return bool(_DATE.match(first))

    def numbers(self) -> Array:
        """Each row's number, or NaN where it is missing."""
        numbers, odd = self._parsed
        mark = "comma" if self.decimal_comma else "point"
        self.refuse(self._each(odd, False), f"is not a plain number with a decimal {mark}")
        self.refuse(self._each(np.isinf(numbers), False), "is not a finite number")
        return self._each(numbers, np.nan)

    def flags(self) -> Array:
        """Each row's truth value. An empty cell is false."""
        words = np.array([str(value).casefold() for value in self.values.tolist()], dtype=object)
        true = np.isin(words, _TRUE) | (self._parsed[0] == 1)
        known = true | np.isin(words, _FALSE) | (self._parsed[0] == 0)
        self.refuse(self._each(~known, False), "is neither true nor false")
        return self._each(true, False)

    def labels(self) -> tuple[list[Any], Array]:
        """The labels in order, and each row's position among them, or -1 where it is missing."""
        values, present = self.values, np.ones(len(self.values), bool)
        if self.is_numeric:
            self.numbers()
            numbers = self._parsed[0]
            present = ~np.isnan(numbers)
            if (numbers[present] % 1).any():
                values = numbers
            elif np.abs(numbers[present]).max(initial=0) < _EXACT:  # Longer ids stay as they are.
                values = np.where(present, numbers, 0).astype(np.int64)
        elif values.dtype == object and {v.casefold() for v in values} <= {"true", "false", ""}:
            values = np.array([value.casefold() == "true" for value in values], dtype=bool)
        present &= np.bincount(self.codes[~self.blank], minlength=len(values)) > 0
        positions = np.full(len(values), -1)
        labels, positions[present] = np.unique(values[present], return_inverse=True)
        return labels.tolist(), self._each(positions, -1)

    def require_one_spelling(self, labels: list[Any], positions: Array) -> None:
        """Refuse a rare label that is a common one but for its case or a final stop."""
        counts = np.bincount(positions[positions >= 0])
        commonest: dict[str, int] = {}
        for at in np.argsort(-counts, kind="stable").tolist():
            plain = unicodedata.normalize("NFKC", str(labels[at])).casefold().rstrip(".")
            if counts[at] < _RARE_SPELLING * counts[usual := commonest.setdefault(plain, at)]:
                self.refuse(positions == at, f"looks like another spelling of {labels[usual]!r}")

    def refuse(self, wrong: Array, problem: str) -> None:
        """Raise an error for the first row that is `wrong`, if any is."""
        if not len(rows := np.flatnonzero(wrong)):
            return
        first = rows[self.rows[rows].argmin()]
        cell = "the empty cell" if self.blank[first] else repr(str(self.values[self.codes[first]]))
        more = f" (as in {len(rows) - 1:,} more)" if len(rows) > 1 else ""
        raise ValueError(f"row {self.rows[first]}, column {self.name!r}{more}: {cell} {problem}")

    def _each(self, by_value: Array, empty: Any) -> Array:
        return np.asarray(np.append(by_value, empty)[self.codes])

    @cached_property
    def _parsed(self) -> tuple[Array, Array]:
        """Each value as a number or NaN, and whether it is neither a number nor missing."""
        if self.values.dtype != object:
            return self.values.astype(float), np.full(len(self.values), self.is_date)
        numbers, odd = np.full(len(self.values), np.nan), np.zeros(len(self.values), bool)
        missing = NO_VALUE - NOTHING if self.categorical else NO_VALUE
        for at, text in enumerate(self.values.tolist()):
            plain = text.replace("_", "?").replace("−", "-")  # Python would read 1_2 as 12.
            if self.decimal_comma:  # A point might then mark thousands.
                plain = plain.replace(".", "?").replace(",", ".")
            try:
                numbers[at] = float(plain)
            except ValueError:
                odd[at] = bool(text) and text.casefold() not in missing
        return numbers, odd
