"""What an evaluator is: something that turns a Bellman system into weights."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.framework.estimate import Estimate
from sparse_lspi.evaluators.framework.penalty import solve_at_noise_level
from sparse_lspi.solvers.operators import Vector

__all__ = ["Estimate", "Evaluator", "Penalised", "require_non_negative"]


@runtime_checkable
class Evaluator(Protocol):
    """Anything that turns a Bellman system into weights."""

    def solve(self, system: BellmanSystem, start: Vector | None = None) -> Estimate:
        """Estimate the weights. `start` holds the answer to a similar system, if there is one."""


def require_non_negative(**settings: float | None) -> None:
    """Refuse a setting that is negative, infinite or NaN."""
    for name, value in settings.items():
        if value is not None and not 0 <= value < math.inf:
            raise ValueError(f"{name} must be a finite number, 0 or more, not {value}")


@dataclass(frozen=True)
class Penalised(ABC):
    """An evaluator with a penalty, which it picks from the batch when none is given.

    Args:
        penalty: λ. Column j is penalised by λ·`system.penalty_weights[j]`.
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
