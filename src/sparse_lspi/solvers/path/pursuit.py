"""Orthogonal matching pursuit on square equations."""

import numpy as np

from sparse_lspi.arrays import Vector
from sparse_lspi.solvers.path.square_system import SquareSystem
from sparse_lspi.solvers.solution import NEARLY_SINGULAR, NEGLIGIBLE_GAP, Solution, times


def pursue(equations: SquareSystem, weights: Vector, threshold: float, max_active: int) -> Solution:
    """Meet one more equation at a time until every residual is within threshold·weight.

    Unknowns of weight 0 come first, then always the one with the largest residual for its weight.
    """
    from sparse_lspi.solvers.path.active_system import ActiveSystem

    system, bounds = ActiveSystem(equations), times(threshold, weights)
    x, residual = np.zeros(len(weights)), equations.b
    untried = np.isfinite(weights) & (equations.scales > 0)
    while len(system.active) < max_active:
        wanted = untried & (
            (np.abs(residual) > bounds + NEGLIGIBLE_GAP * equations.units) | (weights == 0)
        )
        if not wanted.any():
            break
        scores = np.divide(
            np.abs(residual), weights, out=np.full(len(x), np.inf), where=weights > 0
        )
        j = int(np.argmax(np.where(wanted, scores, -1.0)))
        untried[j] = False
        system.fetch(j, scores)
        if system.append(j, any_sign=True):
            # A correction to the last answer, so that its rounding error is mended too.
            step, image = system.solve(residual)
            x, residual = x + step, residual - image
    bounds[system.active] = 0
    full = len(system.active) == max_active
    obstacle = f"it reached {max_active} active unknowns" if full else NEARLY_SINGULAR
    return Solution(x, equations.gap(x, bounds), len(system.active), obstacle)
