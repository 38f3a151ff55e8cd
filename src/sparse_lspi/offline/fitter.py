"""Policy iteration on a fixed log, kept within what the log supports."""

from dataclasses import replace
from functools import partial

import numpy as np

from sparse_lspi.agent.progress import Progress
from sparse_lspi.data.pieces import on_both_sides
from sparse_lspi.data.returns import value_bounds
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.automatic import Automatic, may_be_learned
from sparse_lspi.features.layouts.layout import Layout, is_one_hot
from sparse_lspi.iteration.loop import Iterate, PolicyIteration
from sparse_lspi.methods.problem import Problem
from sparse_lspi.offline.departures import departures_pay
from sparse_lspi.offline.fingerprint import Fingerprint
from sparse_lspi.offline.for_logs import ForLogs
from sparse_lspi.offline.logger import support_of
from sparse_lspi.offline.settling import ITERATIONS_PER_LOOK, run_until_settled
from sparse_lspi.offline.support import ENOUGH, AnySupport, RangeSupport, Support

_LEAD = 0.25
"""The lead that an unusual action needs, in standard errors."""
_NEVER = 1e30
_FIRST_ITERATIONS = 10
_SAMPLE_ROWS, _SAMPLED_RUN, _CHECKED_ROWS = 25_000, 16, 100_000


def fit_batch(problem: Problem, batch: Transitions, progress: Progress) -> None:
    """Learn afresh into an empty `progress`, which gets the latest iterate even on Ctrl-C."""
    batch = problem.read(batch)
    progress.batches, progress.stop_reason = [batch], "interrupted"
    fit = _Fit(problem, batch, progress)
    try:
        reason = fit.run()
    except KeyboardInterrupt:
        fit.keep()
        raise
    fit.keep()
    progress.stop_reason = reason


class _Fit:
    def __init__(self, problem: Problem, batch: Transitions, progress: Progress) -> None:
        self._problem, self._batch, self._progress = problem, batch, progress
        self._support = support_of(problem, batch) if problem.iteration.clip else None
        self._layout = self._place_features()
        self._loop: PolicyIteration | None = None
        self._usual: Iterate | None = None

    def run(self) -> str:
        """Iterate, and say why it stopped."""
        problem, batch, limit = self._problem, self._batch, self._problem.iteration.max_iterations
        if is_one_hot(self._layout, batch) or not problem.iteration.clip:
            return self._begin(batch).run(limit)
        if not problem.gamma or batch.terminated.all():
            if problem.iteration.gap:
                return self._settle(batch, limit)
            self._begin(batch).run(min(limit, 2))  # One system; a second solve settles its penalty.
            return "converged"
        sample = batch
        if len(batch) > 2 * _SAMPLE_ROWS and limit > 4 * ITERATIONS_PER_LOOK:
            runs = batch.stretches(_SAMPLED_RUN)  # Within a run, each state's features serve twice.
            order = np.argsort(problem.rng(0, 2).random(runs.max() + 1)[runs], kind="stable")
            sample = batch[order[:_SAMPLE_ROWS]]
        if self._support and not isinstance(self._support, RangeSupport) and limit > 1:
            # Begin with the logger's own values. Those of an arbitrary policy rest on
            # extrapolation, which can lead to a false fixed point that no later iteration leaves.
            self._settle(sample, min(_FIRST_ITERATIONS, limit // 2), enough=np.inf)
            assert self._loop and self._loop.iterate
            usual = replace(self._loop.iterate.q, support=self._support.with_margin(_NEVER))
            self._usual = replace(self._loop.iterate, q=usual)
        left = limit - len(self._progress.history)
        if sample is batch:
            return self._settle(batch, left)
        reason = self._settle(sample, left - ITERATIONS_PER_LOOK)
        self._settle(batch, ITERATIONS_PER_LOOK)  # These only refine what has settled.
        return reason

    def keep(self) -> None:
        """Record the latest iterate, with what it needs to act."""
        problem, batch, loop, support = self._problem, self._batch, self._loop, self._support
        if loop is None or loop.iterate is None:
            return
        q = replace(loop.iterate.q, support=support, trained_on=Fingerprint.of(batch))
        if problem.iteration.clip:
            q = replace(q, bounds=value_bounds([batch], problem.gamma))
        if support and not isinstance(support, RangeSupport):
            noise = float(np.sqrt(np.mean(loop.system().td_errors(loop.iterate.values) ** 2)))
            q = replace(q, support=support.with_margin(_LEAD * noise / (1 - q.gap)))
        chosen = replace(loop.iterate, q=q)
        if self._usual is not None:
            rows = batch[:_CHECKED_ROWS]
            taken = problem.actions.indices(rows.actions)
            if not departures_pay(q, self._usual.q, rows, taken, problem.gamma):
                usual = replace(self._usual.q, bounds=q.bounds, trained_on=q.trained_on)
                chosen = replace(self._usual, q=usual)
        self._progress.choices = loop.choices
        self._progress.latest, self._progress.chosen = loop.iterate, chosen

    def _settle(self, rows: Transitions, limit: int, enough: float = ENOUGH) -> str:
        loop = self._begin(rows, enough)
        return run_until_settled(loop, loop.projection.segments[0].batch, limit)

    def _begin(self, rows: Transitions, enough: float = ENOUGH) -> PolicyIteration:
        loop, masked = self._loop, _masked(rows, self._support, enough)
        if loop is not None and loop.projection.count == len(rows):  # The same rows as before.
            loop.projection.remask(masked)
            return loop
        previous, history = None if loop is None else loop.iterate, self._progress.history
        self._loop = PolicyIteration(self._problem, self._layout, [masked], history, previous)
        return self._loop

    def _place_features(self) -> Layout:
        problem, batch, support = self._problem, self._batch, self._support
        if isinstance(problem.features, Automatic) and problem.iteration.clip:
            unusual = (
                _unusual_rows(problem, batch, support) if isinstance(support, Support) else None
            )
            problem = replace(problem, features=ForLogs(unusual))
        # A learned basis has targets of its own, which must keep to the support too.
        learns = may_be_learned(problem.coordinates, problem.actions)
        return problem.place_features([_masked(batch, support, ENOUGH) if learns else batch])


def _unusual_rows(problem: Problem, batch: Transitions, support: Support) -> int:
    """In about how many rows the logger passed over its favourite, for each action."""
    sample = batch[:: 1 + len(batch) // _SAMPLE_ROWS]
    x, legal = sample.flat_observations, sample.action_masks
    evidence = np.where(True if legal is None else legal, support.evidence.portable(x, legal), -1)
    share = np.mean(evidence.argmax(axis=1) != problem.actions.indices(sample.actions))
    return int(share * len(batch) / evidence.shape[1])


def _masked(batch: Transitions, support: AnySupport | None, enough: float) -> Transitions:
    if support is None:
        return batch
    allowed = partial(support.portable, enough=enough)
    here, there = on_both_sides(allowed, batch)
    return batch.with_arrays(action_masks=here, next_action_masks=there)
