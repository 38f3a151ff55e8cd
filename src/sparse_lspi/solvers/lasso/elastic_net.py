"""The elastic-net problem, in the form its descent methods share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparse_lspi.arrays import Vector
from sparse_lspi.solvers.operators import LeastSquares
from sparse_lspi.solvers.solution import SINGULAR


@dataclass(frozen=True)
class ElasticNet:
    """½‖Cx − y‖² + Σ l1ⱼ|xⱼ| + ½ Σ l2ⱼ xⱼ².

    A violation of the optimality conditions is measured in `units`: the length of its column
    times that of y. `curvature` is the Hessian's diagonal.

    Newton steps add `diagonal` to CᵀC: l2, and enough to make dependent columns factorisable.
    That shortens the steps but does not move the minimum.
    """

    l1: Vector
    l2: Vector
    units: Vector
    curvature: Vector

    @classmethod
    def of(cls, loss: LeastSquares, l1: Vector | float, l2: Vector | float) -> "ElasticNet":
        norms = loss.column_norms
        if not (np.isfinite(norms).all() and np.isfinite(loss.target).all()):
            raise ValueError("the problem holds NaN or infinity; is the data's scale enormous?")
        if np.isnan(l1).any() or not np.isfinite(l2).all():
            raise ValueError("penalties must be numbers; is the data's scale enormous?")
        if np.any(l1 < 0) or np.any(l2 < 0):
            raise ValueError("penalties must not be negative")
        curvature = np.where(norms > 0, norms**2 + l2, 1.0)
        return cls(
            l1=np.where(norms > 0, l1, np.inf),
            l2=np.broadcast_to(l2, norms.shape),
            units=np.sqrt(curvature) * (np.linalg.norm(loss.target) or 1.0),
            curvature=curvature,
        )

    @cached_property
    def diagonal(self) -> Vector:
        return self.l2 + SINGULAR * self.curvature

    def sides(self, x: Vector, slope: Vector) -> Vector:
        """The side of zero each entry is on or is pulled to; 0 where crossing costs nothing."""
        return np.asarray(np.sign(np.where(x == 0, slope, x)) * (self.l1 > 0))
