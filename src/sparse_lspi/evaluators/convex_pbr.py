"""The projected Bellman residual with a penalty or constraints written in cvxpy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.framework.base import Estimate
from sparse_lspi.evaluators.framework.projected import Projected
from sparse_lspi.evaluators.framework.reporting import report
from sparse_lspi.solvers.lasso.convex import solve_convex
from sparse_lspi.solvers.operators import Vector


@dataclass(frozen=True)
class ConvexPBR(Projected):
    """Minimises ½(Aθ − b)ᵀM⁻¹(Aθ − b) + penalty·regulariser(θ, system) under constraints.

    Both functions get θ as a cvxpy expression, and the system for its `names`, `groups` and
    `penalty_weights`. The regulariser is the weighted ℓ1 norm unless given; a penalty picked
    automatically suits norms of about that size.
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

        return report(solve_convex(system.projected, terms), penalty)


def _weighted_l1(theta: Any, system: BellmanSystem) -> Any:
    import cvxpy

    return np.nan_to_num(system.penalty_weights, posinf=0.0) @ cvxpy.abs(theta)
