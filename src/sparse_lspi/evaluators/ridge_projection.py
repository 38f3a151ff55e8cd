"""A ridge in the projection, for any evaluator of the projected Bellman residual."""

from dataclasses import dataclass

from sparse_lspi.arrays import Vector
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.base import Estimate, Evaluator
from sparse_lspi.limits import require_non_negative


@dataclass(frozen=True)
class RidgeProjection:
    """Solves with the projection Π = Φ(M + ridge·I)⁻¹ΦᵀD, in the features' own units.

    Around `L1PBR` this is the ℓ2,1 method of Hoffman et al. (2011), and around `L2PBR` their ℓ2,2.
    Without a ridge, and with more features than samples, Π is the identity and projects nothing.

    Args:
        inner: An evaluator of the projected Bellman residual.
        ridge: Is added to M's diagonal.

    >>> from sparse_lspi.evaluators import L1PBR
    >>> system = BellmanSystem.from_features([[1, 0], [0, 1]], [[0, 0], [0, 0]], [4, 0.1], 0.9)
    >>> RidgeProjection(L1PBR(0.0), 0.5).solve(system).weights.round(2).tolist()
    [2.0, 0.05]
    """

    inner: Evaluator
    ridge: float = 1e-4

    def __post_init__(self) -> None:
        require_non_negative(ridge=self.ridge)

    def solve(self, system: BellmanSystem, start: Vector | None = None) -> Estimate:
        return self.inner.solve(system.with_ridge(self.ridge), start)
