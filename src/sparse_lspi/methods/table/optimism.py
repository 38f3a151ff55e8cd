"""Optimistic exploration with a table: acting as if the actions with little data were good."""

from dataclasses import replace

import numpy as np

from sparse_lspi.bellman.projection import Projection
from sparse_lspi.iteration.policy import QFunction
from sparse_lspi.methods.table.planning import TableModel

_MOST_GAMMA = 0.999  # With no discount, a far untried action would look as good as a near one.
_SEARCHING_GAMMA = 0.98


def optimistic_values(projection: Projection, q: QFunction, gamma: float) -> QFunction:
    """Values whose greedy policy goes to untried actions, and then favours those tried least.

    An untried action is worth max Q + mean |r|. The greatest possible return, as in R-max, would
    spend the budget on states that are hard to reach. An action tried n times gains σ/√n, where σ
    is the standard deviation of the temporal-difference errors. Until there is a reward, such an
    action earns 1/n instead.
    """
    model = TableModel.of(projection.segments, projection.size)
    step = max(np.abs(segment.batch.rewards).mean() for segment in projection.segments) or 1.0
    known = q.weights[model.seen]
    if not model.rewards.any():
        # With no noise to go by, one unlucky try would close a route for good.
        model, gamma = replace(model, rewards=1 / model.counts), min(gamma, _SEARCHING_GAMMA)
        known = model.plan(known, gamma)
    if gamma > _MOST_GAMMA:  # Hope must be measured at the discount that it is planned with.
        gamma = _MOST_GAMMA
        known = model.plan(known, gamma)
    top = known.max() + step
    known = model.plan(known, gamma, top)
    bonus = model.noise(known, gamma, top) / np.sqrt(model.counts)
    weights = np.full(projection.size, top + step + bonus.max())
    weights[model.seen] = known + bonus
    return replace(q, weights=weights)
