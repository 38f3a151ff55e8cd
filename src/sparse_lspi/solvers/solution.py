"""What every solver returns."""

from dataclasses import dataclass

from sparse_lspi.solvers.operators import Vector

ACCEPTED_GAP = 1e-7
"""A solution whose optimality gap is at most this counts as converged."""


@dataclass(frozen=True)
class Solution:
    """A solver's answer.

    `optimality_gap` is the largest violation of the problem's optimality conditions, in units
    that do not change when the problem is rescaled.
    """

    x: Vector
    optimality_gap: float
    steps: int

    @property
    def converged(self) -> bool:
        return self.optimality_gap <= ACCEPTED_GAP
