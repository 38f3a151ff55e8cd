"""Choosing a penalty from the batch alone.

A useless column's score is noise, of size σ·sⱼ/√n for temporal-difference errors of standard
deviation σ. The penalty is set to z such sizes, where z lets through as many useless columns as
make up a fixed share of those kept (a false discovery rate). So z is about 4 while a few columns
of thousands matter and below 1 when most do, and the penalty vanishes with the noise.
Both σ and the count come from the solution, so solving and choosing alternate until they agree.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from sparse_lspi.arrays import Vector
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.base import Estimate
from sparse_lspi.limits import require_non_negative

FALSE_SHARE = 0.5
_AGREEMENT = 1.5
_MOST_SOLVES = 8


@dataclass(frozen=True)
class Penalised(ABC):
    """An evaluator with a penalty, which it picks from the batch when none is given.

    Args:
        penalty: λ. Column j is penalised by λ·`system.penalty_weights[j]`.

    >>> from sparse_lspi.evaluators import L1PBR
    >>> system = BellmanSystem.from_features([[1.0]], [[0.0]], [2.0], 0.5)
    >>> isinstance(L1PBR(), Penalised), L1PBR(penalty=100.0).solve(system).weights.tolist()
    (True, [0.0])
    """

    penalty: float | None = None

    def __post_init__(self) -> None:
        require_non_negative(penalty=self.penalty)

    def solve(self, system: BellmanSystem, start: Vector | None = None) -> Estimate:
        if self.penalty is not None:
            return self.solve_at(system, self.penalty, start)
        return solve_at_noise_level(self.solve_at, system, self.score_scales(system), start)

    @abstractmethod
    def solve_at(self, system: BellmanSystem, penalty: float, start: Vector | None) -> Estimate: ...

    def score_scales(self, system: BellmanSystem) -> Vector:
        """How noisy each column's score is: the quantity that its penalty is compared with.

        In units of σ/√n, for n temporal-difference errors of standard deviation σ. By default
        these are the column norms of `system.projected`, which suit a penalty on that loss.
        """
        return system.projected.column_norms


def solve_at_noise_level(
    solve_at: Callable[[BellmanSystem, float, Vector | None], Estimate],
    system: BellmanSystem,
    score_scales: Vector,
    start: Vector | None,
) -> Estimate:
    """Solve with the penalty that the solution's own errors call for."""
    weights, score_scales = system.penalty_weights, score_scales * system.penalty_shares
    live = (weights > 0) & np.isfinite(weights) & (score_scales > 0)
    if not live.any():
        return replace(solve_at(system, 0.0, start), penalty=0.0)
    unit = float(np.median(score_scales[live] / weights[live])) / math.sqrt(system.n_samples)
    counts = system.penalty_shares[live] ** 2  # Near copies count as one column between them.

    def called_for(values: Vector) -> float:
        kept = max(counts[values[live] != 0].sum(), counts.max())
        z = -NormalDist().inv_cdf(FALSE_SHARE * kept / (2 * counts.sum()))
        return z * unit * noise_level(system, values)

    penalty = called_for(np.zeros(system.size) if start is None else start)
    for _ in range(_MOST_SOLVES):
        estimate = replace(solve_at(system, penalty, start), penalty=penalty)
        start, wanted = estimate.weights, called_for(estimate.weights)
        if not estimate.converged or penalty / _AGREEMENT <= wanted <= penalty * _AGREEMENT:
            break
        penalty = wanted
    return estimate


def noise_level(system: BellmanSystem, weights: Vector) -> float:
    """The size of the temporal-difference errors, allowing for the columns fitted to them."""
    freedom = max(1 - np.count_nonzero(weights) / system.n_samples, 0.1)
    return float(np.sqrt(np.mean(system.td_errors(weights) ** 2) / freedom))
