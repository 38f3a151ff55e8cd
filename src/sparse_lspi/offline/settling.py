"""Stopping policy iteration once the policy has settled."""

import numpy as np

from sparse_lspi.data.transitions import Transitions
from sparse_lspi.iteration.loop import PolicyIteration
from sparse_lspi.iteration.policy import QFunction

ITERATIONS_PER_LOOK = 5
_STATES_LOOKED_AT = 2000
_SETTLED_CHOICES, _SETTLED_VALUES = 0.005, 0.01


def run_until_settled(loop: PolicyIteration, batch: Transitions, limit: int) -> str:
    """With approximate values, actions that are nearly tied go on swapping for ever."""
    sample, before = batch[:: 1 + len(batch) // _STATES_LOOKED_AT], None
    for done in range(0, limit, ITERATIONS_PER_LOOK):
        reason = loop.run(min(ITERATIONS_PER_LOOK, limit - done))
        if reason != "iteration limit":
            return reason
        assert loop.iterate is not None
        if before is not None and _is_settled(before, loop.iterate.q, sample):
            return "converged"
        before = loop.iterate.q
    return "iteration limit"


def _is_settled(before: QFunction, after: QFunction, sample: Transitions) -> bool:
    """Whether the values have hardly moved, and the earlier choices cost next to nothing."""
    x, legal = sample.flat_observations, sample.action_masks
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
