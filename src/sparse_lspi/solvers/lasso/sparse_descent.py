"""The lasso's step for a sparse design with a large support, where factors cannot be updated."""

import numpy as np
import qdldl
from scipy import sparse

from sparse_lspi.arrays import Matrix, Vector
from sparse_lspi.solvers.lasso.elastic_net import ElasticNet
from sparse_lspi.solvers.operators import LeastSquares
from sparse_lspi.solvers.solution import NEGLIGIBLE_GAP, unbalanced

_NEWTON_TRIES = 3
_INTERIOR_STEPS = 60
_TO_BOUNDARY = 0.995


class SparseDescent:
    """Projected Newton steps, each with a sparse factorisation of its own.

    They finish at once from a start with nearly the right support, but from any other the support
    creeps outwards one neighbour at a time. So if the first few do not finish, an interior-point
    method, whose step count hardly depends on the problem, finds the support for them.
    """

    def __init__(self, net: ElasticNet, loss: LeastSquares) -> None:
        self._net, self._calls = net, 0
        columns = loss.design.whole()
        self._hessian = sparse.csc_array(columns.T @ columns + sparse.diags_array(net.diagonal))
        self._pull_at_zero = columns.T @ loss.target

    def improve(self, x: Vector, pull: Vector) -> None:
        """Move x towards the minimum in place, given the loss's negative gradient."""
        self._calls += 1
        l1 = self._net.l1
        if self._calls == _NEWTON_TRIES + 1 and l1[np.isfinite(l1)].any():
            self._restart(x)
        else:
            self._newton(x, unbalanced(x, pull, l1))

    def _newton(self, x: Vector, slope: Vector) -> None:
        net = self._net
        sides = net.sides(x, slope)
        free = (x != 0) | (net.l1 == 0) | (np.abs(slope) > NEGLIGIBLE_GAP * net.units)
        step = np.zeros(len(x))
        step[free] = qdldl.Solver(self._hessian[:, free][free]).solve(slope[free])
        for length in 0.5 ** np.arange(50):
            move = np.where((x + length * step) * sides < 0, -x, length * step)
            if move @ (slope - self._hessian @ move / 2) > 0:
                x += move
                return

    def _restart(self, x: Vector) -> None:
        # In these variables the Hessian has a unit diagonal and y has unit length.
        live = np.isfinite(self._net.l1)
        units, hessian = self._net.units[live], self._hessian[:, live][live]
        scale = sparse.diags_array(hessian.diagonal() ** -0.5)
        scaled = sparse.csc_array(scale @ hessian @ scale)
        found = _interior_point(
            scaled, self._pull_at_zero[live] / units, self._net.l1[live] / units
        )
        x[live] = found * units / hessian.diagonal()


def _interior_point(hessian: Matrix, pull: Vector, l1: Vector) -> Vector:
    """Minimise ½xᵀHx − pullᵀx + Σ l1ⱼ|xⱼ| by Mehrotra's predictor and corrector.

    A penalised xⱼ is the difference of two positive parts, whose multipliers (`slack`) tend to
    l1ⱼ ∓ (pull − Hx)ⱼ. An entry is zero at the end if its parts shrank faster than both slacks.
    """
    bound, side = l1 > 0, np.array([[1.0], [-1.0]])
    x, l1 = np.zeros(len(l1)), l1[bound]
    parts, slack = np.ones((2, len(l1))), np.stack([l1, l1])
    # Only the diagonal changes, so the order of elimination is worked out once.
    upper, diagonal = sparse.triu(hessian, format="csc"), hessian.diagonal()
    factor = qdldl.Solver(upper, upper=True)
    for _ in range(_INTERIOR_STEPS):
        products = parts * slack
        softness = np.zeros(len(x))
        softness[bound] = 1 / (parts / slack).sum(axis=0)
        upper.setdiag(diagonal + softness)
        factor.update(upper, upper=True)
        residual = pull - hessian @ x
        residual[bound] -= (slack[1] - slack[0]) / 2
        wanted = -products
        for _ in ("predictor", "corrector"):
            drift = (side * wanted / slack).sum(axis=0)
            right = residual.copy()
            right[bound] += softness[bound] * drift
            step = factor.solve(right)
            slack_step = -side * softness[bound] * (step[bound] - drift)
            parts_step = (wanted - parts * slack_step) / slack
            length = 1 / max(1, np.max(-parts_step / parts), np.max(-slack_step / slack))
            reached = np.mean((parts + length * parts_step) * (slack + length * slack_step))
            wanted = reached**3 / products.mean() ** 2 - products - parts_step * slack_step
        length *= _TO_BOUNDARY
        x += length * step
        parts, slack = parts + length * parts_step, slack + length * slack_step
        if np.max(np.minimum(parts, slack)) < 100 * NEGLIGIBLE_GAP:
            break
    x[bound] *= (parts > slack).any(axis=0)
    return x
