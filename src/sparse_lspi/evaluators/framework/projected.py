"""What the evaluators that put other penalties on the projected Bellman residual share."""

from dataclasses import dataclass

from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.framework.base import Penalised
from sparse_lspi.solvers.operators import Vector


@dataclass(frozen=True)
class Projected(Penalised):
    """An evaluator that penalises the loss ½‖Cθ − y‖² of `system.projected`."""

    def score_scales(self, system: BellmanSystem) -> Vector:
        return system.projected.column_norms
