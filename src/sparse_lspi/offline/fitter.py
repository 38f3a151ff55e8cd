"""Policy iteration on a fixed log, kept within what the log supports."""

from dataclasses import replace
from functools import partial

import numpy as np

from sparse_lspi.data.pieces import on_both_sides
from sparse_lspi.data.returns import value_bounds
from sparse_lspi.data.successors import Successors
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.automatic import Automatic
from sparse_lspi.features.layouts.layout import Layout
from sparse_lspi.iteration.loop import Iterate, PolicyIteration, Solve
from sparse_lspi.methods.default_basis import is_large
from sparse_lspi.methods.problem import Problem
from sparse_lspi.offline.choices import ENOUGH, LEAD
from sparse_lspi.offline.for_logs import ForLogs
from sparse_lspi.offline.settling import ITERATIONS_PER_LOOK, run_until_settled
from sparse_lspi.offline.support import NEVER, AnySupport, RangeSupport, Support

_FIRST_ITERATIONS, _LAST_ITERATIONS = 10, 3
_SAMPLE_ROWS, _SAMPLED_RUN = 25_000, 16


class Fit:
    """Fits the `batch`. If that is part of a `whole` log, the basis is chosen as for the whole.

    With long episodes and a support, `usual` is the best policy of the logger's usual actions.
    """

    def __init__(
        self,
        problem: Problem,
        batch: Transitions,
        support: AnySupport | None,
        whole: Transitions | None = None,
    ) -> None:
        self._problem, self._batch, self._support = problem, lean(batch), support
        self._layout = self._place_features(batch if whole is None else whole)
        self.history: list[Solve] = []
        self.loop: PolicyIteration | None = None
        self.usual: Iterate | None = None

    def run(self, departing: bool = True) -> str:
        """Iterate, and say why it stopped. If not `departing`, stop at the `usual` policy."""
        problem, batch, limit = self._problem, self._batch, self._problem.iteration.max_iterations
        if problem.rules_for(self._layout, [batch]).one_hot or not problem.iteration.clip:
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
            assert self.loop and self.loop.iterate
            self.usual = self._to_act(self.loop.iterate, self._support.with_margin(NEVER))
            if not departing:
                return "converged"
        left = limit - len(self.history)
        if sample is batch:
            return self._settle(batch, left)
        reason = self._settle(sample, left - _LAST_ITERATIONS)
        self._settle(batch, _LAST_ITERATIONS)  # These only refine what has settled.
        return reason

    def result(self) -> Iterate | None:
        """The latest iterate, with what it needs to act."""
        loop, support = self.loop, self._support
        if loop is None or loop.iterate is None:
            return None
        if support and not isinstance(support, RangeSupport):
            noise = float(np.sqrt(np.mean(loop.system().td_errors(loop.iterate.values) ** 2)))
            support = support.with_margin(LEAD * noise / (1 - loop.iterate.q.gap))
        return self._to_act(loop.iterate, support)

    def _to_act(self, iterate: Iterate, support: AnySupport | None) -> Iterate:
        q = replace(iterate.q, support=support)
        if self._problem.iteration.clip:
            q = replace(q, bounds=value_bounds([self._batch], self._problem.gamma))
        return replace(iterate, q=q)

    def _settle(self, rows: Transitions, limit: int, enough: float = ENOUGH) -> str:
        loop = self._begin(rows, enough)
        finite = self._problem.gamma < 1 or bool(rows.terminated.any())
        return run_until_settled(loop, loop.projection.segments[0].batch, limit, finite)

    def _begin(self, rows: Transitions, enough: float = ENOUGH) -> PolicyIteration:
        loop, masked = self.loop, _masked(rows, self._support, enough)
        if loop is not None and loop.projection.count == len(rows):  # The same rows as before.
            loop.projection.remask(masked)
            return loop
        previous, history = None if loop is None else loop.iterate, self.history
        self.loop = PolicyIteration(self._problem, self._layout, [masked], history, previous)
        return self.loop

    def _place_features(self, whole: Transitions) -> Layout:
        problem, batch, support = self._problem, self._batch, self._support
        if isinstance(problem.features, Automatic) and problem.iteration.clip:
            unusual = (
                _unusual_rows(problem, whole, support) if isinstance(support, Support) else None
            )
            problem = replace(problem, features=ForLogs(unusual))
        # A learned basis has targets of its own, which must keep to the support too.
        learns = is_large(problem.coordinates, problem.actions)
        rows = _masked(batch, support, ENOUGH) if learns else batch
        return problem.place_features([rows], len(whole) - len(batch))


def lean(batch: Transitions) -> Transitions:
    """If every row terminates, the batch with no memory spent on its next states."""
    if not batch.terminated.all():
        return batch
    x = batch.observations
    return batch.with_arrays(next_observations=Successors(x, x[:0], np.arange(len(x))))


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
