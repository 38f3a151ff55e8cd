"""What an evaluator returns."""

from dataclasses import dataclass

from sparse_lspi.solvers.operators import Vector


@dataclass(frozen=True, eq=False)
class Estimate:
    """Weights, and how far they are from solving the evaluator's problem.

    `penalty` is the one used, given or chosen. `note` says why an estimate did not converge.
    """

    weights: Vector
    converged: bool = True
    optimality_gap: float = 0.0
    penalty: float | None = None
    note: str = ""
