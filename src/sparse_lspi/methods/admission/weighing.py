"""The evaluator's verdict on candidates: which of them explain some errors.

Each candidate gives several columns, as it is multiplied by each context. The most promising
columns make one projection, and each kind of error is the reward of one Bellman system on it. The
errors hold the next state's value already, so the discount of that system is 0.
"""

from dataclasses import dataclass, is_dataclass, replace
from typing import Any

import numpy as np
from scipy.special import stdtrit

from sparse_lspi.arrays import Array
from sparse_lspi.bellman.system import systems_for
from sparse_lspi.evaluators.base import Evaluator
from sparse_lspi.evaluators.penalties.penalty import Penalised
from sparse_lspi.features.placing.scaling import standardised
from sparse_lspi.iteration.loop import checked_weights
from sparse_lspi.methods.admission.choices import BLOCKS, FALSE_ALARMS, OFFERED

_DECOYS = 3
_PROMISING = 0.6  # Of the threshold. Errors with no such column are not solved for.


@dataclass(frozen=True, eq=False)
class Verdict:
    """For each kind of error, the candidates `kept`, and the `shares` of it that they explain."""

    kept: Array
    shares: Array


def weigh(
    evaluator: Evaluator,
    candidates: Array,
    contexts: Array,
    errors: Array,
    least: Array | float = 0.0,
) -> Verdict:
    """`candidates` and `errors` are standardised columns, and the first of the `contexts` is 1.

    A column must stand out from the noise, and explain the share `least` of that kind of error.
    """
    floors = np.broadcast_to(np.sqrt(least) + 1e-9, errors.shape[1:])
    n, count = candidates.shape
    verdict = Verdict(np.zeros((errors.shape[1], count), bool), np.zeros(errors.shape[1]))
    if n < 2 * BLOCKS or not (candidates.any() and errors.any()):
        return verdict
    scores, squares = _scores(candidates, contexts, errors)
    threshold = -stdtrit(BLOCKS - 1, FALSE_ALARMS / 2 / scores.size)
    promise = scores.max(axis=2)
    order = np.argsort(-promise, axis=None)[: np.count_nonzero(promise)]
    # An evaluator that keeps even the least promising columns would have kept them all.
    offered = np.union1d(order[:OFFERED], order[-_DECOYS:])
    which, context = np.unravel_index(offered, promise.shape)
    factors = np.hstack([contexts, squares[:, which]])
    own = context == contexts.shape[1]
    factors = factors[:, np.where(own, contexts.shape[1] + np.arange(len(which)), context)]
    columns = standardised(np.where(own, 1, candidates[:, which]) * factors.astype(float))[0]
    best = scores.max(axis=(0, 1))
    solved = np.flatnonzero(best >= min(_PROMISING * threshold, best.max()))
    evaluator, rewards = _at_unit_penalty(evaluator), errors[:, solved].astype(float)
    for kind, system, reward in zip(solved, systems_for(columns, rewards), rewards.T, strict=True):
        noise = _noise(columns, reward[:, None])
        estimate = evaluator.solve(
            system.with_penalty_weights(np.maximum(threshold * noise, floors[kind])), None
        )
        kept = checked_weights(estimate, system.size, evaluator) != 0
        verdict.kept[kind, slice(None) if kept.all() else which[kept]] = True
        if kept.all():  # Many columns would add up to a share by chance.
            kept = np.abs(columns.T @ reward) / n > np.maximum(threshold * noise, floors[kind])
        if kept.any():
            fitted = columns[:, kept] @ np.linalg.lstsq(columns[:, kept], reward)[0]
            verdict.shares[kind] = fitted @ fitted / (reward @ reward or 1.0)
    return verdict


def _scores(candidates: Array, contexts: Array, errors: Array) -> tuple[Array, Array]:
    """Covariances in standard errors, by candidate, context and error; and the squares.

    The candidate's own square is the last context. Rare events cannot inflate these scores.
    """
    products = (contexts[:, :, None] * errors[:, None]).reshape(len(errors), -1)
    squares = standardised(candidates**2)[0]

    def score(left: Array, right: Array) -> Array:
        return np.asarray(np.abs(left.T @ right) / (np.sqrt((left**2).T @ right**2) + 1e-12))

    both = np.hstack([score(candidates, products), score(squares, errors)])
    return both.reshape(len(both), -1, errors.shape[1]), squares


def _noise(columns: Array, errors: Array) -> Array:
    """The standard error of each covariance: between rows or, if larger, between stretches."""
    terms, n = columns * errors, len(columns)
    chance = terms - columns**2 * terms.mean(axis=0)  # A true effect varies too, and is no noise.
    sums = chance[: n // BLOCKS * BLOCKS].reshape(BLOCKS, -1, terms.shape[1]).sum(axis=1)
    return np.asarray(np.sqrt(np.maximum((terms**2).sum(axis=0), BLOCKS * sums.var(axis=0))) / n)


def _at_unit_penalty(evaluator: Any) -> Any:
    """The columns' own weights set the penalty here, in place of the one for the values."""
    if isinstance(evaluator, Penalised):
        return replace(evaluator, penalty=1.0)
    if is_dataclass(type(evaluator)) and hasattr(evaluator, "inner"):
        return replace(evaluator, inner=_at_unit_penalty(evaluator.inner))
    return evaluator
