"""The lasso on LSTD's equations."""

from dataclasses import dataclass

import numpy as np

from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.lasso import Lasso
from sparse_lspi.solvers.operators import LeastSquares, Vector


@dataclass(frozen=True)
class L1LSTD(Lasso):
    """Minimises ½‖Aθ − b‖² + penalty·‖θ‖₁ (Pires, 2011).

    It is ℓ1-PBR without M⁻¹, so it needs no projection but depends on the features' units.
    """

    def loss(self, system: BellmanSystem) -> LeastSquares:
        return LeastSquares(system.a, system.b)

    def score_scales(self, system: BellmanSystem) -> Vector:
        # The score is Aⱼᵀ(b − Aθ), and the noise in b − Aθ has covariance proportional to M.
        blocks = system.a.column_blocks()
        squares = np.concatenate([(part * system.m.apply(part)).sum(axis=0) for part in blocks])
        return np.asarray(np.sqrt(np.abs(squares)))
