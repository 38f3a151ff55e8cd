"""Checking a policy's departures from its logger against what came of them in the log.

A basis that cannot hold the values makes errors that more rows do not shrink, and they can turn a
good logger into a poor policy. But the logger made some of the same departures by chance, and the
rewards that followed do not depend on the policy's values.
"""

from functools import partial

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.pieces import in_pieces, on_both_sides
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.evidence import Lead
from sparse_lspi.iteration.policy import QFunction
from sparse_lspi.iteration.returns import lambda_targets
from sparse_lspi.offline.choices import LEAST_TRACE, PROOF, PROOF_PER_SHARE, TRACE_POWER
from sparse_lspi.offline.support import ComponentSupport, Support


def departures_pay(
    policy: QFunction, usual: QFunction, batch: Transitions, taken: Array, gamma: float
) -> bool:
    """Whether the log's rows did better where they happened to depart as `policy` does.

    `usual` holds the values of the logger's usual actions, and chooses among those alone.
    """
    support, legal = policy.support, batch.action_masks
    assert isinstance(support, Support | ComponentSupport)
    x = batch.flat_observations
    indices = in_pieces(policy.choose, x, legal)
    mask = in_pieces(partial(support.portable, enough=np.inf), x, legal)
    departs = ~_allows(support, mask, indices)
    if not departs.any():
        return True
    values, ahead = on_both_sides(partial(_values, usual), batch)
    ahead = np.where(batch.terminated, 0.0, ahead)
    # What follows a later departure says nothing about this one, so the returns stop there.
    interrupted = ~_allows(support, mask, taken)[batch.following]
    usual_runs = batch.with_arrays(truncated=batch.truncated | interrupted)
    trace = max(LEAST_TRACE, gamma**TRACE_POWER)
    returns = lambda_targets(batch.rewards, usual_runs.following, values, ahead, gamma, trace)
    advantages = (returns - values)[departs]
    # Less its chance, whether a row departed is independent of the state, and so of errors in V.
    did = (taken == indices).reshape(len(x), -1).all(axis=1)[departs]
    rows = x[departs], None if legal is None else legal[departs], indices[departs]
    terms = (did - in_pieces(support.chances, *rows)) * (advantages - advantages.mean())
    proof = np.clip(PROOF_PER_SHARE * departs.mean(), *PROOF)
    return Lead.paired(terms).is_clear(proof)


def _allows(support: Support | ComponentSupport, mask: Array, indices: Array) -> Array:
    offsets = 0 if isinstance(support, Support) else np.cumsum((0, *support.levels[:-1]))
    flags = (indices.reshape(len(mask), -1) + offsets).astype(int)
    return np.asarray(np.take_along_axis(mask, flags, axis=1).all(axis=1))


def _values(q: QFunction, x: Array, legal: Array | None) -> Array:
    """The value of each row's greedy action."""
    scores = q.scores(x, legal)
    allowed = q.supported(x, scores, legal)
    return q.at(scores, q.best(q.restrict(scores, allowed), allowed))
