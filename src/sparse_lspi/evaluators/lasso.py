"""What the evaluators that are a lasso on some least-squares loss share."""

from abc import abstractmethod
from dataclasses import dataclass

from sparse_lspi.arrays import Vector
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.base import Estimate
from sparse_lspi.evaluators.penalties.penalty import Penalised
from sparse_lspi.evaluators.penalties.with_path import path_of
from sparse_lspi.limits import require_non_negative
from sparse_lspi.solvers.lasso.solve import solve_lasso
from sparse_lspi.solvers.operators import LeastSquares
from sparse_lspi.solvers.path.follow import Path
from sparse_lspi.solvers.path.square_system import SquareSystem
from sparse_lspi.solvers.solution import times


@dataclass(frozen=True)
class Lasso(Penalised):
    """Minimises a least-squares loss plus the ℓ1 penalty.

    Args:
        penalty: λ, or None to choose it from the batch.
        l2: Adds ½·l2·θⱼ² for each penalised column, which makes an elastic net.
    """

    l2: float = 0.0

    def __post_init__(self) -> None:
        require_non_negative(penalty=self.penalty, l2=self.l2)

    @abstractmethod
    def loss(self, system: BellmanSystem) -> LeastSquares: ...

    def solve_at(self, system: BellmanSystem, penalty: float, start: Vector | None) -> Estimate:
        l1, l2 = times(penalty, system.penalty_weights), self.l2 * system.penalised
        return Estimate.of(solve_lasso(self.loss(system), l1, l2, start), penalty)

    def score_scales(self, system: BellmanSystem) -> Vector:
        return self.loss(system).column_norms

    def path(
        self, system: BellmanSystem, penalty: float | None = None, max_active: int | None = None
    ) -> Path:
        """The weights at every penalty down to `penalty`, or until `max_active` are nonzero."""
        equations = SquareSystem.normal(self.loss(system), self.l2 * system.penalised)
        until = self.penalty if penalty is None else penalty
        return path_of(equations, system, until, max_active)
