"""Constant actions: the simplest rivals of a policy."""

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.offline.choices import CONSTANTS, FOLDS, WELL_SUPPORTED
from sparse_lspi.offline.decisions import Decisions
from sparse_lspi.offline.estimator import Estimator
from sparse_lspi.offline.interval import Reading


def best_constant(estimator: Estimator) -> tuple[Array, Reading] | None:
    """The action that is worth most if taken throughout, of those that the log has data for."""
    found = [(a, estimator.read(always(estimator, a))[0]) for a in _candidates(estimator)]
    supported = [
        (a, r) for a, r in found if r.supported >= WELL_SUPPORTED and r.below <= r.lead.error
    ]
    return max(supported, key=lambda pair: pair[1].value - pair[1].below, default=None)


def always(estimator: Estimator, action: Array) -> Decisions:
    return Decisions.certain(np.repeat([action], len(estimator.log.states), axis=0))


def constants_by_fold(estimator: Estimator) -> Decisions:
    """In each fold, the listed action that looks best on the other folds."""
    log, best = estimator.log, _worths(estimator).argmax(axis=1)
    table = estimator.critics.inputs.listed.table
    return Decisions.certain(table[best[log.parts[log.origins] % FOLDS]])


def _candidates(estimator: Estimator) -> Array:
    """The critic's favourites or, if it has no list of actions, some typical ones."""
    log, problem, taken = estimator.log, estimator.problem, estimator.log.batch.actions
    if problem.actions.form.has_amounts:
        shares = (np.arange(2 * CONSTANTS) + 0.5) / (2 * CONSTANTS)
        return np.asarray(np.quantile(taken, shares, axis=0, method="nearest"))
    if estimator.critics.inputs.by_action:
        worths = _worths(estimator).mean(axis=0)
        best = np.argsort(-worths)[: min(CONSTANTS, np.isfinite(worths).sum())]
        return np.asarray(estimator.critics.inputs.listed.table[best])
    if problem.coordinates.action_rows or log.masks is not None:
        return taken[:0]
    distinct, counts = np.unique(taken, axis=0, return_counts=True)
    return np.asarray(distinct[np.argsort(-counts)[:CONSTANTS]])


def _worths(estimator: Estimator) -> Array:
    """By fold, each action's mean value; −∞ if it is ever illegal, or was never taken."""
    log, listed = estimator.log, estimator.critics.inputs.listed
    usable = np.bincount(listed.indices(log.batch.actions), minlength=listed.size) > 0
    if log.masks is not None:
        usable &= log.masks.all(axis=0)
    return np.where(usable, estimator.critics.action_means(estimator.first_critic[0]), -np.inf)
