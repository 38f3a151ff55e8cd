"""Policy iteration on a fixed log, kept within what the log supports."""

from dataclasses import replace

import numpy as np
from gymnasium.spaces import Box

from sparse_lspi.agent.fingerprint import Fingerprint
from sparse_lspi.agent.iteration import PolicyIteration
from sparse_lspi.agent.logger import listed_support, range_support
from sparse_lspi.agent.policy import QFunction
from sparse_lspi.agent.problem import Problem
from sparse_lspi.agent.progress import Progress
from sparse_lspi.agent.support import ENOUGH, RangeSupport, Support
from sparse_lspi.data.actions import Actions
from sparse_lspi.data.returns import value_bounds
from sparse_lspi.data.spaces import Array
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.automatic import Automatic, may_be_learned
from sparse_lspi.features.bumps import Bumps, BumpsAndLines
from sparse_lspi.features.layout import Layout
from sparse_lspi.features.tabular import JointCode
from sparse_lspi.solvers.threads import one_thread

_LEAD = 0.25
"""The lead that an unusual action needs, in standard errors."""
_ITERATIONS_PER_LOOK, _STATES_LOOKED_AT = 5, 2000
_SETTLED_CHOICES, _SETTLED_VALUES = 0.005, 0.01
_FIRST_ITERATIONS = 3
_SAMPLE_ROWS = 30_000
_LEAST_BUMPS, _ROWS_PER_BUMP = 25, 25


def fit_batch(problem: Problem, batch: Transitions, progress: Progress) -> None:
    """Learn afresh into an empty `progress`, which gets the latest iterate even on Ctrl-C."""
    batch = problem.read(batch)
    progress.batches, progress.stop_reason = [batch], "interrupted"
    support = support_of(problem, batch) if problem.iteration.clip else None
    layout = _place_features(problem, batch, support)
    exact = isinstance(layout.features, JointCode) or not problem.iteration.clip
    limit, loop = problem.iteration.max_iterations, None
    stages = [(batch, ENOUGH, limit)] if exact else _stages(problem, batch, support)
    try:
        for rows, enough, most in stages:
            masked = rows if support is None else _masked(rows, support, enough)
            previous = None if loop is None else loop.iterate
            loop = PolicyIteration(problem, layout, [masked], progress.history, previous)
            most = min(most, limit - len(progress.history))
            reason = loop.run(most) if exact else _run_until_settled(loop, masked, most)
            # A last few iterations only refine what has settled on the sample.
            if most > _ITERATIONS_PER_LOOK or len(stages) == 1:
                settled = reason
    except KeyboardInterrupt:
        _keep(progress, problem, loop, support)
        raise
    _keep(progress, problem, loop, support)
    progress.stop_reason = settled


def support_of(problem: Problem, batch: Transitions) -> Support | RangeSupport | None:
    """Where the log has data for each action; None if it has some for all of them everywhere."""
    if problem.coordinates.action_rows:  # There one action's data speak for the others.
        return None
    taken, x = problem.actions.choices(batch.actions), batch.observations.reshape(len(batch), -1)
    if not isinstance(problem.actions, Actions):
        if problem.actions.mask_size:
            return None
        with one_thread():  # In positions between the bounds, as choices are.
            return range_support(Box(0, 1, taken.shape[1:]), x, taken, problem.rng(0, 1))
    legal = np.ones((len(batch), problem.actions.size), bool)
    if batch.action_masks is not None:
        legal &= batch.action_masks
        legal[np.arange(len(batch)), taken] = True
    with one_thread():
        return listed_support(problem.coordinates, x, taken, legal, problem.rng(0, 1))


def _place_features(
    problem: Problem, batch: Transitions, support: Support | RangeSupport | None
) -> Layout:
    """Only the rows in which the logger did something unusual tell actions apart.

    Where these are few, the default Gaussians are fewer too, and so wider.
    """
    # A learned basis has targets of its own, which must keep to the support too.
    learns = support is not None and may_be_learned(problem.coordinates, problem.actions)
    layout = problem.place_features(
        [_masked(batch, support, ENOUGH) if support and learns else batch]
    )
    features = layout.features
    if (
        isinstance(support, Support)
        and isinstance(problem.features, Automatic)
        and isinstance(features, BumpsAndLines)
    ):
        sample = batch[:: 1 + len(batch) // _SAMPLE_ROWS]
        x = sample.observations.reshape(len(sample), -1)
        favourite = support.evidence.portable(x, None)
        if sample.action_masks is not None:
            favourite = np.where(sample.action_masks, favourite, -1)
        unusual = np.mean(favourite.argmax(axis=1) != problem.actions.choices(sample.actions))
        count = max(_LEAST_BUMPS, int(unusual * len(batch) / layout.blocks / _ROWS_PER_BUMP))
        if count < len(features.centres):
            return replace(problem, features=Bumps(count)).place_features([batch])
    return layout


def _stages(
    problem: Problem, batch: Transitions, support: Support | RangeSupport | None
) -> list[tuple[Transitions, float, int]]:
    """The rows of each stage, the evidence that an unusual action needs, and its iterations."""
    limit, stages = problem.iteration.max_iterations, []
    if limit <= 3 * _ITERATIONS_PER_LOOK or not problem.gamma or batch.terminated.all():
        return [(batch, ENOUGH, limit)]
    sample = batch
    if len(batch) > 2 * _SAMPLE_ROWS:
        sample = batch[np.sort(problem.rng(0, 2).choice(len(batch), _SAMPLE_ROWS, replace=False))]
    if support is not None:
        # Begin with the logger's own values. Those of an arbitrary policy rest on extrapolation,
        # which can lead to a false fixed point that no later iteration leaves.
        stages.append((sample, np.inf, _FIRST_ITERATIONS))
    if sample is batch:
        return [*stages, (batch, ENOUGH, limit)]
    settling = sample, ENOUGH, limit - _FIRST_ITERATIONS - _ITERATIONS_PER_LOOK
    return [*stages, settling, (batch, ENOUGH, _ITERATIONS_PER_LOOK)]


def _masked(batch: Transitions, support: Support | RangeSupport, enough: float) -> Transitions:
    def allowed(observations: Array, legal: Array | None) -> Array:
        x, parts = observations.reshape(len(batch), -1), []
        for start in range(0, len(x), _SAMPLE_ROWS):
            rows = slice(start, start + _SAMPLE_ROWS)
            given = None if legal is None else legal[rows]
            if isinstance(support, RangeSupport):
                parts.append(support.positions(x[rows]))
            else:
                parts.append(support.portable(x[rows], given, enough=enough))
        return np.vstack(parts)

    return batch.with_arrays(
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
    old, new, legal = old[live], new[live], None if legal is None else legal[live]
    best, earlier = after.at(new, after.best(new, legal)), before.best(old, legal)
    regret, turned = best - after.at(new, earlier), np.where(np.isfinite(new), -new, -np.inf)
    stakes = best - after.at(new, after.best(turned, legal))
    return bool(
        regret.mean() <= _SETTLED_CHOICES * stakes.mean()
        and np.abs(best - before.at(old, earlier)).mean() <= _SETTLED_VALUES * np.abs(best).mean()
    )


def _keep(
    progress: Progress,
    problem: Problem,
    loop: PolicyIteration | None,
    support: Support | RangeSupport | None,
) -> None:
    if loop is None or loop.iterate is None:
        return
    q = replace(loop.iterate.q, trained_on=Fingerprint.of(progress.batches[0]))
    if problem.iteration.clip:
        q = replace(q, bounds=value_bounds(progress.batches, problem.gamma))
    if isinstance(support, RangeSupport):
        q = replace(q, support=support)
    elif support is not None:
        noise = float(np.sqrt(np.mean(loop.system().td_errors(loop.iterate.values) ** 2)))
        q = replace(q, support=replace(support, margin=_LEAD * noise / (1 - q.gap)))
    progress.choices = loop.choices
    progress.latest, progress.chosen = loop.iterate, replace(loop.iterate, q=q)
