"""An agent's value on the log that it was fitted on, by cross-fitting.

The agent is fitted again without each fold, with the choices that it made on the whole log: the
kind of basis, the penalty, the support, and any fall back on a simpler policy. Each refit then
decides in its own fold, whose rewards it has never seen.
"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from sparse_lspi.data.transitions import Transitions
from sparse_lspi.evaluators.catalogue import as_evaluator
from sparse_lspi.evaluators.penalties.column_weights import ColumnWeights
from sparse_lspi.evaluators.penalties.penalty import Penalised
from sparse_lspi.iteration.loop import Solve
from sparse_lspi.iteration.policy import GreedyPolicy, QFunction
from sparse_lspi.methods.problem import Problem
from sparse_lspi.offline.choices import AGENTS_SHARE, COSTLY, COSTLY_FOLDS, FOLDS
from sparse_lspi.offline.constants import constants_by_fold
from sparse_lspi.offline.decisions import Decisions, ask
from sparse_lspi.offline.estimator import Estimator
from sparse_lspi.offline.fitter import Fit, lean
from sparse_lspi.offline.interval import Reading
from sparse_lspi.offline.log import Log
from sparse_lspi.offline.support import NEVER, Constant
from sparse_lspi.storage.trees import Missing


def cross_fitted(
    problem: Problem, q: QFunction, last: Solve, own: Reading, estimator: Estimator, whole: Log
) -> Reading:
    """The value of the refits of `q`, which reads as `own` on the estimator's sample of `whole`.

    The `last` solve of its fit tells their penalty.

    The agent has seen more than its refits, and may be better than they are, though not by all that
    it seems. So the upper end of the interval rises by a share of that lead. If the agent seems
    worse than they do, the lower end falls by all of it. What the log has no data for is
    a matter of the agent's own decisions.
    """
    if isinstance(getattr(q.support, "evidence", None), Constant):
        decisions, folds = constants_by_fold(estimator), FOLDS
    else:
        problem = replace(problem, evaluator=_with_penalty(problem.evaluator, last.penalty))
        decisions, folds = _refits_decisions(problem, q, estimator, whole)
    reading = estimator.read(decisions, folds)[0]
    lead = own.value - reading.value
    below, above = own.below + max(-lead, 0.0), own.above + AGENTS_SHARE * max(lead, 0.0)
    return replace(reading, below=below, above=above, supported=own.supported)


def _refits_decisions(
    problem: Problem, q: QFunction, estimator: Estimator, whole: Log
) -> tuple[Decisions, int]:
    """With the number of folds. Where most of the log is not scored, one refit on that will do."""
    log, size = estimator.log, len(whole.batch)
    if 2 * len(log.batch) <= size:
        rests = [whole.parts >= whole.part_count - (log.part_count + 1) // 2]
    else:
        folds = FOLDS if log.is_short and size * q.weights.size < COSTLY else COSTLY_FOLDS
        rests = [whole.parts % folds != fold for fold in range(min(folds, log.part_count))]
    parts = []
    for fold, rest in enumerate(rests):
        states = np.flatnonzero(log.parts[log.origins] % len(rests) == fold)
        masks = None if log.masks is None else log.masks[states]
        policy = _refitted(problem, q, lean(whole.batch[rest]), whole.batch)
        parts.append((states, ask(policy, estimator.problem, log.states[states], masks)))
    return Decisions.joined(parts), len(rests)


def _with_penalty(evaluator: Any, penalty: float | None) -> Any:
    if isinstance(evaluator, Missing):  # The user's own, which a loaded agent lacks.
        return as_evaluator(None)
    if isinstance(evaluator, ColumnWeights):
        return replace(evaluator, inner=_with_penalty(evaluator.inner, penalty))
    chooses = isinstance(evaluator, Penalised) and evaluator.penalty is None
    return replace(evaluator, penalty=penalty) if chooses else evaluator


def _refitted(
    problem: Problem, q: QFunction, rows: Transitions, whole: Transitions
) -> GreedyPolicy:
    departing = getattr(q.support, "margin", 0.0) < NEVER
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The first fit has given them.
        fit = Fit(problem, problem.read(rows), q.support, whole)
        fit.run(departing)
    iterate = fit.result() if departing or fit.usual is None else fit.usual
    assert iterate is not None
    return GreedyPolicy(iterate.q, problem.coordinates, problem.actions)
