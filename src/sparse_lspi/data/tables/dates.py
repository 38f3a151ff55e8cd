"""Dates and times as seconds, from text or from pandas' own types."""

import re
from typing import Any

import numpy as np

from sparse_lspi.arrays import Array

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY_AND_MONTH = re.compile(
    r"(\d\d?)([-./])(\d\d?)\2(\d{4}|(?<=/)\d\d|(?<=\d\d.\d\d.)\d\d)($|[ ,T])"
)
DATE = re.compile(
    rf"{_DAY_AND_MONTH.pattern}|(19|20)\d\d([-./]\d\d?[-./]\d\d?|[-/](0[1-9]|1[0-2])$|-?Q[1-4]$|\d{{4}}T)"
    rf"|(\w+,? )?(\d\d?\w*\.?[- ]?{_MONTH}[-, ]*\d\d|{_MONTH}[- ]\d\d?\w*,? \d{{4}})"
    rf"|{_MONTH}[- ]\d{{4}}$|(0[1-9]|1[0-2])/(19|20)\d\d$",
    re.IGNORECASE,
)
DURATION = re.compile(r"-?\d+ days?(,? \+?\d\d?:\d\d:[\d.]+)?")
TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AP]M)?", re.IGNORECASE)
_DAY_AND_TIME = r"(?s)^(.*?)(?:/\d{4}-\d\d-\d\d|[ ,T]*(\d\d?:\d\d.*))?$"
"""Of a week that pandas writes as its first and last day, this takes the first."""


def readings(values: Array) -> list[Array]:
    """The values as seconds, with NaN for what is no date.

    There are two readings where a text such as 01/02/2024 may begin with its day or its month.
    """
    import pandas as pd

    if values.dtype.kind == "M":
        return [_seconds(values)]
    texts = pd.Series(values, dtype=object)
    if DURATION.fullmatch(first := next(filter(None, texts), "")):
        return [pd.to_timedelta(texts, errors="coerce").dt.total_seconds().to_numpy()]
    if "Q" in first and texts.str.fullmatch(r"\d{4}-?Q[1-4]|").all():
        return [_seconds(pd.PeriodIndex(texts, freq="Q").to_timestamp())]
    # Days and times recur far more than their pairs do, and each is read only once.
    parts = texts.str.extract(_DAY_AND_TIME)
    (day_of, days), (time_of, times) = parts[0].factorize(), parts[1].fillna("0:00").factorize()
    hours = _seconds("2000-01-01 " + times)[time_of]
    if TIME_OF_DAY.fullmatch(first):
        return [hours]
    if not (found := _DAY_AND_MONTH.match(first)):
        return [_seconds(days)[day_of] + hours]
    numbers, read = days.str.extract(r"^(\d+)\D(\d+)").astype(float), []
    for day_first in (True,) if found[2] == "." else (True, False):
        # pandas would take the other order where this one is impossible.
        possible = days.where(numbers[int(day_first)] <= 12)
        read.append(_seconds(possible, day_first)[day_of] + hours)
    fewest = min(np.isnan(seconds).sum() for seconds in read)
    return [seconds for seconds in read if np.isnan(seconds).sum() == fewest]


def _seconds(values: Any, day_first: bool = False) -> Array:
    import pandas as pd

    dates = pd.to_datetime(values, format="mixed", dayfirst=day_first, utc=True, errors="coerce")
    return np.asarray((dates - pd.Timestamp("2000-01-01", tz="UTC")).total_seconds())
