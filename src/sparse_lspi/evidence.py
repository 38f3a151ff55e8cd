"""Whether one thing is better than another: a mean difference, against its standard error."""

import math
from dataclasses import dataclass

from sparse_lspi.arrays import Array


@dataclass(frozen=True)
class Lead:
    """By how much one thing is ahead of another, on average.

    >>> import numpy as np
    >>> lead = Lead.paired(np.array([1.0, 2.0, 3.0]))
    >>> lead.is_clear(2), lead.is_clear(4)
    (True, False)
    """

    mean: float
    error: float

    @classmethod
    def paired(cls, differences: Array, spread: float = math.inf) -> "Lead":
        """From independent differences. `spread` stands in for that of a single one."""
        n = len(differences)
        error = differences.std(ddof=1) / math.sqrt(n) if n > 1 else spread
        return cls(float(differences.mean()), float(error))

    def over(self, other: "Lead") -> "Lead":
        """The difference of two independent means."""
        return Lead(self.mean - other.mean, math.hypot(self.error, other.error))

    def is_clear(self, errors: float) -> bool:
        """Whether the mean is above 0 by more than so many standard errors."""
        return self.mean > errors * self.error
