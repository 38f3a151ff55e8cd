"""Square equations whose residual an ℓ1 penalty holds within bounds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparse_lspi.arrays import Index, Matrix, Vector
from sparse_lspi.solvers.operators import LeastSquares, Operator, dense
from sparse_lspi.solvers.solution import unbalanced


@dataclass(frozen=True, eq=False)
class SquareSystem:
    """(A + diag ridge)·x = b, where A need not be symmetric.

    `scales` gives each unknown's natural size, such that Aᵢⱼ is of the order of scaleᵢ·scaleⱼ.
    """

    a: Operator
    b: Vector
    scales: Vector
    ridge: Vector
    symmetric: bool = False

    @classmethod
    def normal(cls, loss: LeastSquares, ridge: Vector) -> "SquareSystem":
        """The normal equations of a least-squares problem."""
        b = loss.design.apply_transposed(loss.target)
        return cls(_Normal(loss.design), b, loss.column_norms, ridge, symmetric=True)

    @cached_property
    def units(self) -> Vector:
        """The size against which each entry of a residual is judged."""
        scales = np.where(self.scales > 0, self.scales, 1.0)
        return scales * (float(np.max(np.abs(self.b) / scales)) or 1.0)

    @cached_property
    def is_sparse(self) -> bool:
        return self.a.has_sparse_columns()

    @cached_property
    def is_dominant(self) -> bool:
        """Whether A is sparse, and each diagonal entry outweighs the rest of its row."""
        if not self.is_sparse:
            return False
        whole, live = self.a.whole(), self.scales > 0
        margins = 2 * whole.diagonal() + self.ridge - (1 + 1e-9) * (abs(whole) @ live)
        return bool((margins[live] > 0).all())

    def apply(self, x: Vector) -> Vector:
        return np.asarray(self.a.apply(x) + self.ridge * x)

    def residual(self, x: Vector) -> Vector:
        return self.b - self.apply(x)

    def columns(self, index: Index) -> Matrix:
        """A dense copy of the chosen columns, ridge included."""
        columns = np.array(dense(self.a.columns(index)))
        columns[index, np.arange(len(index))] += self.ridge[index]
        return columns

    def gap(self, x: Vector, l1: Vector) -> float:
        """How far the residual is from l1·sign x on the support, and from within ±l1 off it."""
        return float(np.max(np.abs(unbalanced(x, self.residual(x), l1)) / self.units))


@dataclass(frozen=True)
class _Normal(Operator):
    design: Operator

    @property
    def shape(self) -> tuple[int, int]:
        return self.design.shape[1], self.design.shape[1]

    def apply(self, x: Matrix) -> Matrix:
        return self.design.apply_transposed(self.design.apply(x))

    def apply_transposed(self, y: Matrix) -> Matrix:
        return self.apply(y)

    def columns(self, index: Index) -> Matrix:
        return self.design.apply_transposed(self.design.columns(index))
