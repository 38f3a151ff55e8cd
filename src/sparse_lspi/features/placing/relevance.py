"""Which coordinates of an observation bear on the task.

A coordinate does if it helps predict the reward, termination or a coordinate that does; or if the
action, or a coordinate that does, helps predict it. Each link is a score test with a sandwich
variance, which rare events and heavy tails cannot inflate.
"""

from statistics import NormalDist

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.placing.scaling import Scaling

_FALSE_ALARMS = 0.01
_MOST_ROWS = 5000
_MOST_RELEVANT = 64  # Beyond this there is no small set to find, and the tests grow costly.
_WORTH_IT = 0.7  # Where more are found, the rest cost little and may just have been missed.
_TAILS = (0.05, 0.95)  # A few collisions can hide a steady effect.
_EXACT = 1e-6  # A smaller residual, relative to its variable, is only rounding.


def relevant_coordinates(batch: Transitions, actions: Array) -> Array:
    """Their positions; all of them unless the batch singles out a few. `actions` count from 0."""
    rows = slice(None, None, 1 + len(batch) // _MOST_ROWS)
    batch, actions = batch[rows], actions[rows]
    before = batch.flat_observations.astype(float)
    after = batch.flat_next_observations.astype(float)
    scaling = Scaling.of(before)
    x, following = _standardised(scaling.apply(before)), _standardised(scaling.apply(after))
    changes = following - x * np.mean(x * following, axis=0)
    tamed = np.clip(changes, *np.quantile(changes, _TAILS, axis=0))
    changes, tamed = _standardised(changes, _EXACT), _standardised(tamed, _EXACT)
    outcomes = _standardised(np.column_stack([batch.rewards, batch.terminated]))
    taken = _standardised(actions[:, None] == np.unique(actions)[:_MOST_RELEVANT])

    found = np.zeros(x.shape[1], dtype=bool)
    while found.sum() <= _MOST_RELEVANT:
        known = np.column_stack([np.ones(len(x)), taken, x[:, found]])
        causes = np.hstack([known, _standardised(x[:, found] ** 2)])
        effects = np.hstack([outcomes, following[:, found]])
        errors = effects - causes @ np.linalg.lstsq(causes, effects, rcond=_EXACT)[0]
        errors = _standardised(errors, _EXACT)
        errors = np.hstack([errors, _standardised(np.abs(errors))])
        tests = x.shape[1] * (2 * causes.shape[1] + errors.shape[1] * (known.shape[1] + 1))
        threshold = -NormalDist().inv_cdf(_FALSE_ALARMS / (2 * tests))
        rest = x[:, ~found]
        scores = [_scores(moves[:, ~found], causes) for moves in (changes, tamed)]
        scores.append(_scores(_standardised(rest**2), errors))
        scores += [_scores(rest, errors * factor[:, None]) for factor in known.T]
        # The strongest first: until those are accounted for, chance links look stronger too.
        linked = np.max(scores, axis=0) > max(threshold, np.max(scores, initial=0.0) / 2)
        if not linked.any():
            break
        found[~found] = linked
    if not 0 < found.sum() <= min(_MOST_RELEVANT, _WORTH_IT * len(found)):
        return np.arange(len(found))
    # What is fixed for an episode, such as a goal, may matter in ways that the batch cannot show.
    return np.flatnonzero(found | ((before == after).all(axis=0) & x.any(axis=0)))


def _standardised(columns: Array, least: float = 0.0) -> Array:
    """With mean 0 and variance 1, or all zero where the spread is no more than `least`."""
    spread = columns.std(axis=0)
    varies = (spread > least) & (columns != columns[0]).any(axis=0)
    return np.asarray((columns - columns.mean(axis=0)) / np.where(varies, spread, np.inf))


def _scores(left: Array, right: Array) -> Array:
    """For each column of `left`, its largest covariance with one of `right`, in standard errors."""
    errors = np.sqrt((left**2).T @ right**2)
    return np.asarray((np.abs(left.T @ right) / np.where(errors > 0, errors, np.inf)).max(axis=1))
