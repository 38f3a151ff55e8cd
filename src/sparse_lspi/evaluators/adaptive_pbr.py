"""The projected Bellman residual with the adaptive lasso's penalty."""

from dataclasses import dataclass

import numpy as np

from sparse_lspi.arrays import Vector
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.base import Estimate
from sparse_lspi.evaluators.penalties.penalty import Penalised
from sparse_lspi.solvers.lasso.solve import solve_lasso
from sparse_lspi.solvers.solution import times


@dataclass(frozen=True)
class AdaptivePBR(Penalised):
    """ℓ1-PBR solved twice, the second time with penalties divided by the first weights.

    Zou (2006), with ℓ1-PBR as the pilot θ̃. Column j's penalty λⱼ becomes λⱼ·τⱼ/|θ̃ⱼ|, where
    τⱼ = λⱼ/‖Cⱼ‖² is how much the lasso shrinks an orthogonal column, so units do not matter. Large
    weights are then hardly shrunk, and small ones are dropped.

    Args:
        penalty: λ, or None to choose it from the batch.

    >>> system = BellmanSystem.from_features([[1, 0], [0, 1]], [[0, 0], [0, 0]], [4, 0.1], 0.9)
    >>> AdaptivePBR(0.5).solve(system).weights.round(2).tolist()
    [3.67, 0.0]
    """

    def solve_at(self, system: BellmanSystem, penalty: float, start: Vector | None) -> Estimate:
        loss, l1 = system.projected, times(penalty, system.penalty_weights)
        pilot = solve_lasso(loss, l1, start=start)
        if not pilot.converged:
            return Estimate.of(pilot, penalty)
        sizes = np.abs(pilot.x) * loss.column_norms**2
        adapted = np.divide(l1**2, sizes, out=np.where(l1 > 0, np.inf, 0.0), where=sizes > 0)
        return Estimate.of(solve_lasso(loss, adapted, start=pilot.x), penalty)
