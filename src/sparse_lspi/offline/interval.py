"""An estimate with its sources of error, and the 95% interval that they give."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy.special import stdtrit

from sparse_lspi.arrays import Array

_ALLOWANCE = 0.4
"""The share of the critic's correction that may be wrong."""


@dataclass(frozen=True)
class Interval:
    """An estimated `value`, and the `low` and `high` ends of its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.4g} ({self.low:.4g} to {self.high:.4g})"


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
