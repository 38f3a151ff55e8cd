"""Estimates with 95% intervals, from one score per seed."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ndtr, stdtrit

from sparse_lspi.arrays import Vector
from sparse_lspi.offline.interval import Interval

FEWEST_SEEDS = 3
"""With fewer scores than this, an interval is infinite."""

_RESAMPLES = 4000
_TOLERANCE = 1e-6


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
    if len(differences) < FEWEST_SEEDS:
        return Interval(float(differences.mean()), -np.inf, np.inf)
    return Interval.of_mean(differences, overlap)


def _bootstrap(scores: Sequence[float], statistic: Callable[[Vector], Vector]) -> Interval:
    """The percentile bootstrap, read at wider percentiles the fewer the scores are.

    The plain percentiles ignore that the spread is itself estimated, as t does not.
    """
    x = np.asarray(scores, dtype=np.float64)
    n, value = len(x), float(statistic(x))
    if n < FEWEST_SEEDS:
        return Interval(value, -np.inf, np.inf)
    tail = ndtr(-np.sqrt(n / (n - 1)) * stdtrit(n - 1, 0.975))
    resampled = statistic(np.random.default_rng(0).choice(x, (_RESAMPLES, n)))
    low, high = np.quantile(resampled, [tail, 1 - tail]).tolist()
    return Interval(value, low, high)
