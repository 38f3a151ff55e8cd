"""The ℓ1-penalised projected Bellman residual."""

from dataclasses import dataclass

from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.framework.lasso import Lasso
from sparse_lspi.solvers.operators import LeastSquares


@dataclass(frozen=True)
class L1PBR(Lasso):
    """Minimises ½(Aθ − b)ᵀM⁻¹(Aθ − b) + penalty·‖θ‖₁.

    Geist & Scherrer (2011), equation 12. The problem is convex whatever policy gathered the batch,
    and at penalty 0 its solution is LSTD's.
    """

    def loss(self, system: BellmanSystem) -> LeastSquares:
        return system.projected
