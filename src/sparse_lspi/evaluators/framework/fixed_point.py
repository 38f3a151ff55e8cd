"""What the evaluators that bound the residual of Aθ = b share."""

from dataclasses import dataclass

from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.framework.base import Penalised, require_non_negative
from sparse_lspi.limits import as_count
from sparse_lspi.solvers.operators import Vector
from sparse_lspi.solvers.path.square_system import SquareSystem


@dataclass(frozen=True)
class FixedPoint(Penalised):
    """An evaluator whose solution has |b − Aθ|ⱼ ≤ penalty·wⱼ in every column.

    `l2` is added to A's diagonal in the penalised columns. These methods grow their support a
    feature at a time; past `max_active` they give up and say so, which bounds their time.
    """

    l2: float = 0.0
    max_active: int = 1000

    def __post_init__(self) -> None:
        require_non_negative(penalty=self.penalty, l2=self.l2)
        object.__setattr__(self, "max_active", as_count(self.max_active, "max_active"))

    def score_scales(self, system: BellmanSystem) -> Vector:
        return system.feature_scales

    def equations(self, system: BellmanSystem) -> SquareSystem:
        ridge = self.l2 * system.penalised
        return SquareSystem(system.a, system.b, system.feature_scales, ridge)
