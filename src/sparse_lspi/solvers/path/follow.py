"""Solutions of ℓ1-penalised equations: the whole regularisation path, or one point of it."""

from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sparse_lspi.arrays import Matrix, Vector
from sparse_lspi.solvers.path.square_system import SquareSystem
from sparse_lspi.solvers.solution import ACCEPTED_GAP, NEARLY_SINGULAR, Solution, times

if TYPE_CHECKING:
    from sparse_lspi.solvers.path.homotopy import Homotopy


@dataclass(frozen=True, eq=False)
class Path:
    """A regularisation path, which is linear between its breakpoints.

    `penalties` falls from where the first penalised weight leaves zero, and `weights` has a row
    for each. `optimality_gap` is measured afresh at the last one, where rounding has built up
    most. If the path ended before it was asked to, `note` says why.
    """

    penalties: Vector
    weights: Matrix
    optimality_gap: float
    note: str = ""

    @property
    def converged(self) -> bool:
        return not self.note

    def at(self, penalty: float) -> Vector:
        """The weights at any penalty down to the last breakpoint."""
        if not penalty >= self.penalties[-1]:
            why = self.note or "it was asked to stop there"
            raise ValueError(
                f"the path ends at penalty {self.penalties[-1]:.6g}, above {penalty:.6g}: {why}"
            )
        below = int(np.argmax(self.penalties <= penalty))
        if below == 0:
            return np.array(self.weights[0])
        high, low = self.penalties[below - 1 : below + 1]
        share = (penalty - low) / (high - low)
        return np.asarray(share * self.weights[below - 1] + (1 - share) * self.weights[below])


def follow_path(equations: SquareSystem, weights: Vector, until: float, max_active: int) -> Path:
    """The path with bounds penalty·weights, down to `until` or up to `max_active` unknowns."""
    from sparse_lspi.solvers.path.homotopy import Homotopy

    homotopy = Homotopy.in_penalty(equations, weights, until)
    points = {homotopy.t: homotopy.x.copy()}
    for _ in homotopy.run(until, max_active):
        points[homotopy.t] = homotopy.x.copy()
    gap = equations.gap(homotopy.x, times(homotopy.t, weights))
    note = homotopy.failure or ("" if gap <= ACCEPTED_GAP else NEARLY_SINGULAR)
    return Path(np.array(list(points)), np.array(list(points.values())), gap, note)


def solve_along_path(
    equations: SquareSystem, weights: Vector, penalty: float, max_active: int
) -> Solution:
    """The path's point at `penalty`, or its last one if it ends sooner."""
    from sparse_lspi.solvers.path.homotopy import Homotopy

    homotopy = Homotopy.in_penalty(equations, weights, penalty)
    return _finish(homotopy, penalty, max_active, equations, times(penalty, weights))


def solve_from(equations: SquareSystem, l1: Vector, start: Vector, max_active: int) -> Solution:
    """Reach a solution from that of a similar problem, in as many steps as the support changes."""
    from sparse_lspi.solvers.path.homotopy import Homotopy

    return _finish(Homotopy.in_target(equations, l1, start), 0.0, max_active, equations, l1)


def _finish(
    homotopy: "Homotopy", until: float, max_active: int, equations: SquareSystem, l1: Vector
) -> Solution:
    deque(homotopy.run(until, max_active), maxlen=0)
    full = f"the path reached its limit of {max_active} active unknowns"
    cause = homotopy.failure or (full if homotopy.t > until else NEARLY_SINGULAR)
    return Solution(homotopy.x, equations.gap(homotopy.x, l1), homotopy.steps, cause)
