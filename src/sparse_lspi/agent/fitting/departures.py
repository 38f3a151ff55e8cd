"""Checking a policy's departures from its logger against what came of them in the log.

A basis that cannot hold the values makes errors that more rows do not shrink, and they can turn a
good logger into a poor policy. But the logger made some of the same departures by chance, and the
rewards that followed do not depend on the policy's values.
"""

import numpy as np

from sparse_lspi.agent.fitting.support import ComponentSupport, Support
from sparse_lspi.agent.policy import QFunction
from sparse_lspi.arrays import Array
from sparse_lspi.data.returns import later_errors
from sparse_lspi.data.transitions import Transitions

_LEAST_TRACE, _TRACE_POWER = 0.85, 3
"""λ is γ to this power, so that the returns span a fixed share of the horizon."""
_ROWS_AT_ONCE = 2**14
_PROOF_PER_SHARE, _PROOF = 6.0, (1.0, 2.5)
"""The more decisions change, the more standard errors of proof are needed, within this range."""


def departures_pay(
    policy: QFunction, usual: QFunction, batch: Transitions, taken: Array, gamma: float
) -> bool:
    """Whether the log's rows did better where they happened to depart as `policy` does.

    `usual` holds the values of the logger's usual actions, and chooses among those alone.
    """
    support, legal = policy.support, batch.action_masks
    assert isinstance(support, Support | ComponentSupport)
    x = batch.flat_observations
    indices = _greedy(policy, x, legal)[0]
    mask = support.portable(x, legal, enough=np.inf)
    departs = ~_allows(support, mask, indices)
    if not departs.any():
        return True
    values = _greedy(usual, x, legal)[1]
    ahead = _greedy(usual, batch.next_observations.reshape(x.shape), batch.next_action_masks)[1]
    ahead = np.where(batch.terminated, 0.0, ahead)
    # What follows a later departure says nothing about this one, so the returns stop there.
    interrupted = ~_allows(support, mask, taken)[batch.following]
    usual_runs = batch.with_arrays(truncated=batch.truncated | interrupted)
    trace = max(_LEAST_TRACE, gamma**_TRACE_POWER)
    later = trace * later_errors(usual_runs, values, ahead, gamma, trace)
    advantages = (batch.rewards + gamma * (ahead + later) - values)[departs]
    # Less its chance, whether a row departed is independent of the state, and so of errors in V.
    did = (taken == indices).reshape(len(x), -1).all(axis=1) - support.chances(x, legal, indices)
    terms = did[departs] * (advantages - advantages.mean())
    proof = np.clip(_PROOF_PER_SHARE * departs.mean(), *_PROOF)
    return bool(terms.sum() > proof * np.linalg.norm(terms))


def _allows(support: Support | ComponentSupport, mask: Array, indices: Array) -> Array:
    offsets = 0 if isinstance(support, Support) else np.cumsum((0, *support.levels[:-1]))
    flags = (indices.reshape(len(mask), -1) + offsets).astype(int)
    return np.asarray(np.take_along_axis(mask, flags, axis=1).all(axis=1))


def _greedy(q: QFunction, x: Array, legal: Array | None) -> tuple[Array, Array]:
    """The index of each row's greedy action, and its value."""
    indices, values = [], []
    for start in range(0, len(x), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        given = None if legal is None else legal[rows]
        scores = q.scores(x[rows], given)
        allowed = q.supported(x[rows], scores, given)
        indices.append(q.best(q.restrict(scores, allowed), allowed))
        values.append(q.at(scores, indices[-1]))
    return np.concatenate(indices), np.concatenate(values)
