"""Penalties in proportion to each column's size."""

from dataclasses import dataclass

import numpy as np

from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.framework.base import Estimate, Penalised
from sparse_lspi.solvers.operators import Vector


@dataclass(frozen=True)
class ColumnWeights:
    """Penalises each column by the noise in its score: by ‖Cⱼ‖ for ℓ1-PBR.

    A smooth feature changes little from one state to the next, so its column is short. Under one
    common penalty, noise features would enter before it. Features that overlap are spared
    further, by the system's `penalty_shares`.
    """

    inner: Penalised

    def solve(self, system: BellmanSystem, start: Vector | None = None) -> Estimate:
        return self.inner.solve(self.weigh(system), start)

    def weigh(self, system: BellmanSystem) -> BellmanSystem:
        scales, shares = self.inner.score_scales(system), system.penalty_shares
        if shares.any():
            scales = scales * shares / shares.max()
        return system.with_penalty_weights(system.penalty_weights * np.where(scales > 0, scales, 1))
