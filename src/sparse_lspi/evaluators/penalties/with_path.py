"""Regularisation paths, for evaluators whose weights are piecewise linear in the penalty."""

from typing import Protocol, runtime_checkable

from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.limits import as_count, require_non_negative
from sparse_lspi.solvers.path.follow import Path, follow_path
from sparse_lspi.solvers.path.square_system import SquareSystem


@runtime_checkable
class WithPath(Protocol):
    """An evaluator that has a regularisation path."""

    def path(
        self, system: BellmanSystem, penalty: float | None = None, max_active: int | None = None
    ) -> Path:
        """The weights at every penalty, from the largest that matters downwards.

        It stops at `penalty` (by default the evaluator's own, else 0), or where one more feature
        would make more than `max_active`, unpenalised ones included.
        """


def path_of(
    equations: SquareSystem, system: BellmanSystem, until: float | None, max_active: int | None
) -> Path:
    """The path of the equations whose residual the penalty bounds."""
    most = system.size if max_active is None else as_count(max_active, "max_active")
    require_non_negative(penalty=until)
    return follow_path(equations, system.penalty_weights, until or 0.0, most)
