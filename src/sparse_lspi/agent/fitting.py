"""Policy iteration on a fixed log, kept within what the log supports."""

from dataclasses import replace

import numpy as np

from sparse_lspi.agent.fingerprint import Fingerprint
from sparse_lspi.agent.iteration import Iterate, PolicyIteration
from sparse_lspi.agent.logger import listed_support
from sparse_lspi.agent.policy import QFunction
from sparse_lspi.agent.problem import Problem
from sparse_lspi.agent.progress import Progress
from sparse_lspi.agent.support import Support
from sparse_lspi.agent.targets import value_bounds
from sparse_lspi.data.spaces import Array
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.solvers.threads import one_thread

_LEAD = 0.5
"""The lead that an unusual action needs, in standard errors."""
_ITERATIONS_PER_LOOK, _STATES_LOOKED_AT = 5, 2000
_SETTLED_CHOICES, _SETTLED_VALUES = 0.005, 0.01
_ROWS_AT_ONCE = 2**15


def fit_batch(problem: Problem, batch: Transitions, progress: Progress) -> None:
    """Learn afresh into an empty `progress`, which gets the latest iterate even on Ctrl-C."""
    batch = problem.read(batch)
    progress.batches, progress.stop_reason = [batch], "interrupted"
    safe = problem.iteration.clip
    support = support_of(problem, batch) if safe else None
    masked = batch if support is None else _masked(batch, support)
    loop = PolicyIteration(problem, problem.place_features([batch]), [masked], progress.history)

    def keep() -> None:
        if loop.iterate is not None:
            progress.latest = loop.iterate
            progress.chosen = _for_acting(problem, batch, loop, support)

    try:
        limit = problem.iteration.max_iterations
        exact = loop.projection.one_hot or not safe
        progress.stop_reason = loop.run(limit) if exact else _run_until_settled(loop, masked, limit)
    except KeyboardInterrupt:
        keep()
        raise
    keep()


def support_of(problem: Problem, batch: Transitions) -> Support | None:
    """Where the log has data for each action; None if it has some for all of them everywhere."""
    if problem.coordinates.action_rows:  # There one action's data speak for the others.
        return None
    taken = problem.actions.indices(batch.actions)
    legal = np.ones((len(batch), problem.actions.size), bool)
    if batch.action_masks is not None:
        legal &= batch.action_masks
        legal[np.arange(len(batch)), taken] = True
    x = batch.observations.reshape(len(batch), -1)
    with one_thread():
        return listed_support(problem.coordinates, x, taken, legal, problem.rng(0, 1))


def _masked(batch: Transitions, support: Support) -> Transitions:
    def allowed(observations: Array, legal: Array | None) -> Array:
        x = observations.reshape(len(batch), -1)
        parts = (slice(at, at + _ROWS_AT_ONCE) for at in range(0, len(x), _ROWS_AT_ONCE))
        return np.vstack(
            [support.portable(x[p], None if legal is None else legal[p]) for p in parts]
        )

    return replace(
        batch,
        action_masks=allowed(batch.observations, batch.action_masks),
        next_action_masks=allowed(batch.next_observations, batch.next_action_masks),
    )


def _run_until_settled(loop: PolicyIteration, batch: Transitions, limit: int) -> str:
    """With approximate values, actions that are nearly tied go on swapping for ever."""
    sample, before = batch[:: 1 + len(batch) // _STATES_LOOKED_AT], None
    for done in range(0, limit, _ITERATIONS_PER_LOOK):
        reason = loop.run(min(_ITERATIONS_PER_LOOK, limit - done))
        if reason != "iteration limit":
            return reason
        assert loop.iterate is not None
        if before is not None and _is_settled(before, loop.iterate.q, sample):
            return "converged"
        before = loop.iterate.q
    return "iteration limit"


def _is_settled(before: QFunction, after: QFunction, sample: Transitions) -> bool:
    """Whether the values have hardly moved, and the earlier choices cost next to nothing."""
    x, legal = sample.observations.reshape(len(sample), -1), sample.action_masks
    old, new = (q.restrict(q.scores(x, legal), legal) for q in (before, after))
    if not (live := np.isfinite(new).any(axis=1)).any():
        return False
    old, new = old[live], new[live]
    best = new.max(axis=1)
    regret = best - new[np.arange(len(new)), old.argmax(axis=1)]
    stakes = best - np.where(np.isfinite(new), new, np.inf).min(axis=1)
    return bool(
        regret.mean() <= _SETTLED_CHOICES * stakes.mean()
        and np.abs(best - old.max(axis=1)).mean() <= _SETTLED_VALUES * np.abs(best).mean()
    )


def _for_acting(
    problem: Problem, batch: Transitions, loop: PolicyIteration, support: Support | None
) -> Iterate:
    assert loop.iterate is not None
    q = replace(loop.iterate.q, trained_on=Fingerprint.of(batch))
    if problem.iteration.clip:
        q = replace(q, bounds=value_bounds([batch], problem.gamma))
    if support is not None:
        noise = float(np.sqrt(np.mean(loop.system().td_errors(loop.iterate.values) ** 2)))
        q = replace(q, support=replace(support, margin=_LEAD * noise / (1 - q.gap)))
    return replace(loop.iterate, q=q)
