"""The projected Bellman residual with a ridge penalty."""

from dataclasses import dataclass

import numpy as np

from sparse_lspi.arrays import Vector
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.base import Estimate
from sparse_lspi.evaluators.penalties.penalty import Penalised
from sparse_lspi.solvers.linear.ridge import Ridge
from sparse_lspi.solvers.operators import LeastSquares

_FIRST_GUESS = 1e-3
_RANGE = (1e-10, 1e4)
_AGREEMENT = 1.2
_MOST_SOLVES = 12


@dataclass(frozen=True)
class L2PBR(Penalised):
    """Minimises ½(Aθ − b)ᵀM⁻¹(Aθ − b) + ½·penalty·Σ(wⱼθⱼ)², for penalty weights w.

    With no penalty given it takes the one of greatest evidence (MacKay, 1992): the noise variance
    times the degrees of freedom that the penalised weights use, over their squared length. A table
    gets none, since it would shrink the level that all its entries share.

    Args:
        penalty: λ, or None to choose it from the batch.

    >>> system = BellmanSystem.from_features([[1, 0], [0, 1]], [[0, 0], [0, 0]], [4, 0.1], 0.9)
    >>> L2PBR(0.5).solve(system).weights.round(2).tolist()
    [2.0, 0.05]
    """

    def solve(self, system: BellmanSystem, start: Vector | None = None) -> Estimate:
        loss, weights = system.projected, system.penalty_weights
        live = (weights > 0) & np.isfinite(weights) & (loss.column_norms > 0)
        if self.penalty is not None or not system.penalty_shares[live].any():
            return self.solve_at(system, self.penalty or 0.0, start)
        unit = float(np.median(loss.column_norms[live] / weights[live])) ** 2
        # Fitting random signs estimates the trace of the hat matrix (Hutchinson, 1989).
        signs = np.random.default_rng(0).choice([-1.0, 1.0], len(loss.target))
        probe, penalty = LeastSquares(loss.design, signs), _FIRST_GUESS * unit
        ridge = Ridge(loss.design, weights)
        for _ in range(_MOST_SOLVES):
            estimate = Estimate.of(ridge.solve(loss, penalty, start), penalty)
            used = signs @ loss.design.apply(ridge.solve(probe, penalty, None).x)
            spare = max(system.n_samples - used, 1.0)
            noise = np.mean(system.td_errors(estimate.weights) ** 2) / spare
            length = np.sum((weights[live] * estimate.weights[live]) ** 2)
            wanted = noise * max(used - np.sum(weights == 0), 1.0) / length if length else penalty
            wanted = unit * float(np.clip(wanted / unit, *_RANGE))
            if penalty / _AGREEMENT <= wanted <= penalty * _AGREEMENT:
                break
            penalty, start = wanted, estimate.weights
        return estimate

    def solve_at(self, system: BellmanSystem, penalty: float, start: Vector | None) -> Estimate:
        ridge = Ridge(system.projected.design, system.penalty_weights)
        return Estimate.of(ridge.solve(system.projected, penalty, start), penalty)
