"""Exploring with a table, by acting as if whatever is little known were good."""

from dataclasses import replace

import numpy as np

from sparse_lspi.agent.policy import QFunction
from sparse_lspi.agent.targets import Targets
from sparse_lspi.bellman.projection import Projection
from sparse_lspi.solvers.linear.solve import solve_linear

_MOST_ITERATIONS = 20
_MOST_GAMMA = 0.999  # Hope must fade with distance, or there is no hurry to get anywhere.


def hopeful(projection: Projection, q: QFunction, gamma: float) -> QFunction:
    """Values that lead to untried actions from afar, and then favour those tried least.

    An untried action is taken to be a little better than the best one known anywhere. The most that
    is possible, as in R-max, would spend the budget on states that are hard to reach. A tried
    action gains one standard error of its estimate.
    """
    gamma = min(gamma, _MOST_GAMMA)
    counts = projection.moments.squares.ravel() * projection.count
    seen = counts > 0.5
    step = max(np.abs(segment.batch.rewards).mean() for segment in projection.segments) or 1.0
    top = q.weights[seen].max() + step
    above = top + step
    weights = q.weights
    for iteration in range(_MOST_ITERATIONS):
        previous = replace(q, weights=np.where(seen, weights, above))
        targets = Targets(previous, gamma, bounds=(-np.inf, top))
        equations, changed = projection.equations(targets, gamma)
        if iteration and not changed:
            break
        weights = solve_linear(equations.a, equations.b, np.zeros(len(weights))).x
    noise = np.sqrt(np.mean(equations.td_errors(weights) ** 2))
    bonus = noise / np.sqrt(np.maximum(counts, 1.0))
    return replace(q, weights=np.where(seen, weights + bonus, above + bonus.max()))
