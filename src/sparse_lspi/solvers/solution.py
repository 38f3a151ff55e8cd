"""What every solver returns, and how its distance from optimality is measured."""

from dataclasses import dataclass

import numpy as np

from sparse_lspi.arrays import Vector

ACCEPTED_GAP = 1e-7
"""A solution whose optimality gap is at most this counts as converged."""

NEGLIGIBLE_GAP = 1e-12
"""A violation of the optimality conditions that is not worth another step."""

NEARLY_SINGULAR = "the equations are too close to singular"

SINGULAR = 1e-13
"""A pivot or singular value this small, relative to its matrix, is rounding error."""


@dataclass(frozen=True)
class Solution:
    """A solver's answer.

    `optimality_gap` is the largest violation of the problem's optimality conditions, in units
    that do not change when the problem is rescaled. If it is too large, `obstacle` says why.
    """

    x: Vector
    optimality_gap: float
    steps: int
    obstacle: str

    @property
    def converged(self) -> bool:
        return self.optimality_gap <= ACCEPTED_GAP


def unbalanced(x: Vector, pull: Vector, l1: Vector) -> Vector:
    """The part of `pull`, a negative gradient, that the ℓ1 penalty does not cancel at x.

    It is zero exactly when pullⱼ = l1ⱼ·sign xⱼ on the support and |pullⱼ| ≤ l1ⱼ off it.
    """
    return pull - np.where(x == 0, np.clip(pull, -l1, l1), np.copysign(l1, x))


def times(penalty: float, weights: Vector) -> Vector:
    """penalty·weights, where an infinite weight excludes its entry even at penalty 0."""
    return np.where(np.isinf(weights), np.inf, penalty * np.nan_to_num(weights, posinf=0.0))
