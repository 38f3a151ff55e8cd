"""Penalties in proportion to each column's size."""

from dataclasses import dataclass

import numpy as np

from sparse_lspi.arrays import Vector
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.base import Estimate
from sparse_lspi.evaluators.penalties.penalty import Penalised


@dataclass(frozen=True)
class ColumnWeights:
    """Penalises each column by the noise in its score: by ‖Cⱼ‖ for ℓ1-PBR.

    A smooth feature changes little from one state to the next, so its column is short. Under one
    common penalty, noise features would enter before it. Features that overlap are spared
    further, by the system's `penalty_shares`.

    Args:
        inner: The evaluator whose penalty is weighted.

    >>> from sparse_lspi.evaluators import L1PBR
    >>> system = BellmanSystem.from_features([[1, 0], [0, 1]], [[0, 0], [0, 0]], [4, 0.1], 0.9)
    >>> ColumnWeights(L1PBR(0.5)).solve(system).weights.round(2).tolist()
    [3.29, 0.0]
    """

    inner: Penalised

    def solve(self, system: BellmanSystem, start: Vector | None = None) -> Estimate:
        return self.inner.solve(self.weigh(system), start)

    def weigh(self, system: BellmanSystem) -> BellmanSystem:
        scales, shares = self.inner.score_scales(system), system.penalty_shares
        if shares.any():
            scales = scales * shares / shares.max()
        return system.with_penalty_weights(system.penalty_weights * np.where(scales > 0, scales, 1))
