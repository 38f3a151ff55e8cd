"""Estimates with 95% intervals, from one score per seed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, stdtrit

from sparse_lspi.experiments.study.results import short_number

FEWEST_SEEDS = 3
"""Fewer scores than this give no interval."""

_UPPER_TAIL = 0.975
_RESAMPLES = 4000
_TOLERANCE = 1e-6

_Scores = NDArray[np.float64]


@dataclass(frozen=True)
class Interval:
    """An estimate. Its bounds are infinite when there are too few scores to say anything."""

    value: float
    low: float = -np.inf
    high: float = np.inf

    def __str__(self) -> str:
        value, low, high = (short_number(x) for x in (self.value, self.low, self.high))
        return f"{value} [{low}, {high}]" if np.isfinite(self.low) else value


def mean(scores: Sequence[float]) -> Interval:
    return _bootstrap(scores, lambda x: x.mean(axis=-1))


def interquartile_mean(scores: Sequence[float]) -> Interval:
    """The mean of what is left when a quarter of the scores, rounded down, goes from each end."""
    cut = len(scores) // 4
    return _bootstrap(scores, lambda x: np.sort(x)[..., cut : len(scores) - cut].mean(axis=-1))


def paired_difference(
    first: Sequence[float], second: Sequence[float], overlap: float = 0.0
) -> Interval:
    """The mean of `first − second`, seed by seed, with Student's t interval.

    Verdicts rest on this interval. A bootstrap cannot reach beyond the differences seen, so with
    three seeds it would part two equal evaluators one time in four.

    Where each seed splits the same data anew, `overlap` is the ratio of test to training data. It
    adds to the 1/n in the variance (Nadeau & Bengio 2003).
    """
    # Two evaluators that solve the same equations still differ steadily, by their tolerances.
    differences = np.where(
        np.isclose(first, second, _TOLERANCE, 0), 0.0, np.subtract(first, second)
    )
    n, centre = len(differences), float(differences.mean())
    if n < FEWEST_SEEDS:
        return Interval(centre)
    margin = float(stdtrit(n - 1, _UPPER_TAIL) * differences.std(ddof=1) * np.sqrt(1 / n + overlap))
    return Interval(centre, centre - margin, centre + margin)


def _bootstrap(scores: Sequence[float], statistic: Callable[[_Scores], _Scores]) -> Interval:
    """The percentile bootstrap, read at wider percentiles the fewer the scores are.

    The plain percentiles ignore that the spread is itself estimated, as t does not.
    """
    x = np.asarray(scores, dtype=np.float64)
    n, value = len(x), float(statistic(x))
    if n < FEWEST_SEEDS:
        return Interval(value)
    tail = ndtr(-np.sqrt(n / (n - 1)) * stdtrit(n - 1, _UPPER_TAIL))
    resampled = statistic(np.random.default_rng(0).choice(x, (_RESAMPLES, n)))
    low, high = np.quantile(resampled, [tail, 1 - tail]).tolist()
    return Interval(value, low, high)
