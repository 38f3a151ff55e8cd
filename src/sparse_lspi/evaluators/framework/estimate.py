"""What an evaluator returns."""

from dataclasses import dataclass

from sparse_lspi.solvers.operators import Vector
from sparse_lspi.solvers.solution import Solution


@dataclass(frozen=True, eq=False)
class Estimate:
    """Weights, and how far they are from solving the evaluator's problem.

    Args:
        weights: θ, one number for each column of the system.
        converged: Whether the optimality gap is at most 1e-7.
        optimality_gap: The worst violation of the optimality conditions, in scale-free units.
        penalty: The one used, given or chosen.
        note: Why it did not converge.
    """

    weights: Vector
    converged: bool = True
    optimality_gap: float = 0.0
    penalty: float | None = None
    note: str = ""

    @classmethod
    def of(cls, solution: Solution, penalty: float | None = None) -> "Estimate":
        note = "" if solution.converged else solution.obstacle
        return cls(solution.x, solution.converged, solution.optimality_gap, penalty, note)
