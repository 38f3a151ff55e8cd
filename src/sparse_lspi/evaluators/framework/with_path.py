"""Regularisation paths, for evaluators whose weights are piecewise linear in the penalty."""

from abc import abstractmethod
from dataclasses import dataclass

from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.framework.base import Penalised, require_non_negative
from sparse_lspi.limits import as_count
from sparse_lspi.solvers.path.follow import Path, follow_path
from sparse_lspi.solvers.path.square_system import SquareSystem


@dataclass(frozen=True)
class WithPath(Penalised):
    """An evaluator that has a regularisation path."""

    def path(
        self, system: BellmanSystem, penalty: float | None = None, max_active: int | None = None
    ) -> Path:
        """The weights at every penalty, from the largest that matters downwards.

        It stops at `penalty` (by default the evaluator's own, else 0), or where one more feature
        would make more than `max_active`, unpenalised ones included.
        """
        until = (self.penalty or 0.0) if penalty is None else penalty
        most = system.size if max_active is None else as_count(max_active, "max_active")
        require_non_negative(penalty=until)
        return follow_path(self.equations(system), system.penalty_weights, until, most)

    @abstractmethod
    def equations(self, system: BellmanSystem) -> SquareSystem:
        """The equations whose residual the penalty bounds."""
