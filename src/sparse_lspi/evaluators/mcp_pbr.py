"""The projected Bellman residual with the minimax concave penalty."""

from dataclasses import dataclass, replace

import numpy as np

from sparse_lspi.arrays import Vector
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.base import Estimate
from sparse_lspi.evaluators.penalties.penalty import Penalised
from sparse_lspi.solvers.lasso.solve import solve_lasso
from sparse_lspi.solvers.solution import ACCEPTED_GAP, times

_MOST_ROUNDS = 200


@dataclass(frozen=True)
class MCPPBR(Penalised):
    """A penalty whose slope falls from λⱼ at zero to nothing at |θⱼ| = reach·λⱼ/‖Cⱼ‖².

    Zhang (2010). Weights beyond that are not shrunk at all. The problem is not convex: this finds
    the stationary point reached from ℓ1-PBR's solution by solving lassos with the current slopes.

    Args:
        penalty: λ, or None to choose it from the batch.
        reach: The penalty is flat beyond this many times the lasso's shrinkage.

    >>> system = BellmanSystem.from_features([[1, 0], [0, 1]], [[0, 0], [0, 0]], [4, 0.1], 0.9)
    >>> MCPPBR(0.5).solve(system).weights.round(2).tolist()
    [4.0, 0.0]
    """

    reach: float = 3.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.reach > 1:
            raise ValueError(f"reach must be more than 1, not {self.reach}")

    def solve_at(self, system: BellmanSystem, penalty: float, start: Vector | None) -> Estimate:
        loss, l1 = system.projected, times(penalty, system.penalty_weights)
        units = loss.column_norms * np.linalg.norm(loss.target)
        relief = np.zeros(system.size)
        for _ in range(_MOST_ROUNDS):
            solution = solve_lasso(loss, l1 - relief, start=start)
            start, before = solution.x, relief
            relief = np.minimum(l1, np.abs(start) * loss.column_norms**2 / self.reach)
            change = np.max(np.abs(relief - before) / np.where(units > 0, units, 1.0))
            gap = solution.optimality_gap + float(change)
            if gap <= ACCEPTED_GAP or not solution.converged:
                return Estimate.of(replace(solution, optimality_gap=gap), penalty)
        unsettled = f"the penalties had not settled after {_MOST_ROUNDS} lassos"
        return Estimate.of(replace(solution, optimality_gap=gap, obstacle=unsettled), penalty)
