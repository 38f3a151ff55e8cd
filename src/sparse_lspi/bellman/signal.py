"""A test of whether a batch's rewards depend on its features at all.

Each weight has a score z: the covariance of its feature with the rewards, in standard errors. One
large score shows a signal in a few features, and a large sum of z² one that is spread over many.
"""

from statistics import NormalDist

import numpy as np

from sparse_lspi.arrays import Array, Vector
from sparse_lspi.bellman.projection import Projection
from sparse_lspi.bellman.segment import by_segment
from sparse_lspi.bellman.sums import Side

_FALSE_ALARMS = 0.002
_DEVIATIONS = 4.0


def is_noise(projection: Projection, active: float) -> bool:
    """Whether the batch is large enough to show a signal, and shows none.

    `active` is the mean number of features that are nonzero in a row.
    """
    rewards = np.concatenate([segment.batch.rewards for segment in projection.segments])
    ends = np.concatenate([segment.batch.terminated for segment in projection.segments])
    n, total = len(rewards), rewards.sum()
    errors = [rewards - total / n]
    if abs(total) > _DEVIATIONS * np.sqrt(n) * rewards.std():
        if active <= 1:
            return False  # With no constant, a table needs every entry to hold the mean.
        if ends.any():  # A steady reward is a signal too, if the state tells when it will stop.
            errors.append(rewards - total * ends / ends.sum())
    varying = [error / error.std() for error in errors if error.std() > 1e-9 * abs(total) / n]
    return bool(varying) and all(_unrelated(projection, error, active) for error in varying)


def _unrelated(projection: Projection, errors: Vector, active: float) -> bool:
    moments, n = projection.moments, len(errors)
    sums = sum(
        Side(segment, segment.designs()[0], segment.actions).total(part)
        for segment, part in by_segment(errors, projection.segments).items()
    )
    by_action = np.reshape(sums, moments.totals.shape) / n, moments.totals, moments.squares
    own = n * _squared_correlations(*by_action)
    pooled = n * _squared_correlations(*(part.sum(axis=0) for part in by_action))
    scores = np.concatenate([own, pooled, [0.0]])
    # Under noise Σz² has the mean len(own), and a variance of about twice that times `active`.
    margin = _DEVIATIONS * np.sqrt(2 * len(own) * active)
    could_show = n * active > len(own) + 2 * margin
    largest = NormalDist().inv_cdf(_FALSE_ALARMS / (2 * len(scores))) ** 2
    return bool(could_show and scores.max() < largest and own.sum() < len(own) + margin)


def _squared_correlations(covariances: Array, means: Array, squares: Array) -> Vector:
    variances = squares - means**2
    varies = variances > 1e-12 * squares
    return np.asarray(covariances[varies] ** 2 / variances[varies])
