"""How likely the logger was to make each of a policy's decisions, and which it never made.

A model of the logger ranks the decisions, and isotonic regression turns its ranks into the rates at
which the log agrees with them (van der Laan, Lin, Carone & Luedtke 2024). That sharpens a model
that has smoothed a threshold, and shows where the agreements stop.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.factored import FactoredActions
from sparse_lspi.data.pieces import in_pieces
from sparse_lspi.methods.problem import Problem
from sparse_lspi.offline.choices import (
    ANY_EVIDENCE,
    BANDWIDTH,
    BEYOND_RANGE,
    EDGE,
    OUTERMOST,
    TAKERS,
)
from sparse_lspi.offline.decisions import Decisions
from sparse_lspi.offline.log import Log
from sparse_lspi.offline.logger import logger_of, mixed_support, range_support
from sparse_lspi.offline.support import (
    AnySupport,
    ComponentSupport,
    Modelled,
    RangeSupport,
    Support,
)

_ROUNDING = 0.01  # Of an amount's whole range.


@dataclass(frozen=True, eq=False)
class Overlap:
    """For each decision: whether the log has nothing like it, and whether it has nothing near.

    `ratios` is one over the propensity of a decision that the log made too, and 0 for any other.
    It is None where no propensities can be had.
    """

    lacking: Array
    far: Array
    ratios: Array | None = None


def logger_model(problem: Problem, log: Log, known: AnySupport | None) -> AnySupport | None:
    """A model of the log's actions. A fit on the same log may have left a `known` one."""
    batch = log.batch
    if problem.actions.form.has_amounts:
        taken = (actions := FactoredActions(problem.action_space)).indices(batch.actions)
        if actions.mask_size:
            x = _beside_categories(batch.flat_observations, taken, actions)
            return mixed_support(problem, batch, x, OUTERMOST)
        return range_support(batch.flat_observations, taken, problem.rng(0, 1), OUTERMOST)
    if isinstance(known, Support) and isinstance(known.evidence, Modelled):
        return known
    return logger_of(problem, batch)


def overlap_of(
    problem: Problem, log: Log, decisions: Decisions, model: AnySupport | None
) -> Overlap:
    states, x = decisions.states, log.states.reshape(len(log.states), -1)
    if problem.actions.form.has_amounts and not isinstance(model, Support | ComponentSupport):
        return _of_amounts(FactoredActions(problem.action_space), log, decisions, model)
    if not isinstance(model, Support | ComponentSupport):
        return Overlap(*np.zeros((2, len(states)), bool))

    def score(rows: Array, indices: Array) -> Array:
        legal = None if log.masks is None else log.masks[rows]
        return model.chances(x[rows], legal, indices)

    def is_near(rows: Array, indices: Array) -> Array:
        legal = None if log.masks is None else log.masks[rows]
        known = model.portable(x[rows], legal, enough=ANY_EVIDENCE)
        return np.asarray(problem.actions.allows(indices, known))

    indices, agreed = problem.actions.indices(decisions.actions), decisions.agree_with(log)
    if not isinstance(model, Support):  # A whole factored action may never come twice.
        far = ~in_pieces(is_near, states, indices) & ~agreed
        return Overlap(far, far)
    logged, given = states < len(log.batch), log.batch.propensities
    chances = _calibrated(in_pieces(score, states, indices), logged, agreed, given is None)
    if given is not None:
        own = given[log.origins[states]]
        chances = np.where(agreed, own, np.where(logged & (own >= 1), 0.0, chances))
    lacking = (chances == 0) & ~agreed
    far = lacking.copy()
    if lacking.any():
        far[lacking] = ~in_pieces(is_near, states[lacking], indices[lacking])
    return Overlap(lacking, far, agreed / np.where(chances > 0, chances, 1.0))


def _of_amounts(
    actions: FactoredActions, log: Log, decisions: Decisions, model: RangeSupport | None
) -> Overlap:
    """The rows whose amounts are closest to the policy's count as agreeing (Kallus & Zhou 2018)."""
    n, own = len(log.batch), actions.indices(decisions.actions)
    far, scores = np.zeros(len(own), bool), np.ones(len(own))
    if model is not None:
        x = log.states.reshape(len(log.states), -1)[decisions.states]
        amounts = own[:, actions.ordered]
        ranges = replace(model, categories=None).portable
        low, high = np.hsplit(in_pieces(ranges, _beside_categories(x, own, actions)), 2)
        slack = BEYOND_RANGE * (high - low) + _ROUNDING
        far = ((amounts < low - slack) | (amounts > high + slack)).any(axis=1)
        unusual = (2 * amounts - low - high) / (high - low + _ROUNDING)
        scores = 1 / (1 + np.vecdot(unusual, unusual))
        if model.categories is not None:
            legal = None if log.masks is None else log.masks[decisions.states]
            known = in_pieces(partial(model.categories.portable, enough=ANY_EVIDENCE), x, legal)
            far |= ~actions.allows(own, known)
            scores *= in_pieces(model.categories.chances, x, legal, own[:, actions.categories])
    if not log.is_short:
        return Overlap(far, far)
    apart = own - actions.indices(log.batch.actions)[decisions.states]
    distances, alike = np.linalg.norm(apart, axis=1), ~apart[:, actions.categories].any(axis=1)
    closest = np.quantile(distances[alike], n**-BANDWIDTH) if alike.any() else 0.0
    agreed = (distances <= closest) & alike & ~far
    chances = _calibrated(np.where(far, 0.0, scores), np.ones(len(own), bool), agreed, False)
    if (densities := log.batch.propensities) is not None:
        given = densities[decisions.states]
        chances = np.where(agreed, given * np.sum(agreed / given) / np.sum(chances > 0), chances)
    return Overlap(chances == 0, far, agreed / np.where(chances > 0, chances, 1.0))


def _beside_categories(x: Array, indices: Array, actions: FactoredActions) -> Array:
    """The states with a flag for each category, on which the logger's amounts may depend."""
    flags = [indices[:, [at]] == np.arange(actions.levels[at]) for at in actions.categories]
    return np.hstack([x, *flags]) if flags else x


def _calibrated(scores: Array, logged: Array, agreed: Array, may_be_rule: bool) -> Array:
    """For decisions with these scores, the rate at which those in `logged` states `agreed`."""
    from scipy.optimize import isotonic_regression

    scores, takers = scores.round(9), np.sort(scores[agreed].round(9))
    if not len(takers):
        return np.zeros(len(scores))
    # Some run without agreement is to be expected below the last taker, but not one as long as
    # the next several span.
    floor = takers[:TAKERS][-1]
    below = scores < takers[0]
    spanned = np.count_nonzero(logged & ~below & (scores <= floor)) / np.sum(takers <= floor)
    never = below & (
        (np.sum(below & logged) > TAKERS * spanned) | (scores * logged.sum() < ANY_EVIDENCE)
    )
    used = logged & ~never
    levels, which, counts = np.unique(
        np.maximum(scores[used], floor), return_inverse=True, return_counts=True
    )
    rates = isotonic_regression(np.bincount(which, agreed[used]) / counts, weights=counts).x
    chances = np.where(never, 0.0, np.interp(scores, levels, rates))
    # A fitted model is unsure at the edge of a fixed rule, though the logger never was.
    unsure = logged & (chances > 0) & (chances < 1)
    certain = len(np.unique(scores[unsure])) > 1 and unsure.sum() < logged.sum() / 2
    if may_be_rule and certain and unsure.sum() < EDGE * np.sqrt(logged.sum()):
        return np.asarray(1.0 * np.where(logged, agreed, chances > 0.5))
    return chances
