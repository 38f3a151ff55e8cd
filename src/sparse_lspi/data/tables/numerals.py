"""Numbers as people write them: with marks of thousands, a decimal comma, a currency or percent."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from sparse_lspi.arrays import Array

NO_VALUE = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "?", "."})
"""What stands for a missing value among numbers. Among labels, these are labels too."""
NOTHING = frozenset({"none", "-"})
"""Those of them that may as well be a choice, such as no discount."""
_UNIT = r"%|[A-Z]{0,2}[$£¥\u20a0-\u20bf]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|kr|zł"
NUMERAL = re.compile(
    rf"(?P<open>\(?)(?P<sign>[-+]?) ?(?P<before>{_UNIT}|) ?(?P<inner>[-(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?|(?i:inf(?:inity)?))"
    rf"(?P<last>-?) ?(?P<after>{_UNIT}|)(?P<close>\)?)"
)
_SIGNS = str.maketrans("−–’", "--'")
_NEGATIVE = "-", "()"
_LOCALES = {".": ("en", "en_IN"), ",": ("de",)}
_GROUP_OF_THREE = re.compile(r"(?<=\d)[' ](?=\d{3}(?!\d))")
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_SAMPLE = 1000
_MANY = 20


@dataclass(frozen=True, eq=False)
class Numerals:
    """Some texts, each taken apart into its `digits`, its sign and its unit.

    `digits` is empty where the text is no number.

    >>> found = Numerals.of(["$1,200.50", "(3.25)", "n/a"])
    >>> found.mark, found.numbers(".").tolist()
    ('.', [1200.5, -3.25, nan])
    """

    digits: list[str]
    negative: list[bool]
    units: list[str]

    @classmethod
    def of(cls, texts: list[str]) -> "Numerals":
        return (
            cls(*map(list, zip(*map(_taken_apart, texts), strict=True)))
            if texts
            else cls([], [], [])
        )

    @property
    def mark(self) -> str | None:
        """The decimal mark, if the digits themselves tell it."""
        telling = [d for d in self.digits if "." in d or "," in d]
        telling = [d for d in telling if not _EITHER_WAY.fullmatch(d)][:_SAMPLE]
        read = {mark: sum(_parse(d, mark) is not None for d in telling) for mark in _LOCALES}
        return None if read["."] == read[","] else max(read, key=read.__getitem__)

    def doubtful(self, mark: str | None) -> Array:
        """The texts like 1.128, unless the table's decimal `mark` settles them.

        It does not settle 2.400 beside 588: whoever keeps those zeros would write 588.000.
        """
        either = [d for d in self.digits if _EITHER_WAY.fullmatch(d)]
        if mark is not None:
            either = [d for d in either if mark in d]
            whole = any(d.isdigit() and d.strip("0") for d in self.digits)
            if not (whole and (len(either) > _MANY or any(d[-1] == "0" for d in either))):
                either = []
        found = set(either)
        return np.array([d in found for d in self.digits], bool)

    def numbers(self, mark: str) -> Array:
        """Each text's number, or NaN."""
        numbers = np.full(len(self.digits), np.nan)
        for at, (digits, unit) in enumerate(zip(self.digits, self.units, strict=True)):
            if digits and (number := _parse(digits, mark)) is not None:
                numbers[at] = number.scaleb(-2) if unit == "%" else number
        return np.where(self.negative, -numbers, numbers)


def _taken_apart(text: str) -> tuple[str, bool, str]:
    if found := NUMERAL.fullmatch(unicodedata.normalize("NFKC", text).translate(_SIGNS)):
        sign = "".join(found.group("open", "sign", "inner", "last", "close"))
        if sign in ("", "+", *_NEGATIVE) and not (found["before"] and found["after"]):
            digits = _GROUP_OF_THREE.sub("", found["digits"])
            return digits, sign in _NEGATIVE, found["before"] or found["after"]
    return "", False, ""


@cache
def _locale(name: str) -> Any:
    from babel import Locale

    return Locale(*name.split("_"))


def _parse(digits: str, mark: str) -> Any:
    from babel.numbers import NumberFormatError, parse_decimal

    for locale in map(_locale, _LOCALES[mark]):
        with suppress(NumberFormatError):
            return parse_decimal(digits, locale, strict=True)
    return None
