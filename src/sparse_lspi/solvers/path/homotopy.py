"""Following the solution of ℓ1-penalised equations as the problem changes along a line.

The solution has residual cⱼ = lⱼ·sign xⱼ on its support and |cⱼ| ≤ lⱼ off it. When the bounds l
and the right side b are linear in a parameter t, it is piecewise linear in t. On normal equations
this is the lasso. For any P-matrix the solution is unique and continuous; for other matrices the
path may turn back on itself, and then the homotopy stops and says so.
"""

from collections.abc import Iterator

import numpy as np

from sparse_lspi.arrays import Vector
from sparse_lspi.solvers.kernel import Flags, kernel
from sparse_lspi.solvers.path.active_system import ActiveSystem
from sparse_lspi.solvers.path.square_system import SquareSystem
from sparse_lspi.solvers.solution import ACCEPTED_GAP, NEARLY_SINGULAR, NEGLIGIBLE_GAP

_TURNS_BACK = "the path cannot be continued, since the matrix is not a P-matrix"
_STEPS_PER_UNKNOWN = 50


class Homotopy:
    """A solution `x` at parameter `t`. After `run`, `failure` says what cut it short, if any."""

    def __init__(self, equations: SquareSystem, weights: Vector, start: Vector) -> None:
        """Activate the unpenalised unknowns, then the support of `start`, as far as they fit."""
        size = len(weights)
        self._equations, self._free = equations, weights == 0
        self._system = ActiveSystem(equations)
        self._waiting = np.isfinite(weights) & (equations.scales > 0)
        self._refused: list[int] = []
        self.x, self._signs = np.zeros(size), np.zeros(size)
        self.t, self.steps, self.failure = 0.0, 0, ""
        self._floor, self._tightening = np.zeros(size), np.zeros(size)
        self._shift = np.zeros(size)
        firmness = np.where(self._free, np.inf, np.abs(start) * equations.scales)
        firmness[~self._waiting] = 0
        for j in np.argsort(-firmness, kind="stable")[: np.count_nonzero(firmness)].tolist():
            self._system.fetch(j, firmness)
            if self._system.append(j, any_sign=self._free[j]):
                self.x[j], self._signs[j] = start[j], 0 if self._free[j] else np.sign(start[j])
                self._waiting[j] = False
        self._waiting &= ~self._free
        self._residual = equations.residual(self.x)

    @classmethod
    def in_penalty(cls, equations: SquareSystem, weights: Vector, until: float) -> "Homotopy":
        """Bounds of t·weights, from the t at which the first penalised unknown enters."""
        self = cls(equations, weights, np.zeros(len(weights)))
        self.x, image = self._system.solve(equations.b)
        self._residual -= image
        ratios = np.abs(self._residual[self._waiting]) / weights[self._waiting]
        self.t = float(ratios.max(initial=until))
        self._tightening = np.where(self._waiting, weights, 0.0)
        return self

    @classmethod
    def in_target(cls, equations: SquareSystem, l1: Vector, start: Vector) -> "Homotopy":
        """Fixed bounds, and a right side that goes from one that `start` solves (t = 1) to b."""
        self = cls(equations, l1, start)
        self._floor = np.where(np.isfinite(l1), l1, 0.0)
        # Strictly inside the bounds, so that the unknowns that must enter are not all tied.
        inside = self._floor * np.tanh(self._residual / np.where(l1 > 0, l1, 1.0)) * 0.9
        solved = np.where(self._waiting, inside, self._signs * self._floor)
        self.t, self._shift, self._residual = 1.0, solved - self._residual, solved
        return self

    def run(self, until: float, max_active: int) -> Iterator[None]:
        """Lower t to `until`, pausing at each breakpoint. Stops short of passing `max_active`."""
        system, units = self._system, self._equations.units
        ignored = NEGLIGIBLE_GAP * units
        for _ in range(_STEPS_PER_UNKNOWN * min(len(self.x), max_active) + 1):
            velocity, fall = system.solve(self._tightening * self._signs - self._shift)
            fall += self._shift
            span, j, sign = _next_event(
                self.x, velocity, self._signs, self._residual, fall,
                self._floor + self.t * self._tightening, self._tightening,
                self._waiting, ignored, self.t - until,
            )  # fmt: skip
            t = self.t - span if j >= 0 else until
            residual, bounds = self._residual - span * fall, self._floor + t * self._tightening
            if self._refused and self._is_broken(residual, bounds):
                self.failure = NEARLY_SINGULAR if self._equations.symmetric else _TURNS_BACK
                return
            self.x += span * velocity
            # Rounding must not carry an entry that is about to leave across zero.
            self.x[self.x * self._signs < 0] = 0
            self._residual = residual
            self.t, self.steps = t, self.steps + 1
            if j >= 0 and sign == 0:
                self._leave(j)
            if span > 0:
                yield
            if j < 0 or (sign and len(system.active) >= max_active):
                return
            if sign:
                system.fetch(j, (np.abs(residual) - bounds) / units)
                self._enter(j, sign)
        self.failure = f"the path did not end within {self.steps} steps"

    def _enter(self, j: int, sign: float) -> None:
        self._waiting[j] = False
        if self._system.append(j):
            self._signs[j] = sign
        else:
            # A column that depends on the active ones stays within its bound by itself.
            self._refused.append(j)

    def _leave(self, j: int) -> None:
        self._system.remove(j)
        self.x[j] = self._signs[j] = 0
        self._waiting[[j, *self._refused]] = True
        self._refused.clear()

    def _is_broken(self, residual: Vector, bounds: Vector) -> bool:
        excess = np.abs(residual[self._refused]) - bounds[self._refused]
        return bool((excess > ACCEPTED_GAP * self._equations.units[self._refused]).any())


@kernel
def _next_event(
    x: Vector,
    velocity: Vector,
    signs: Vector,
    residual: Vector,
    fall: Vector,
    bounds: Vector,
    tightening: Vector,
    waiting: Flags,
    ignored: Vector,
    remaining: float,
) -> tuple[float, int, float]:
    """How far t can fall, which unknown stops it (−1: none), and its sign if it enters (else 0).

    Among ties the lowest index goes first, which for a P-matrix rules out cycling (Murty, 1974).
    """
    span, event, entering = remaining, -1, 0.0
    for j in range(len(x)):
        if waiting[j]:
            for sign in (1.0, -1.0):
                closing = tightening[j] - sign * fall[j]
                slack = max(bounds[j] - sign * residual[j], 0.0)
                matters = remaining * closing - slack > ignored[j]
                if slack < span * closing and matters:
                    span, event, entering = slack / closing, j, sign
        elif velocity[j] * signs[j] < 0 and abs(x[j]) < span * abs(velocity[j]):
            span, event, entering = abs(x[j] / velocity[j]), j, 0.0
    return span, event, entering
