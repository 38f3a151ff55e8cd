"""Which of a policy's decisions a log has data for.

The test is laxer than the one that `fit` keeps to, since the critic's correction, and the allowance
for it, reach a little beyond the data.
"""

import numpy as np
from gymnasium.spaces import Box

from sparse_lspi.arrays import Array
from sparse_lspi.data.factored import FactoredActions
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.methods.problem import Problem
from sparse_lspi.offline.decisions import Decisions
from sparse_lspi.offline.log import Log
from sparse_lspi.offline.logger import range_support, support_of
from sparse_lspi.offline.support import AnySupport, RangeSupport

_ANY_EVIDENCE = 0.1
_OUTSIDE_RANGE = 0.01
_BEYOND_RANGE, _ROUNDING = 0.25, 0.01  # Shares of the logged range, and of the space's.


def reach_of(problem: Problem, batch: Transitions) -> AnySupport | None:
    """The log's support. That of `Box` actions is a range, even if an agent lists them."""
    if not isinstance(problem.action_space, Box):
        return support_of(problem, batch, always=True)
    taken = FactoredActions(problem.action_space).indices(batch.actions)
    x = batch.flat_observations
    return range_support(x, taken, problem.rng(0, 1), _OUTSIDE_RANGE)


def unsupported(
    problem: Problem, log: Log, decisions: Decisions, support: AnySupport | None
) -> Array:
    """For each decision, whether the log has nothing like it."""
    if support is None:
        return np.zeros(len(decisions.states), bool)
    x = log.states.reshape(len(log.states), -1)
    known = support.portable(x, log.masks, enough=_ANY_EVIDENCE)[decisions.states]
    if not isinstance(support, RangeSupport):
        return np.asarray(
            ~problem.actions.allows(problem.actions.indices(decisions.actions), known)
        )
    low, high = np.hsplit(known, 2)
    slack = _BEYOND_RANGE * (high - low) + _ROUNDING
    taken = FactoredActions(problem.action_space).indices(decisions.actions)
    return np.asarray(((taken < low - slack) | (taken > high + slack)).any(axis=1))
