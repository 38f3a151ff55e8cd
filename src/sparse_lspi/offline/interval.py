"""An estimate with its sources of error, and the 95% interval that they give."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from sparse_lspi.arrays import Array
from sparse_lspi.digits import distinct_numbers
from sparse_lspi.evidence import Lead

_ROUNDING = 1e-6
"""The share of a value that may be lost in its sums."""


@dataclass(frozen=True)
class Interval:
    """An estimated `value`, and the `low` and `high` ends of its 95% interval."""

    value: float
    low: float
    high: float

    @staticmethod
    def of_mean(sample: Array, overlap: float = 0.0) -> "Interval":
        """Student's t interval for the mean of n numbers, whose variance is s²(1/n + `overlap`)."""
        n, mean = len(sample), float(sample.mean())
        half = float(stdtrit(n - 1, 0.975) * sample.std(ddof=1) * np.sqrt(1 / n + overlap))
        return Interval(mean, mean - half, mean + half)

    def as_dict(self) -> dict[str, float]:
        return {"value": self.value, "low": self.low, "high": self.high}

    def __str__(self) -> str:
        ends = self.value, self.low, self.high
        texts = distinct_numbers(ends, 4, 1e-8 * abs(self.value), ",")
        return "{} ({} to {})".format(*texts)


@dataclass(frozen=True, eq=False)
class Reading:
    """One estimate of a value.

    Attributes:
        influence: What each independent part of the log adds to the sampling error.
        weights: How much each row's noise counts.
        spread: The variance of that noise in an average row. The error is taken to be at least
            what that gives, since a few heavily weighted rows may happen to agree.
        unseen: What an ending so rare that the log missed it could take away.
        below: How much lower the value may be for reasons other than sampling.
        above: How much higher.
        supported: The share of decisions made before the first that the log has no data for.
    """

    value: float
    influence: Array
    weights: Array
    spread: float = 0.0
    unseen: float = 0.0
    below: float = 0.0
    above: float = 0.0
    supported: float = 1.0

    def minus(self, other: "Reading") -> "Reading":
        """The difference of two values read from one log, whose errors partly cancel."""
        count = max(len(self.influence), len(other.influence))  # One may be of a sample.
        own, theirs = (np.pad(r.influence, (0, count - len(r.influence))) for r in (self, other))
        same_rows = len(self.weights) == len(other.weights)
        rounding = _ROUNDING * max(abs(self.value), abs(other.value))
        return Reading(
            self.value - other.value,
            own - theirs,
            self.weights - other.weights if same_rows else self.weights[:0],
            self.spread,
            self.unseen,
            self.below + other.above + rounding,
            self.above + other.below + rounding,
            self.supported,
        )

    @property
    def lead(self) -> Lead:
        """The value and its standard error."""
        error = np.sqrt(
            max(self.influence @ self.influence, self.spread * self.weights @ self.weights)
        )
        return Lead(self.value, float(error))

    def interval(self, least: float, most: float) -> Interval:
        """Student's t interval, held between the `least` and the `most` that is possible."""
        freedom = max(len(self.influence) - 1, 1)
        half = stdtrit(freedom, 0.975) * self.lead.error + 1e-9 * abs(self.value)
        low = self.value - max(half, self.unseen) - self.below
        high = self.value + max(half, -self.unseen) + self.above
        value = float(np.clip(self.value, least, most))
        low, high = min(low, value - half), max(high, value + half)
        return Interval(*(np.clip([value, low, high], least, most) + 0.0).tolist())  # Never −0.
