"""The lasso by proximal gradient steps, for a design that is cheap to apply but not to expand.

Greedy FISTA (Liang, Luo & Schönlieb 2022): full momentum, dropped whenever it points uphill. Its
time does not depend on the support, where that of an active-set method grows with the cube.
"""

import numpy as np

from sparse_lspi.arrays import Vector
from sparse_lspi.solvers.lasso.elastic_net import ElasticNet
from sparse_lspi.solvers.operators import Explicit, Product
from sparse_lspi.solvers.solution import ACCEPTED_GAP, unbalanced

_MOST_STEPS = 4000
_CHECK_EVERY = 20
_POWER_STEPS = 20
_STEP = 1.2  # Over the largest curvature. Full momentum is stable up to 4/3.


def descend_gradient(net: ElasticNet, design: Product, target: Vector, x: Vector) -> None:
    """Move x in place to within `ACCEPTED_GAP` of the minimum, or as near as the steps allow."""
    live = np.flatnonzero(np.isfinite(net.l1))
    design = Product(design.left, Explicit(design.right.columns(live)))
    l1, l2, units = net.l1[live], net.l2[live], net.units[live]

    def pull(at: Vector, y: Vector | float = target) -> Vector:
        return np.asarray(design.apply_transposed(y - design.apply(at)) - l2 * at)

    probe = np.random.default_rng(0).normal(size=len(live))
    for _ in range(_POWER_STEPS):
        probe = pull(probe / np.linalg.norm(probe) / units, 0.0) / units
    lengths = _STEP / (np.linalg.norm(probe) * units**2)
    reach = lengths * l1
    now = ahead = x[live]
    best = np.inf
    for step in range(_MOST_STEPS):
        if step % _CHECK_EVERY == 0:
            gap = np.max(np.abs(unbalanced(now, pull(now), l1)) / units)
            if gap < best:
                x[live], best = now, gap
            if gap < ACCEPTED_GAP:
                return
        moved = ahead + lengths * pull(ahead)
        moved -= np.clip(moved, -reach, reach)
        uphill = ((ahead - moved) / lengths) @ (moved - now) > 0
        now, ahead = moved, moved if uphill else 2 * moved - now
