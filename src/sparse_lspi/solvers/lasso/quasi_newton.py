"""The lasso by quasi-Newton steps, for a design that is cheap to apply but not to expand.

L-BFGS that keeps each entry on its side of zero, after Andrew & Gao (2007). Its time does not
depend on the support, where that of an active-set method grows with the cube.
"""

from collections import deque

import numpy as np

from sparse_lspi.arrays import Vector
from sparse_lspi.solvers.lasso.elastic_net import ElasticNet
from sparse_lspi.solvers.operators import Explicit, Product
from sparse_lspi.solvers.solution import ACCEPTED_GAP, unbalanced

_MOST_STEPS = 4000
_REMEMBERED = 10
_LENGTHS = 0.5 ** np.arange(40)


def descend_quasi_newton(net: ElasticNet, design: Product, pull: Vector, x: Vector) -> None:
    """Move x in place to within `ACCEPTED_GAP` of the minimum, or as near as the steps allow.

    `pull` is the loss's negative gradient at x.
    """
    live = np.flatnonzero(np.isfinite(net.l1))
    design = Product(design.left, Explicit(design.right.columns(live)))
    net = ElasticNet(net.l1[live], net.l2[live], net.units[live], net.curvature[live])
    now, pull = x[live], pull[live]
    pairs = deque[tuple[Vector, Vector, float]](maxlen=_REMEMBERED)
    metric = 1 / net.curvature
    for _ in range(_MOST_STEPS):
        slope = unbalanced(now, pull, net.l1)
        if np.max(np.abs(slope) / net.units) < 0.9 * ACCEPTED_GAP:
            break
        free, sides = (now != 0) | (slope != 0), net.sides(now, slope)
        step = free * _inverse_times(slope, pairs, free * metric)
        for length in _LENGTHS:
            move = np.where((now + length * step) * sides < 0, -now, length * step)
            image = design.apply(move)
            curvature = float(image @ image + move @ (net.l2 * move))
            if 2 * slope @ move > curvature:  # The objective falls.
                break
        else:
            break
        change = design.apply_transposed(image) + net.l2 * move
        now, pull = now + move, pull - change
        if curvature and (free * change).any():
            pairs.append((move, change, curvature))
            metric = _updated(metric, move, free * change, curvature)
    x[live] = now


def _updated(metric: Vector, move: Vector, change: Vector, curvature: float) -> Vector:
    """The diagonal of a rescaled BFGS update (Gilbert & Lemaréchal 1989)."""
    diagonal = change @ (metric * change) / curvature / metric
    pushed = diagonal * move
    return 1 / (diagonal + change**2 / curvature - pushed**2 / (pushed @ move))


def _inverse_times(
    slope: Vector, pairs: deque[tuple[Vector, Vector, float]], metric: Vector
) -> Vector:
    """The two-loop recursion, over past moves, their changes of gradient, and their products."""
    step, shares = slope.copy(), []
    for move, change, curvature in reversed(pairs):
        shares.append(move @ step / curvature)
        step -= shares[-1] * change
    step *= metric
    for (move, change, curvature), share in zip(pairs, reversed(shares), strict=True):
        step += (share - change @ step / curvature) * move
    return step
