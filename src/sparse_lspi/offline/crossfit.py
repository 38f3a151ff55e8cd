"""An agent's value on the log that it was fitted on, by cross-fitting.

The agent is fitted again without each fold, with the choices that it made on the whole log: the
kind of basis, the evaluator, the support, and any fall back on a simpler policy. Each refit then
decides in its own fold, whose rewards it has never seen.
"""

import warnings
from dataclasses import replace

import numpy as np

from sparse_lspi.data.transitions import Transitions
from sparse_lspi.evaluators.catalogue import as_evaluator
from sparse_lspi.iteration.policy import GreedyPolicy, QFunction
from sparse_lspi.methods.problem import Problem
from sparse_lspi.offline.choices import COSTLY, COSTLY_FOLDS, FOLDS
from sparse_lspi.offline.constants import constants_by_fold
from sparse_lspi.offline.decisions import Decisions, ask
from sparse_lspi.offline.estimator import Estimator
from sparse_lspi.offline.fitter import Fit
from sparse_lspi.offline.interval import Reading
from sparse_lspi.offline.log import Log
from sparse_lspi.offline.support import NEVER, Constant
from sparse_lspi.storage.trees import Missing


def cross_fitted(
    problem: Problem, q: QFunction, own: Reading, estimator: Estimator, whole: Log
) -> Reading:
    """The value of the refits of `q`, which reads as `own` on the estimator's sample of `whole`.

    The refits lack a share of the log, so the agent itself may be better. That share of what it
    seems to gain on them is added to the upper end (compare Burman 1989). If it seems worse than
    they do, the lower end allows for all of that.
    """
    log = estimator.log
    if isinstance(getattr(q.support, "evidence", None), Constant):
        folds, decisions = FOLDS, constants_by_fold(estimator)
    else:
        folds = (
            FOLDS if log.is_short and len(whole.batch) * q.weights.size < COSTLY else COSTLY_FOLDS
        )
        folds = 1 if 2 * len(log.batch) <= len(whole.batch) else folds
        scored = np.isin(whole.parts, log.parts)
        parts = []
        for fold in range(min(folds, log.part_count)):
            rest = whole.batch[~scored | (whole.parts % folds != fold)]
            states = np.flatnonzero(log.parts[log.origins] % folds == fold)
            masks = None if log.masks is None else log.masks[states]
            policy = _refitted(problem, q, rest, whole.batch)
            parts.append((states, ask(policy, estimator.problem, log.states[states], masks)))
        decisions = Decisions.joined(parts)
    reading = estimator.read(decisions, folds)[0]
    lead = own.minus(reading).lead
    return replace(
        reading,
        below=reading.below + max(-lead.mean, 0.0),
        above=reading.above + max(lead.mean, 0.0) / folds,
        instability=lead.error if log.is_short else 0.0,
    )


def _refitted(
    problem: Problem, q: QFunction, rows: Transitions, whole: Transitions
) -> GreedyPolicy:
    if isinstance(problem.evaluator, Missing):
        problem = replace(problem, evaluator=as_evaluator(None))
    departing = getattr(q.support, "margin", 0.0) < NEVER
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The first fit has given them.
        fit = Fit(problem, problem.read(rows), q.support, whole)
        fit.run(departing)
    iterate = fit.result() if departing or fit.usual is None else fit.usual
    assert iterate is not None
    return GreedyPolicy(iterate.q, problem.coordinates, problem.actions)
