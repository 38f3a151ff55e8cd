"""Ridge regression on one design, for several penalties and targets."""

from functools import cached_property

import numpy as np
from scipy import linalg

from sparse_lspi.arrays import Matrix, Vector
from sparse_lspi.solvers.lasso.solve import solve_lasso
from sparse_lspi.solvers.operators import Explicit, LeastSquares, Operator
from sparse_lspi.solvers.path.square_system import SquareSystem
from sparse_lspi.solvers.solution import NEARLY_SINGULAR, SINGULAR, Solution
from sparse_lspi.solvers.threads import threads_for


class Ridge:
    """Minimises ½‖Cx − y‖² + ½·penalty·Σ(weightⱼxⱼ)².

    A weight of 0 leaves its entry free, and one of ∞ holds it at zero. A dense design with far
    fewer rows than columns is solved in the rows' dimension, where that proves accurate.
    """

    def __init__(self, design: Operator, weights: Vector) -> None:
        self._design, self._weights = design, weights
        held = isinstance(design, Explicit) and not design.has_sparse_columns()
        self._wide = held and 1.5 * design.shape[0] < design.shape[1]

    def solve(self, loss: LeastSquares, penalty: float, start: Vector | None) -> Solution:
        """`loss` has this design, and any target."""
        excluded = np.isinf(self._weights)
        l1 = np.where(excluded, np.inf, 0.0)
        l2 = penalty * np.where(excluded, 0.0, self._weights) ** 2
        if self._wide and penalty > 0:
            with threads_for(len(loss.target)):
                start = self._by_rows(loss.target, penalty)
            found = Solution(
                start, SquareSystem.normal(loss, l2).gap(start, l1), 1, NEARLY_SINGULAR
            )
            if found.converged:
                return found
        return solve_lasso(loss, l1, l2, start)

    def _by_rows(self, target: Vector, penalty: float) -> Vector:
        free, fit_free, kernel = self._parts
        lifted = kernel.copy()
        lifted[np.diag_indices(len(kernel))] += max(penalty, SINGULAR * kernel.trace())
        factor = linalg.cho_factor(lifted.T, overwrite_a=True)
        dual = linalg.cho_solve(factor, target - free @ (fit_free @ target))
        dual -= free @ (fit_free @ dual)
        x: Vector = self._design.apply_transposed(dual) * self._inverse**2
        x[self._weights == 0] = fit_free @ (target - self._design.apply(x))
        return x

    @cached_property
    def _inverse(self) -> Vector:
        return np.asarray(1 / np.where(self._weights > 0, self._weights, np.inf))

    @cached_property
    def _parts(self) -> tuple[Matrix, Matrix, Matrix]:
        """The free columns, their pseudo-inverse, and RRᵀ for what they leave of the others."""
        whole = self._design.whole()
        free, rest = whole[:, self._weights == 0], whole * self._inverse
        fit_free = np.linalg.pinv(free)
        rest -= free @ (fit_free @ rest)
        return free, fit_free, rest @ rest.T
