"""What `fit` does: it iterates within the log's support, and keeps no more than the data bear."""

from dataclasses import replace
from typing import Any

import numpy as np

from sparse_lspi.data.actions import Actions
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.automatic import Automatic
from sparse_lspi.iteration.loop import Solve
from sparse_lspi.iteration.policy import GreedyPolicy, QFunction
from sparse_lspi.methods.admission.choices import LOG_ROWS
from sparse_lspi.methods.problem import Problem
from sparse_lspi.offline.choices import OVER_CONSTANT, OVER_LOGGER, SHORT, WEIGHTED_ROWS
from sparse_lspi.offline.constants import best_constant
from sparse_lspi.offline.crossfit import cross_fitted
from sparse_lspi.offline.decisions import ask
from sparse_lspi.offline.departures import departures_pay
from sparse_lspi.offline.estimator import Estimator
from sparse_lspi.offline.fingerprint import Fingerprint
from sparse_lspi.offline.fitter import Fit
from sparse_lspi.offline.log import Log
from sparse_lspi.offline.logger import support_of
from sparse_lspi.offline.support import Constant, Support
from sparse_lspi.solvers.threads import one_thread

_CHECKED_ROWS, _LEAST_ROWS = 50_000, 100


def fit_log(problem: Problem, batch: Transitions, learned: dict[str, Any]) -> None:
    """Put the fields of the agent's progress into `learned`, from the latest iterate on Ctrl-C."""
    batch, attention = problem.read(batch), problem.attention(remembers=True)
    if problem.memory:
        attention.look([batch], LOG_ROWS, None, problem.rng(0, 4))
    memory = attention.memory or None
    try:
        _fit(problem.with_memory(memory), problem.recalled(batch, memory), learned)
    finally:
        for name in {"chosen", "latest"} & learned.keys():
            learned[name] = replace(learned[name], q=replace(learned[name].q, memory=memory))
        learned |= {"batches": [batch]} if learned else {}


def _fit(problem: Problem, batch: Transitions, learned: dict[str, Any]) -> None:
    support = support_of(problem, batch) if problem.iteration.clip else None
    fit, reason = Fit(problem, batch, support), "interrupted"
    try:
        reason = fit.run()
    except KeyboardInterrupt:
        learned |= _progress(problem, batch, fit, reason)
        raise
    learned |= _progress(problem, batch, fit, reason)
    del fit  # Its features may be large.
    chosen = learned["chosen"]
    with one_thread():
        if support := _constant(problem, batch, chosen.q, learned["history"][-1]):
            learned["chosen"] = replace(chosen, q=replace(chosen.q, support=support))


def _progress(problem: Problem, batch: Transitions, fit: Fit, reason: str) -> dict[str, Any]:
    """With the usual policy if the log does not bear out the other's departures from it."""
    if fit.loop is None or (chosen := fit.result()) is None:
        return {}
    if fit.usual is not None:
        rows = batch[:_CHECKED_ROWS]
        taken = problem.actions.indices(rows.actions)
        if not departures_pay(chosen.q, fit.usual.q, rows, taken, problem.gamma):
            chosen = fit.usual
    return {
        "chosen": replace(chosen, q=replace(chosen.q, trained_on=Fingerprint.of(batch))),
        "latest": fit.loop.iterate,
        "choices": fit.loop.choices,
        "history": fit.history,
        "stop_reason": reason,
    }


def _constant(problem: Problem, batch: Transitions, q: QFunction, last: Solve) -> Support | None:
    """A support of the best constant action alone, if `q` is not shown to beat that."""
    actions = problem.actions
    listed = isinstance(actions, Actions) and not actions.form.has_amounts
    brief = not problem.gamma or (batch.terminated.any() and batch.episode_steps.max() < SHORT)
    if not (problem.iteration.clip and listed and brief and len(batch) >= _LEAST_ROWS):
        return None
    whole = Log.of(batch, problem.gamma, batch.starts if len(batch.starts) else [0])
    if not whole.is_short or problem.coordinates.action_rows:
        return None
    log, plain = whole.sample(WEIGHTED_ROWS), replace(problem, features=Automatic())
    estimator = Estimator(plain, log, known_support=q.support, boosted=False)
    if not estimator.critics.inputs.by_action or (best := best_constant(estimator)) is None:
        return None
    action, constant = best
    # Where the logger avoids some actions, it may have reasons that too few rows cannot show.
    if constant.below or (
        q.support and not constant.minus(estimator.logger).lead.is_clear(OVER_LOGGER)
    ):
        return None
    policy = GreedyPolicy(q, problem.coordinates, actions)
    own = estimator.read(ask(policy, problem, log.states, log.masks))[0]
    # Fitting p weights to noise gains about √p standard errors, so a greater lead needs no refits.
    lead = own.minus(constant).lead
    if lead.is_clear(OVER_CONSTANT + 2 * np.sqrt(np.count_nonzero(q.weights))):
        return None
    if lead.is_clear(OVER_CONSTANT):
        refits = cross_fitted(problem, q, last, own, estimator, whole)
        if refits.minus(constant).lead.is_clear(OVER_CONSTANT):
            return None
    return Support(Constant(np.arange(actions.mask_size) == actions.indices(np.array([action]))[0]))
