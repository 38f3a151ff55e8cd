"""An estimate with its sources of error, and the 95% interval that they give."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy.special import stdtrit

from sparse_lspi.arrays import Array

_ALLOWANCE = 0.4
"""The share of the critic's correction that may be wrong."""


def short_number(number: float, digits: int = 3) -> str:
    """So many significant digits, or the whole number where that has more."""
    return f"{number:,.0f}" if 10 ** (digits - 1) <= abs(number) < 1e9 else f"{number:.{digits}g}"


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
        value, low, high = (short_number(x, 4) for x in (self.value, self.low, self.high))
        return f"{value} ({low} to {high})"


@dataclass(frozen=True, eq=False)
class Reading:
    """One estimate of a value.

    Attributes:
        influence: What each independent part of the log adds to the sampling error.
        noise: The standard error if every row were as noisy as the average one.
        correction: How much of the value rests on the regression and not on logged rewards.
        unseen: What an ending so rare that the log missed it could take away.
        luck: The most that picking the luckiest actions could add.
        below: How much lower the value may be for the decisions that the log has no data on.
        above: How much higher.
        supported: The share of decisions made before the first of those.
    """

    value: float
    influence: Array
    noise: float
    correction: float
    unseen: float
    luck: float
    below: float
    above: float
    supported: float

    @classmethod
    def mean(cls, readings: Sequence["Reading"]) -> "Reading":
        """Of readings on separate parts of a log."""
        means = {f.name: np.mean([getattr(r, f.name) for r in readings], 0) for f in fields(cls)}
        means["noise"] /= np.sqrt(len(readings))
        means["unseen"] /= len(readings)
        return cls(**means)

    def minus(self, other: "Reading") -> "Reading":
        """The difference of two values read from one log, whose errors partly cancel."""
        return Reading(
            self.value - other.value,
            self.influence - other.influence,
            float(np.sqrt(max(self.noise**2 - other.noise**2, 0))),
            abs(self.correction) + abs(other.correction),
            self.unseen,
            self.luck,
            self.below + other.above,
            self.above + other.below,
            self.supported,
        )

    def interval(self, least: float, most: float) -> Interval:
        """Held between the `least` and the `most` that is possible."""
        error = max(float(np.linalg.norm(self.influence)), self.noise)
        half = stdtrit(max(len(self.influence) - 1, 1), 0.975) * error
        half = np.hypot(half, _ALLOWANCE * self.correction) + 1e-9 * abs(self.value)
        value = np.clip(self.value, least, most)
        low = value - max(half, self.unseen) - self.below
        high = value + max(half, -self.unseen) + self.above
        return Interval(*np.clip([value, low, high], least, most).tolist())
