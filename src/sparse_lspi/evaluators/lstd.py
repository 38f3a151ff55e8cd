"""Least-squares temporal difference."""

from dataclasses import dataclass

from sparse_lspi.arrays import Vector
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.base import Estimate
from sparse_lspi.limits import require_non_negative
from sparse_lspi.solvers.linear.solve import solve_linear


@dataclass(frozen=True)
class LSTD:
    """The weights that solve (A + ridge·I)θ = b; the smallest such if there are many.

    Bradtke & Barto (1996). Every weight is kept, so prefer `L1PBR` when most features may be
    irrelevant.

    Args:
        ridge: Is added to A's diagonal, but for unpenalised columns.

    >>> system = BellmanSystem.from_features([[1, 0], [0, 1]], [[0, 0], [0, 0]], [4, 0.1], 0.9)
    >>> LSTD().solve(system).weights.round(2).tolist()
    [4.0, 0.1]
    """

    ridge: float = 0.0

    def __post_init__(self) -> None:
        require_non_negative(ridge=self.ridge)

    def solve(self, system: BellmanSystem, start: Vector | None = None) -> Estimate:
        return Estimate.of(solve_linear(system.a, system.b, self.ridge * system.penalised))
