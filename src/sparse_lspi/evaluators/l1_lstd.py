"""The lasso on LSTD's equations."""

from dataclasses import dataclass

import numpy as np

from sparse_lspi.arrays import Vector
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.lasso import Lasso
from sparse_lspi.solvers.operators import Explicit, LeastSquares, Product


@dataclass(frozen=True)
class L1LSTD(Lasso):
    """Minimises ½‖Aθ − b‖² + penalty·‖θ‖₁ (Pires, 2011).

    It is ℓ1-PBR without M⁻¹, so it needs no projection but depends on the features' units.

    Args:
        penalty: λ, or None to choose it from the batch.
        l2: Adds ½·l2·‖θ‖², which makes an elastic net.

    >>> system = BellmanSystem.from_features([[1, 0], [0, 1]], [[0, 0], [0, 0]], [4, 0.1], 0.9)
    >>> L1LSTD(0.25).solve(system).weights.round(2).tolist()
    [3.0, 0.0]
    """

    def loss(self, system: BellmanSystem) -> LeastSquares:
        return system.equations.unweighted

    def score_scales(self, system: BellmanSystem) -> Vector:
        # The score is Aⱼᵀ(b − Aθ), and the noise in b − Aθ has covariance proportional to M.
        a, m = system.a, system.m
        if isinstance(a, Product) and isinstance(m, Product):  # Then M is the square of its factor.
            return Product(Explicit(m.right.apply(a.left.whole())), a.right).column_norms()
        squares = np.concatenate([(part * m.apply(part)).sum(axis=0) for part in a.column_blocks()])
        return np.asarray(np.sqrt(np.abs(squares)))
