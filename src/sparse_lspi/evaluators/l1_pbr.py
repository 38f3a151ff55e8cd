"""The ℓ1-penalised projected Bellman residual."""

from dataclasses import dataclass

from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.lasso import Lasso
from sparse_lspi.solvers.operators import LeastSquares


@dataclass(frozen=True)
class L1PBR(Lasso):
    """Minimises ½(Aθ − b)ᵀM⁻¹(Aθ − b) + penalty·‖θ‖₁.

    Geist & Scherrer (2011), equation 12. The problem is convex whatever policy gathered the batch,
    and at penalty 0 its solution is LSTD's.

    Args:
        penalty: λ, or None to choose it from the batch.
        l2: Adds ½·l2·‖θ‖², which makes an elastic net.

    >>> system = BellmanSystem.from_features([[1, 0], [0, 1]], [[0, 0], [0, 0]], [4, 0.1], 0.9)
    >>> L1PBR(0.5).solve(system).weights.round(2).tolist()
    [3.0, 0.0]
    """

    def loss(self, system: BellmanSystem) -> LeastSquares:
        return system.projected
