"""One column of a table, read as numbers, flags or labels. An error names the row and column."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.tables.dates import DATE, DURATION
from sparse_lspi.data.tables.numerals import NO_VALUE, NOTHING, Numerals
from sparse_lspi.data.tables.values import EXACT, distinct_values

_TRUE, _FALSE = ("true", "t", "yes", "y"), ("false", "f", "no", "n")
SUBJECTS = "customer|user|patient|account|client|member|machine|device|subject|session|vehicle"
_NAMES_A_THING = re.compile(
    rf"(.*_)?(id|uuid|key|code|sku|zip|ean|upc)|index|row|serial|{SUBJECTS}|product|item|article"
    rf"|(row|record|serial|order|case|product|item|article|store|{SUBJECTS})_?(id|no|nr|number)"
)
_MOST_MIXED_LABELS = 20
_MOST_CODES = 50
_LONGEST_AMOUNT = 15  # Digits. A float holds no more.
_RARE_SPELLING = 0.1
_OF_TEXTS = "own_mark", "_numerals"


def key_of(name: str) -> str:
    """A column's name, whatever its case and spacing."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def with_decimal_mark(
    table: list["Column"], given: str | None, usual: str | None
) -> list["Column"]:
    """The columns, told the mark that was given, or that they show, or else the `usual` one."""
    if given not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {given!r}")
    shown = {c.own_mark for c in table if not (c.categorical or c.is_date)} - {None}
    mark = given or (shown.pop() if len(shown) == 1 else None if shown else usual)
    return [column._keeping(_OF_TEXTS, mark=mark, mark_given=bool(given)) for column in table]


@dataclass(frozen=True, eq=False)
class Column:
    """The distinct `values`, and for each row the position of its own, or -1 for an empty cell.

    `rows` numbers the rows as their owner sees them: from 1 in a text file, or else from 0.
    `categorical` is true where the column is known to hold labels, even if they are numbers, and
    `typed` where its source tells text from numbers. `plain_mark` is the decimal mark of numbers
    that are no longer text, and `mark` is the table's, if it is known.
    """

    name: str
    values: Array
    codes: Array
    rows: Array
    categorical: bool = False
    typed: bool = False
    plain_mark: str | None = None
    mark: str | None = None
    mark_given: bool = False

    @classmethod
    def of(cls, name: str, series: Any, typed: bool) -> "Column":
        values, codes, mark = distinct_values(series, typed)
        categorical = str(series.dtype) == "category"
        return cls(name, values, codes, np.asarray(series.index), categorical, typed, mark)

    def __getitem__(self, rows: Any) -> "Column":
        return self._keeping((*_OF_TEXTS, "_parsed"), codes=self.codes[rows], rows=self.rows[rows])

    def then(self, later: "Column", ended: Array) -> "Column":
        """These rows, and below them the `later` ones, or these again where an episode `ended`."""
        parts = [self.values, later.values]
        if self.values.shape[1:] != later.values.shape[1:]:
            raise ValueError(f"the cells of {self.name!r} and {later.name!r} differ in length")
        if self.is_text != later.is_text and self.is_numeric and later.is_numeric:
            self.numbers(), later.numbers()
            parts = [self._parsed[0], later._parsed[0]]
        elif self.is_text != later.is_text:
            parts = [np.array([str(value) for value in part], dtype=object) for part in parts]
        codes = np.where(
            ended, self.codes, np.where(later.blank, -1, later.codes + len(self.values))
        )
        values, rows = np.concatenate(parts), np.tile(self.rows, 2)
        return replace(self, values=values, codes=np.append(self.codes, codes), rows=rows)

    @property
    def key(self) -> str:
        return key_of(self.name)

    @property
    def blank(self) -> Array:
        return self.codes < 0

    @property
    def is_text(self) -> bool:
        return bool(self.values.dtype == object)

    @property
    def is_array(self) -> bool:
        """Whether each cell holds several numbers."""
        return self.values.ndim > 1

    @property
    def is_id(self) -> bool:
        """Whether it is named like something that identifies, and does not measure."""
        return bool(_NAMES_A_THING.fullmatch(key_of(re.sub(r"(?<=[a-z])I[dD]$", "_id", self.name))))

    @property
    def example(self) -> str:
        """The first text that is not missing."""
        texts = self.values if self.is_text else ()
        return next((text for text in texts if text and text.casefold() not in NO_VALUE), "")

    @property
    def is_date(self) -> bool:
        return self.values.dtype.kind == "M" or bool(DATE.match(self.example))

    @property
    def is_duration(self) -> bool:
        """Whether it holds lengths of time. Unless they are text, their numbers are seconds."""
        return self.values.dtype.kind == "m" or bool(DURATION.fullmatch(self.example))

    @cached_property
    def is_numeric(self) -> bool:
        """Whether it is meant to hold numbers. A few odd cells then are errors, not labels."""
        if not self.is_text:
            return self.values.dtype.kind in "fium"
        if self.is_date:
            return False
        numbers, odd = self._parsed
        counts = self._counts
        if not (odd := odd & (counts > 0)).any():
            return bool(np.isfinite(numbers).any())
        if self.categorical or self.is_id:
            return False
        if np.count_nonzero(counts) <= _MOST_MIXED_LABELS and counts[odd].min() > 1:
            return False  # Such as 1, 2 and "3 or more".
        alike = np.array(list(map(bool, self._numerals.digits)))
        return bool(counts[alike].sum() > counts[odd & ~alike].sum())

    @property
    def has_codes(self) -> bool:
        """Whether it is written as no amounts are: very long, or 007, and few or beside 7."""
        if self.is_text and any(
            len(text) > _LONGEST_AMOUNT and text.isdigit() for text in self.values
        ):
            return True
        if not (self.is_text and any(map(_padded, self.values))):
            return False
        return bool(np.count_nonzero(self._counts) <= _MOST_CODES or self._twice_written.any())

    @cached_property
    def own_mark(self) -> str | None:
        """The decimal mark that its own numbers show."""
        if not self.is_text:
            return self.plain_mark
        return self._numerals.mark

    def numbers(self) -> Array:
        """Each row's number, or NaN where it is missing. True is 1."""
        numbers, odd = self._parsed
        if odd.any() and self._all_among((*_TRUE, *_FALSE)):
            return np.where(self.blank, np.nan, self.flags())
        self.refuse(self._each(odd, False), "is not a number")
        if self.is_text:
            self._require_one_reading()
        self.refuse(self._each(np.isinf(numbers), False), "is not a finite number")
        return self._each(numbers, np.nan)

    def flags(self) -> Array:
        """Each row's truth value. An empty cell is false."""
        words = np.array([str(value).casefold() for value in self.values.tolist()], dtype=object)
        true = np.isin(words, _TRUE) | (self._parsed[0] == 1)
        known = true | np.isin(words, _FALSE) | (self._parsed[0] == 0)
        self.refuse(self._each(~known, False), "is neither true nor false")
        return self._each(true, False)

    def labels(self, as_text: bool = False) -> tuple[list[Any], Array]:
        """The labels in order, and each row's position among them, or -1 where it is missing.

        Text becomes numbers unless that would lose something, or `as_text` forbids it.
        """
        values, present = self.values, self._counts > 0
        as_text = self.is_text and (as_text or (self.typed and self.categorical))
        if self.is_array:
            values = np.array([str(cell) for cell in values.tolist()], dtype=object)
        elif self.is_numeric and not (as_text or self._must_stay_text()):
            self.numbers()
            numbers = self._parsed[0]
            present &= ~np.isnan(numbers)
            if (numbers[present] % 1).any():
                values = numbers
            elif np.abs(numbers[present]).max(initial=0) < EXACT:  # Longer ids stay as they are.
                values = np.where(present, numbers, 0).astype(np.int64)
        elif self._all_among(("true", "false")) and not as_text:
            values = np.array([value.casefold() == "true" for value in values], dtype=bool)
        elif values.dtype.kind == "M":
            values = np.datetime_as_string(values, "auto")
        positions = np.full(len(values), -1)
        labels, positions[present] = np.unique(values[present], return_inverse=True)
        return labels.tolist(), self._each(positions, -1)

    def require_amounts(self) -> None:
        """Refuse a few numbers among which 1.1 and 1.10 both recur: these may be codes."""
        if self.is_text and np.count_nonzero(self._counts) <= _MOST_CODES:
            self.refuse(
                self._each(self._twice_written, False),
                f"is also written in another way; if these are codes, say categories={self.name!r}",
            )

    def respelled(self) -> tuple["Column", list[str]]:
        """With a rare label taken for a common one that differs in case or a final stop."""
        if not self.is_text or self.categorical or self.is_date or self.is_numeric:
            return self, []
        labels, positions = self.labels(as_text=True)
        counts = np.bincount(positions[positions >= 0])
        commonest: dict[str, int] = {}
        right: dict[str, str] = {}
        for at in np.argsort(-counts, kind="stable").tolist():
            plain = unicodedata.normalize("NFKC", labels[at]).casefold().rstrip(".")
            if counts[at] < _RARE_SPELLING * counts[usual := commonest.setdefault(plain, at)]:
                if len(plain) < 3:  # Such as the grades a and A.
                    doubt = f"may be {labels[usual]!r}; if it is not, say categories={self.name!r}"
                    self.refuse(positions == at, doubt)
                right[labels[at]] = labels[usual]
        values = np.array([right.get(value, value) for value in self.values], dtype=object)
        notes = [f"Read {a!r} in {self.name!r} as {b!r}." for a, b in right.items()]
        return replace(self, values=values) if right else self, notes

    def refuse(self, wrong: Array, problem: str) -> None:
        """Raise an error for the first row that is `wrong`, if any is."""
        if not len(rows := np.flatnonzero(wrong.any(axis=1) if wrong.ndim > 1 else wrong)):
            return
        first = rows[self.rows[rows].argmin()]
        text = "" if self.blank[first] else str(self.values[self.codes[first]])
        cell = repr(text[:60]) if text else "the empty cell"
        more = f" (as in {len(rows) - 1:,} more)" if len(rows) > 1 else ""
        raise ValueError(f"row {self.rows[first]}, column {self.name!r}{more}: {cell} {problem}")

    def _keeping(self, cached: tuple[str, ...], **changes: Any) -> "Column":
        """`replace`, without working out again the `cached` properties, which still hold."""
        changed = replace(self, **changes)
        vars(changed).update({name: vars(self)[name] for name in vars(self).keys() & cached})
        return changed

    def _each(self, by_value: Array, empty: Any) -> Array:
        last = np.full((1, *by_value.shape[1:]), empty)
        return np.asarray(np.concatenate([by_value, last])[self.codes])

    def _all_among(self, words: Collection[str]) -> bool:
        return self.is_text and all(not v or v.casefold() in words for v in self.values)

    def _must_stay_text(self) -> bool:
        """Whether the labels are codes such as 007, or have a unit, as an offer of 10% does."""
        return self.is_text and bool(
            any(self._numerals.units) or any(map(_padded, self.values)) or self._twice_written.any()
        )

    def _require_one_reading(self) -> None:
        numerals = self._numerals
        if not (self.mark_given or self.own_mark):
            self.refuse(
                self._each(numerals.doubtful(self.mark), False),
                "may have a decimal mark or a mark of thousands; give the table's decimal mark, "
                "as in decimal=',' or --column decimal=.",
            )
        if unit := next(filter(None, numerals.units), ""):
            other = ~np.isin(numerals.units, [unit] if unit == "%" else [unit, ""])
            other &= np.abs(self._parsed[0]) > 0
            self.refuse(self._each(other, False), f"is not in {unit}, as other cells are")

    @cached_property
    def _counts(self) -> Array:
        return np.bincount(self.codes[~self.blank], minlength=len(self.values))

    @cached_property
    def _twice_written(self) -> Array:
        """The recurring texts whose number recurs with other digits too, a final .0 aside."""
        numbers, spellings = self._parsed[0].tolist(), dict[float, set[str]]()
        for at in np.flatnonzero((self._counts > 1) & ~np.isnan(numbers)).tolist():
            digits = re.sub(r"[.,]0+$", "", self._numerals.digits[at])
            spellings.setdefault(numbers[at], set()).add(digits)
        return np.array([len(spellings.get(number, ())) > 1 for number in numbers], bool)

    @cached_property
    def _numerals(self) -> Numerals:
        return Numerals.of(self.values.tolist())

    @cached_property
    def _parsed(self) -> tuple[Array, Array]:
        """Each value as a number or NaN, and whether it is neither a number nor missing."""
        if self.values.dtype.kind == "m":
            return self.values / np.timedelta64(1, "s"), np.zeros(len(self.values), bool)
        if not self.is_text:
            return self.values.astype(float), np.full(len(self.values), self.is_date)
        mark = self.mark if self.mark_given else self.own_mark or self.mark
        numbers = self._numerals.numbers(mark or ".")
        missing = {"", *(NO_VALUE - NOTHING if self.categorical else NO_VALUE)}
        odd = np.isnan(numbers)
        odd[odd] = [text.casefold() not in missing for text in self.values[odd]]
        return numbers, odd


def _padded(text: str) -> bool:
    return len(text) > 1 and text[0] == "0" and text[1].isdigit()
