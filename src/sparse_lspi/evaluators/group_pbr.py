"""The projected Bellman residual with the group lasso's penalty."""

from dataclasses import dataclass

from sparse_lspi.arrays import Vector
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.base import Estimate
from sparse_lspi.evaluators.penalties.penalty import Penalised
from sparse_lspi.solvers.lasso.group import solve_group_lasso
from sparse_lspi.solvers.solution import times


@dataclass(frozen=True)
class GroupPBR(Penalised):
    """Keeps or drops each feature for all actions at once.

    The penalty is penalty·Σ √|g|·‖(wⱼθⱼ) for j in g‖ over `system.groups` (Yuan & Lin, 2006).

    Args:
        penalty: λ, or None to choose it from the batch.

    >>> system = BellmanSystem.from_features([[1, 0], [0, 1]], [[0, 0], [0, 0]], [4, 0.1], 0.9)
    >>> GroupPBR(0.5).solve(system).weights.round(2).tolist()
    [3.0, 0.0]
    """

    def solve_at(self, system: BellmanSystem, penalty: float, start: Vector | None) -> Estimate:
        l1 = times(penalty, system.penalty_weights)
        return Estimate.of(solve_group_lasso(system.projected, l1, system.groups, start), penalty)
