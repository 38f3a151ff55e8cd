"""The fixed point of the ℓ1-penalised projection: LARS-TD, and LC-TD for warm starts."""

from dataclasses import dataclass

from sparse_lspi.arrays import Vector
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.base import Estimate
from sparse_lspi.evaluators.penalties.fixed_point import FixedPoint
from sparse_lspi.evaluators.penalties.with_path import path_of
from sparse_lspi.solvers.path.follow import Path, solve_along_path, solve_from
from sparse_lspi.solvers.path.pivoting import pivot_dominant
from sparse_lspi.solvers.path.square_system import SquareSystem
from sparse_lspi.solvers.solution import Solution, times


@dataclass(frozen=True)
class LARSTD(FixedPoint):
    """The θ whose residual b − Aθ is penalty·sign θⱼ on its support, and no larger elsewhere.

    Kolter & Ng (2009). It follows the path from θ = 0, which is sure to go on only if A is a
    P-matrix, as it is on-policy. Where the path breaks, the estimate is its last point, which is
    the solution for a larger penalty, and is marked as not converged. A table's A is diagonally
    dominant, and its one solution is found directly, however large.

    Args:
        penalty: λ, or None to choose it from the batch.
        l2: Is added to A's diagonal.
        max_active: It gives up beyond this many features.

    >>> system = BellmanSystem.from_features([[1, 0], [0, 1]], [[0, 0], [0, 0]], [4, 0.1], 0.9)
    >>> LARSTD(0.5).solve(system).weights.round(2).tolist()
    [3.0, 0.0]
    """

    def solve_at(self, system: BellmanSystem, penalty: float, start: Vector | None) -> Estimate:
        equations, weights = self.equations(system), system.penalty_weights
        direct = pivot_dominant(equations, times(penalty, weights), start)
        return Estimate.of(direct or self._follow(equations, weights, penalty, start), penalty)

    def path(
        self, system: BellmanSystem, penalty: float | None = None, max_active: int | None = None
    ) -> Path:
        """The weights at every penalty down to `penalty`, or until `max_active` are nonzero."""
        until = self.penalty if penalty is None else penalty
        return path_of(self.equations(system), system, until, max_active)

    def _follow(
        self, equations: SquareSystem, weights: Vector, penalty: float, start: Vector | None
    ) -> Solution:
        return solve_along_path(equations, weights, penalty, self.max_active)


@dataclass(frozen=True)
class LCTD(LARSTD):
    """LARS-TD's problem as a linear complementarity problem, pivoted from the last solution.

    Johns, Painter-Wakefield & Parr (2010). If that fails it follows the path as LARS-TD does.
    Where A is not a P-matrix the two may find different solutions.

    Args:
        penalty: λ, or None to choose it from the batch.
        l2: Is added to A's diagonal.
        max_active: It gives up beyond this many features.

    >>> system = BellmanSystem.from_features([[1, 0], [0, 1]], [[0, 0], [0, 0]], [4, 0.1], 0.9)
    >>> LCTD(0.5).solve(system).weights.round(2).tolist()
    [3.0, 0.0]
    """

    def _follow(
        self, equations: SquareSystem, weights: Vector, penalty: float, start: Vector | None
    ) -> Solution:
        if start is not None:
            warm = solve_from(equations, times(penalty, weights), start, self.max_active)
            if warm.converged:
                return warm
        return super()._follow(equations, weights, penalty, start)
