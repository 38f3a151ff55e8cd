"""Least-squares temporal difference."""

from dataclasses import dataclass

from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.framework.base import Estimate, require_non_negative
from sparse_lspi.evaluators.framework.reporting import report
from sparse_lspi.solvers.linear.solve import solve_linear
from sparse_lspi.solvers.operators import Vector


@dataclass(frozen=True)
class LSTD:
    """The weights that solve (A + ridge·I)θ = b; the smallest such if there are many.

    Bradtke & Barto (1996). The ridge spares unpenalised columns. Every weight is kept, so prefer
    `L1PBR` when most features may be irrelevant.
    """

    ridge: float = 0.0

    def __post_init__(self) -> None:
        require_non_negative(ridge=self.ridge)

    def solve(self, system: BellmanSystem, start: Vector | None = None) -> Estimate:
        return report(solve_linear(system.a, system.b, self.ridge * system.penalised))
