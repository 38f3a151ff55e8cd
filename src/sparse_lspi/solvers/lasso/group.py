"""The group lasso, by Newton's method on the lengths of the groups.

A norm ‖z‖ is the least of ½(‖z‖²/t + t) over t ≥ 0. With one t for each group the problem is a
ridge regression, whose minimum f(t) is smooth and convex. If p is the pull on the groups there,

    ∂f/∂t = ½(1 − ‖p‖²)        f(t′) − f(t) = ½ Σ (t′ − t)(1 − p·p′).
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sparse_lspi.arrays import Index, Matrix, Vector
from sparse_lspi.solvers.lasso.cholesky import ActiveCholesky
from sparse_lspi.solvers.lasso.elastic_net import ElasticNet
from sparse_lspi.solvers.lasso.gram import Gram
from sparse_lspi.solvers.lasso.solve import solve_lasso
from sparse_lspi.solvers.operators import LeastSquares
from sparse_lspi.solvers.solution import ACCEPTED_GAP, SINGULAR, Solution

_FEWEST_ADDED = 20
_MOST_STEPS = 100
_ROUNDS = 4
_STEP_LENGTHS = 0.5 ** np.arange(20)


def solve_group_lasso(
    problem: LeastSquares, l1: Vector, groups: Index, start: Vector | None
) -> Solution:
    """Minimise ½‖Cx − y‖² + Σ √|g|·‖(l1ⱼxⱼ) for j in g‖ over the groups g.

    A column with l1ⱼ = 0 is unpenalised and in no group. One with l1ⱼ = ∞ stays at zero. The
    optimality gap is in the lasso's units.
    """
    newton = _Newton(problem, l1, groups)
    if not newton.penalised.any():
        return solve_lasso(problem, l1, start=start)
    # From nothing, the lengths would grow by only half at each step.
    point, steps = newton.near(solve_lasso(problem, l1).x if start is None else start), 0
    while (gap := newton.gap(point)) > ACCEPTED_GAP / 100 and steps < _MOST_STEPS:
        if (better := newton.improve(point)) is None:
            break
        point, steps = better, steps + 1
    return Solution(point.x, gap, steps, f"the group lasso was not solved in {steps} steps")


@dataclass(frozen=True)
class _Point:
    """The ridge regression for some lengths: its solution, negative gradient and factor."""

    lengths: Vector
    x: Vector
    pull: Vector
    factor: ActiveCholesky


class _Newton:
    """In the variables `costs`·x, the penalty is the sum of the groups' plain lengths."""

    def __init__(self, problem: LeastSquares, l1: Vector, groups: Index) -> None:
        self._net = net = ElasticNet.of(problem, l1, 0.0)
        self._problem, self._gram = problem, Gram.of(problem)
        self.penalised = np.isfinite(net.l1) & (net.l1 > 0)
        self._groups = np.unique(groups, return_inverse=True)[1]
        sizes = np.bincount(self._groups, self.penalised)
        self._costs = np.where(self.penalised, l1, 0.0) * np.sqrt(sizes)[self._groups]
        self._inverse = _over(np.ones(len(l1)), self._costs)

    def near(self, x: Vector) -> _Point:
        return self._ridge(np.sqrt(self._totals((self._costs * x) ** 2)), x)

    def gap(self, point: _Point) -> float:
        """The largest part of the pull that the penalty does not cancel."""
        z, p = self._costs * point.x, self._inverse * point.pull
        length, strain = (np.sqrt(self._totals(v**2))[self._groups] for v in (z, p))
        direction = np.where(length > 0, _over(z, length), p / np.maximum(strain, 1.0))
        unbalanced = np.abs(point.pull - self._costs * direction) / self._net.units
        return float(np.max(unbalanced[np.isfinite(self._net.l1)]))

    def improve(self, point: _Point) -> _Point | None:
        """A point of lower objective; None if rounding hides every such."""
        p, lengths = self._inverse * point.pull, point.lengths
        descent = (self._totals(p**2) - 1) / 2
        waiting = np.flatnonzero((lengths == 0) & (descent > 0))
        kept = np.flatnonzero(lengths)
        entering = waiting[np.argsort(-descent[waiting])[: max(_FEWEST_ADDED, len(kept) // 2)]]
        working = np.concatenate([kept[np.argsort(-lengths[kept])], entering])
        if not len(working):
            return None
        aim, hessian = np.zeros(len(lengths)), self._hessian(point, working)
        aim[working] = _newton_aim(hessian, descent[working], lengths[working])
        for share in _STEP_LENGTHS:
            trial = self._ridge((1 - share) * lengths + share * aim, point.x)
            if (trial.lengths - lengths) @ (1 - self._totals(p * self._inverse * trial.pull)) < 0:
                return trial
        return None

    def _ridge(self, lengths: Vector, start: Vector) -> _Point:
        l2, gram = _over(self._costs**2, lengths[self._groups]), self._gram
        held = (l2 > 0) | (self._net.l1 == 0)
        x, factor, index = start * held, ActiveCholesky(), np.flatnonzero(held)
        if len(index):
            gram.learn(index)
            matrix = gram.block(index, index)
            matrix[np.diag_indices(len(index))] += (l2 + self._net.diagonal)[index]
            factor.append(index, np.empty(0), matrix)
            for _ in ("solve", "refine"):
                factor.descend(x, gram.pull(x) - l2 * x, np.zeros(len(x)))
        return _Point(lengths, x, self._problem.design.apply_transposed(gram.residual(x)), factor)

    def _hessian(self, point: _Point, working: Index) -> Matrix:
        """Of f: the products of the groups' pulls, less what the ridge regression absorbs."""
        members = np.flatnonzero(self.penalised & np.isin(self._groups, working))
        entries = (self._inverse**2 * point.pull)[members], (self._groups[members], members)
        pulls = sparse.csr_array(entries, (len(point.lengths), len(point.x)))[working][:, members]
        self._gram.learn(members)
        hessian = pulls @ (pulls @ self._gram.block(members, members)).T
        least = SINGULAR * np.where(hessian.diagonal() > 0, hessian.diagonal(), 1.0)
        if len(held := point.factor.active):
            absorbed = point.factor.forward((pulls @ self._gram.block(members, held)).T)
            hessian -= absorbed.T @ absorbed
        np.fill_diagonal(hessian, np.maximum(hessian.diagonal(), 0.0) + least)
        return hessian

    def _totals(self, values: Vector) -> Vector:
        return np.asarray(np.bincount(self._groups, values), float)


def _newton_aim(hessian: Matrix, descent: Vector, lengths: Vector) -> Vector:
    """Near the quadratic model's minimum over lengths of 0 or more."""
    factor, aim = ActiveCholesky(), lengths.copy()
    for _ in range(_ROUNDS):
        slope = descent - hessian @ (aim - lengths)
        wanted = np.setdiff1d(np.flatnonzero((aim > 0) | (slope > 0)), factor.active)
        if not len(wanted):
            break
        rows = hessian[wanted]
        factor.append(wanted, rows[:, factor.active], rows[:, wanted])
        factor.descend(aim, slope, np.ones(len(aim)))
    return aim


def _over(top: Vector, bottom: Vector) -> Vector:
    return np.divide(top, bottom, out=np.zeros(len(top)), where=bottom > 0)
