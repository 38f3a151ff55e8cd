"""Greedy feature selection for LSTD."""

from dataclasses import dataclass

from sparse_lspi.arrays import Vector
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.base import Estimate
from sparse_lspi.evaluators.penalties.fixed_point import FixedPoint
from sparse_lspi.solvers.path.pivoting import pivot_dominant
from sparse_lspi.solvers.path.pursuit import pursue
from sparse_lspi.solvers.solution import times


@dataclass(frozen=True)
class OMPTD(FixedPoint):
    """Adds the feature most correlated with the Bellman error, and solves LSTD on those chosen.

    Painter-Wakefield & Parr (2012). It stops when no correlation exceeds the penalty. Nothing is
    shrunk, and no feature is ever dropped. With no penalty it would end at LSTD's solution, which
    for a table is found directly.

    Args:
        penalty: λ, or None to choose it from the batch.
        l2: Is added to A's diagonal.
        max_active: It gives up beyond this many features.

    >>> system = BellmanSystem.from_features([[1, 0], [0, 1]], [[0, 0], [0, 0]], [4, 0.1], 0.9)
    >>> OMPTD(0.5).solve(system).weights.round(2).tolist()
    [4.0, 0.0]
    """

    def solve_at(self, system: BellmanSystem, penalty: float, start: Vector | None) -> Estimate:
        equations, weights = self.equations(system), system.penalty_weights
        direct = None if penalty else pivot_dominant(equations, times(0.0, weights), None)
        return Estimate.of(direct or pursue(equations, weights, penalty, self.max_active), penalty)
