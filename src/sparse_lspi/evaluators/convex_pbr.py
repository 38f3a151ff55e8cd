"""The projected Bellman residual with a penalty or constraints written in cvxpy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparse_lspi.arrays import Vector
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.base import Estimate
from sparse_lspi.evaluators.penalties.penalty import Penalised
from sparse_lspi.solvers.lasso.convex import solve_convex


@dataclass(frozen=True)
class ConvexPBR(Penalised):
    """Minimises ½(Aθ − b)ᵀM⁻¹(Aθ − b) + penalty·regulariser(θ, system) under constraints.

    Both functions get θ as a cvxpy expression, and the system for its `names`, `groups` and
    `penalty_weights`. The regulariser is the weighted ℓ1 norm unless given; a penalty picked
    automatically suits norms of about that size.

    Args:
        penalty: λ, or None to choose it from the batch.
        regulariser: A convex function of θ and the system.
        constraints: A function of the same, which returns a list of cvxpy constraints.

    >>> system = BellmanSystem.from_features([[1, 0], [0, 1]], [[0, 0], [0, 0]], [4, 0.1], 0.9)
    >>> boxed = ConvexPBR(0.0, constraints=lambda theta, system: [theta <= 1])
    >>> boxed.solve(system).weights.round(2).tolist()
    [1.0, 0.1]
    """

    regulariser: Callable[[Any, BellmanSystem], Any] | None = None
    constraints: Callable[[Any, BellmanSystem], Sequence[Any]] | None = None

    def solve_at(self, system: BellmanSystem, penalty: float, start: Vector | None) -> Estimate:
        excluded = np.flatnonzero(np.isinf(system.penalty_weights))

        def terms(theta: Any) -> tuple[Any, list[Any]]:
            limits = list(self.constraints(theta, system)) if self.constraints else []
            if len(excluded):
                limits.append(theta[excluded] == 0)
            return penalty * (self.regulariser or _weighted_l1)(theta, system), limits

        return Estimate.of(solve_convex(system.projected, terms), penalty)


def _weighted_l1(theta: Any, system: BellmanSystem) -> Any:
    import cvxpy

    return np.nan_to_num(system.penalty_weights, posinf=0.0) @ cvxpy.abs(theta)
