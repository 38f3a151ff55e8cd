"""The Dantzig selector for LSTD's equations."""

from dataclasses import dataclass

from sparse_lspi.arrays import Vector
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.base import Estimate
from sparse_lspi.evaluators.penalties.fixed_point import FixedPoint
from sparse_lspi.solvers.path.dantzig import solve_dantzig


@dataclass(frozen=True)
class DantzigLSTD(FixedPoint):
    """Minimises ‖θ‖₁ subject to ‖Aθ − b‖∞ ≤ penalty, a linear programme.

    Geist, Scherrer, Lazaric & Ghavamzadeh (2012). It is convex off-policy too. `max_active` limits
    the columns that the programme considers at once, which are more than those it keeps.

    Args:
        penalty: λ, or None to choose it from the batch.
        l2: Is added to A's diagonal.
        max_active: It gives up beyond this many features.

    >>> system = BellmanSystem.from_features([[1, 0], [0, 1]], [[0, 0], [0, 0]], [4, 0.1], 0.9)
    >>> DantzigLSTD(0.5).solve(system).weights.round(2).tolist()
    [3.0, 0.0]
    """

    def solve_at(self, system: BellmanSystem, penalty: float, start: Vector | None) -> Estimate:
        equations, weights = self.equations(system), system.penalty_weights
        return Estimate.of(
            solve_dantzig(equations, weights, penalty, start, self.max_active), penalty
        )
