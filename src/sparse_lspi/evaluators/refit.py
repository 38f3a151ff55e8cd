"""LSTD on the columns that another evaluator kept."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from sparse_lspi.arrays import Vector
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.base import Estimate, Evaluator
from sparse_lspi.solvers.linear.solve import solve_linear
from sparse_lspi.solvers.operators import Explicit, Product


@dataclass(frozen=True)
class Refit:
    """Keeps the support of `inner` and removes its shrinkage, by solving LSTD there.

    Shrinkage is worst in the long-horizon directions, so it matters most when γ is near 1.

    Args:
        inner: The evaluator that chooses the features.

    >>> from sparse_lspi.evaluators import L1PBR
    >>> system = BellmanSystem.from_features([[1, 0], [0, 1]], [[0, 0], [0, 0]], [4, 0.1], 0.9)
    >>> Refit(L1PBR(0.5)).solve(system).weights.round(2).tolist()
    [4.0, 0.0]
    """

    inner: Evaluator

    def solve(self, system: BellmanSystem, start: Vector | None = None) -> Estimate:
        return refit(system, self.inner.solve(system, start))


def refit(system: BellmanSystem, estimate: Estimate) -> Estimate:
    support = np.flatnonzero((estimate.weights != 0) | (system.penalty_weights == 0))
    if not len(support):
        return estimate
    if isinstance(system.a, Product):
        block = system.a.left.whole()[support] @ system.a.right.columns(support)
    else:
        block = system.a.columns(support)[support]
    weights = estimate.weights.copy()
    # Solving for the change leaves any direction that the data do not fix where it was.
    missing = system.b[support] - block @ weights[support]
    solution = solve_linear(
        Explicit(sparse.csc_array(block) if sparse.issparse(block) else block), missing
    )
    weights[support] += solution.x
    return replace(estimate, weights=weights)
