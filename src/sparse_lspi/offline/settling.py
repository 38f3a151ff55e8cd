"""Stopping policy iteration once the policy has settled."""

import numpy as np

from sparse_lspi.data.transitions import Transitions
from sparse_lspi.iteration.loop import PolicyIteration
from sparse_lspi.iteration.policy import QFunction

ITERATIONS_PER_LOOK = 5
_STATES_LOOKED_AT = 2000
_SETTLED_CHOICES, _SETTLED_VALUES = 0.005, 0.01
_QUIET_LOOKS = 3  # Values may cycle for ever about a policy that has settled.


def run_until_settled(loop: PolicyIteration, batch: Transitions, limit: int, finite: bool) -> str:
    """With approximate values, actions that are nearly tied go on swapping for ever.

    Unless the returns are known to be `finite`, the values must settle too.
    """
    sample, before, quiet = batch[:: 1 + len(batch) // _STATES_LOOKED_AT], None, 0
    for done in range(0, limit, ITERATIONS_PER_LOOK):
        reason = loop.run(min(ITERATIONS_PER_LOOK, limit - done))
        if reason != "iteration limit":
            return reason
        assert loop.iterate is not None
        choices, values = (
            (False, False) if before is None else _settled(before, loop.iterate.q, sample)
        )
        quiet = (quiet + 1) * (choices and finite)
        if (choices and values) or quiet == _QUIET_LOOKS:
            return "converged"
        before = loop.iterate.q
    return "iteration limit"


def _settled(before: QFunction, after: QFunction, sample: Transitions) -> tuple[bool, bool]:
    """Whether the earlier choices cost next to nothing, and whether the values hardly moved."""
    x, legal = sample.flat_observations, sample.action_masks
    old, new = (q.restrict(q.scores(x, legal), legal) for q in (before, after))
    if not (live := np.isfinite(new).any(axis=1)).any():
        return False, False
    old, new, legal = old[live], new[live], None if legal is None else legal[live]
    best, earlier = after.at(new, after.best(new, legal)), before.best(old, legal)
    regret, turned = best - after.at(new, earlier), np.where(np.isfinite(new), -new, -np.inf)
    stakes = best - after.at(new, after.best(turned, legal))
    moved = np.abs(best - before.at(old, earlier)).mean()
    return regret.mean() <= _SETTLED_CHOICES * stakes.mean(), moved <= _SETTLED_VALUES * np.abs(
        best
    ).mean()
