"""What the evaluators that bound the residual of Aθ = b share."""

from dataclasses import dataclass

from sparse_lspi.arrays import Vector
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.penalties.penalty import Penalised
from sparse_lspi.limits import make_counts, require_non_negative
from sparse_lspi.solvers.path.square_system import SquareSystem


@dataclass(frozen=True)
class FixedPoint(Penalised):
    """An evaluator whose solution has |b − Aθ|ⱼ ≤ penalty·wⱼ in every column.

    Args:
        penalty: λ, or None to choose it from the batch.
        l2: Is added to A's diagonal in the penalised columns.
        max_active: The support grows a feature at a time. Past this many, the method gives up.
    """

    l2: float = 0.0
    max_active: int = 1000

    def __post_init__(self) -> None:
        require_non_negative(penalty=self.penalty, l2=self.l2)
        make_counts(self, "max_active")

    def score_scales(self, system: BellmanSystem) -> Vector:
        return system.feature_scales

    def equations(self, system: BellmanSystem) -> SquareSystem:
        ridge = self.l2 * system.penalised
        return SquareSystem(system.a, system.b, system.feature_scales, ridge)
