"""What an evaluator is: something that turns a Bellman system into weights."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from sparse_lspi.arrays import Vector
from sparse_lspi.bellman.system import BellmanSystem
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

    >>> import numpy as np
    >>> Estimate(np.zeros(3), converged=False, note="the system is singular").penalty is None
    True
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


@runtime_checkable
class Evaluator(Protocol):
    """Anything that turns a Bellman system into weights.

    >>> import numpy as np
    >>> class Plain:
    ...     def solve(self, system, start=None):
    ...         return Estimate(np.linalg.solve(system.a.whole(), system.b))
    >>> Plain().solve(BellmanSystem.from_features([[1.0]], [[1.0]], [1.0], 0.5)).weights.round(9)
    array([2.])
    """

    def solve(self, system: BellmanSystem, start: Vector | None = None) -> Estimate:
        """Estimate the weights. `start` holds the answer to a similar system, if there is one."""
