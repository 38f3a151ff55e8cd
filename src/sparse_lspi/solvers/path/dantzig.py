"""The Dantzig selector: the smallest weighted ℓ1 norm among the x whose residual is within bounds.

The linear programme has a variable and a constraint for every unknown, and few of either matter.
So HiGHS solves it on a working set, to which those that turn out to matter are added.
"""

from typing import Any

import numpy as np
from scipy import sparse

from sparse_lspi.arrays import Index, Matrix, Vector
from sparse_lspi.solvers.path.square_system import SquareSystem
from sparse_lspi.solvers.solution import NEARLY_SINGULAR, Solution, times

_TOLERANCE = 1e-9
_FEWEST_ADDED = 10
_PIVOTS_PER_LINE = 20


def solve_dantzig(
    equations: SquareSystem, weights: Vector, bound: float, start: Vector | None, max_active: int
) -> Solution:
    """Minimise Σ weightⱼ|xⱼ| subject to |b − Ax|ⱼ ≤ bound·weightⱼ.

    The gap is the largest violation of a constraint or of the dual's, in scaled variables.
    `max_active` bounds the programme's size, unless the matrix is dominant, which makes it easy.
    """
    max_active = len(weights) if equations.is_dominant else max_active
    programme = _Programme(equations, weights, bound)
    held = (weights == 0) | (False if start is None else start != 0)
    rows = columns = np.flatnonzero(held & programme.live)[:max_active]
    x, gap, rounds = np.zeros(len(weights)), np.inf, 0
    obstacle = f"the linear programme outgrew {max_active} unknowns"
    while len(programme.columns) + len(columns) <= max_active:
        rounds += 1
        programme.extend(rows, columns)
        if not programme.solve():
            obstacle = f"the linear programme was not solved ({programme.status})"
            break
        x, excess, gain = programme.answer()
        gap = float(max(excess.max(), gain.max(), 0.0))
        room = max(_FEWEST_ADDED, int(np.count_nonzero(x)) // 2)
        rows = _worst(excess, programme.rows, room)
        # A constraint brings its own variable, with which it can generally be met.
        columns = np.union1d(_worst(gain, programme.columns, room), rows)
        columns = np.setdiff1d(columns, programme.columns)
        if not len(rows) + len(columns):
            obstacle = NEARLY_SINGULAR
            break
    return Solution(x, gap, rounds, obstacle)


def _worst(violations: Vector, held: Index, room: int) -> Index:
    candidates = np.setdiff1d(np.flatnonzero(violations > _TOLERANCE), held)
    return np.asarray(candidates[np.argsort(-violations[candidates])[:room]])


class _Programme:
    """The programme on some rows and columns, scaled so that its numbers are of order 1.

    Each unknown is two positive variables. HiGHS keeps its basis as the programme grows.
    """

    def __init__(self, equations: SquareSystem, weights: Vector, bound: float) -> None:
        import highspy

        self._equations = equations
        self.live = np.isfinite(weights) & (equations.scales > 0)
        scales = np.where(self.live, equations.scales, 1.0)
        self._sizes = equations.units / scales**2
        self._bounds = np.where(self.live, times(bound, weights), np.inf) / equations.units
        costs = np.where(self.live, weights, 0.0) / scales
        self._costs = np.where(self.live, costs / (costs.max() or 1.0), np.inf)
        self.rows: Index = np.empty(0, dtype=np.intp)
        self.columns: Index = np.empty(0, dtype=np.intp)
        self._block: Matrix = sparse.csr_array((len(weights), 0))
        self._highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
        self._highs.setOptionValue("output_flag", False)
        self._highs.setOptionValue("presolve", "off")
        self._highs.setOptionValue("small_matrix_value", 1e-12)
        for kind in ("primal", "dual"):
            self._highs.setOptionValue(f"{kind}_feasibility_tolerance", _TOLERANCE)

    @property
    def status(self) -> str:
        return str(self._highs.modelStatusToString(self._highs.getModelStatus())).lower()

    def extend(self, rows: Index, columns: Index) -> None:
        units = self._equations.units
        ridge = sparse.diags_array(self._equations.ridge, format="csc")[:, columns]
        added = sparse.csr_array(self._equations.a.columns(columns) + ridge)
        added.data *= self._sizes[columns][added.indices] / np.repeat(units, np.diff(added.indptr))
        count, costs = 2 * len(columns), np.repeat(self._costs[columns], 2)
        limits = np.zeros(count), np.full(count, np.inf)
        self._highs.addCols(count, costs, *limits, *_packed(_both_signs(added[self.rows]).T))
        self._block = sparse.hstack([self._block, added], format="csr")
        target, bounds = (self._equations.b / units)[rows], self._bounds[rows]
        entries = _packed(_both_signs(self._block[rows]))
        self._highs.addRows(len(rows), target - bounds, target + bounds, *entries)
        self.rows = np.concatenate([self.rows, rows])
        self.columns = np.concatenate([self.columns, columns])

    def solve(self) -> bool:
        lines = len(self.rows) + len(self.columns)
        self._highs.setOptionValue("simplex_iteration_limit", 100 + _PIVOTS_PER_LINE * lines)
        self._highs.run()
        return self.status in ("optimal", "empty")

    def answer(self) -> tuple[Vector, Vector, Vector]:
        """x, how far each constraint is broken, and how much each variable would gain."""
        equations, found = self._equations, self._highs.getSolution()
        x, prices = np.zeros((2, len(self._sizes)))
        parts = np.array(found.col_value)
        x[self.columns] = (parts[::2] - parts[1::2]) * self._sizes[self.columns]
        prices[self.rows] = np.array(found.row_dual) / equations.units[self.rows]
        worth = (equations.a.apply_transposed(prices) + equations.ridge * prices) * self._sizes
        excess = np.abs(equations.residual(x)) / equations.units - self._bounds
        return x, excess, np.abs(worth) - self._costs


def _both_signs(block: Matrix) -> Matrix:
    return sparse.kron(block, [[1.0, -1.0]], format="csr")


def _packed(lines: Matrix) -> tuple[int, Matrix, Matrix, Matrix]:
    """The rows of a matrix in the compressed form that HiGHS reads."""
    lines = sparse.csr_array(lines)
    return lines.nnz, lines.indptr[:-1], lines.indices, lines.data
