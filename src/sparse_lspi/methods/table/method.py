"""A table: one unpenalised weight for each state and action, with no error of approximation."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparse_lspi.arrays import Array, Vector
from sparse_lspi.bellman.projection import Projection
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.layouts.layout import Layout, is_one_hot
from sparse_lspi.iteration.policy import QFunction
from sparse_lspi.methods.base import Method
from sparse_lspi.methods.table.optimism import optimistic_values
from sparse_lspi.methods.table.planning import MOST_GAMMA, below, planned


class Table(Method):
    name = "table"
    one_hot = True
    schedule = replace(Method.schedule, checking=0.03)
    keeps_sums = False  # Each stretch of the batch costs time for every state.
    seeks_novelty = False  # It explores by optimism.
    replays_starts = False
    recent = math.inf  # Its last policy is its best.

    @classmethod
    def suits(cls, layout: Layout, batches: Sequence[Transitions]) -> bool:
        return bool(batches) and all(is_one_hot(layout, batch) for batch in batches)

    @property
    def discount(self) -> float:
        return min(self.gamma, MOST_GAMMA) if self.settings.clip else self.gamma

    def iterations(self, scheduled: int) -> int:
        return self.settings.max_iterations

    def first_guess(self, projection: Projection, q: QFunction | None) -> QFunction | None:
        return planned(projection, q, self.discount) if self.settings.clip else q

    def bounds(self, projection: Projection, previous: QFunction | None) -> tuple[float, float]:
        low, high = super().bounds(projection, previous)
        if previous is not None and previous.layout is self.layout:
            low = max(low, min(high, previous.weights[_seen(projection)].min()))
        return low, high

    def distrust_unseen(
        self, projection: Projection, weights: Vector
    ) -> tuple[Vector, Array | None]:
        seen = _seen(projection)
        return np.where(seen, weights, below(weights[seen])), None

    def guide(self, q: QFunction, projection: Projection | None) -> QFunction:
        return q if projection is None else optimistic_values(projection, q, self.gamma)


def _seen(projection: Projection) -> Array:
    return projection.moments.squares.ravel() > 0
