"""Whiteners: operators W with WᵀW = (M + diag ridge)⁻¹, a generalised inverse where singular.

The columns of A and b lie in the range of M, so every generalised inverse gives the same projection
as the pseudo-inverse.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from sparse_lspi.arrays import Array, Matrix, Vector
from sparse_lspi.solvers.operators import Explicit, Operator, Product, dense, lean

_LEAST_SPARSE_RIDGE = 1e-10  # QDLDL cannot drop dependent columns, so M is made definite.
_PROBES = 256
_PANEL = 128
_MOST_INVERSE = 1e5  # With a larger entry in the inverse factor, a column may be dependent.


@dataclass(frozen=True, eq=False)
class BlockWhitener(Operator):
    """For each diagonal block of M, the inverse Cholesky factor of its independent columns.

    A matrix is multiplied in the precision that the `inverses` have.
    """

    inverses: list[Array]
    columns_kept: list[Array]
    size: int

    @property
    def shape(self) -> tuple[int, int]:
        return sum(map(len, self.inverses)), self.size

    def apply(self, x: Matrix) -> Matrix:
        x = dense(x)
        wide = x.reshape(len(x), -1).T
        if x.ndim == 2:
            wide = wide.astype(self.inverses[0].dtype, copy=False)
        out = np.empty((len(wide), self.shape[0]), wide.dtype)
        for rows, inverse, kept in zip(self._rows(), self.inverses, self.columns_kept, strict=True):
            in_order = len(kept) and (np.diff(kept) == 1).all()
            chosen = wide[:, kept[0] :] if in_order else wide.take(kept, axis=1)
            # By panels, which skips most of the triangle's zeros and, unlike dtrmm, copies nothing.
            for start in range(0, len(kept), _PANEL):
                end = min(start + _PANEL, len(kept))
                np.matmul(chosen[:, :end], inverse[start:end, :end].T, out[:, rows][:, start:end])
        return dense(out.T) if x.ndim == 2 else out[0]

    def apply_transposed(self, y: Matrix) -> Matrix:
        out = np.zeros((self.size, *y.shape[1:]))
        for rows, inverse, kept in zip(self._rows(), self.inverses, self.columns_kept, strict=True):
            out[kept] = inverse.T @ y[rows]
        return out

    def _rows(self) -> list[slice]:
        ends = np.cumsum([len(kept) for kept in self.columns_kept])
        return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


@dataclass(frozen=True, eq=False)
class SparseWhitener(Operator):
    """W = diag(scale)·L⁻¹·P, from a sparse factorisation PMPᵀ = L·diag(scale)⁻²·Lᵀ.

    P picks the rows in `order`, and leaves out the features that were never active.
    """

    below: Matrix
    """L below its diagonal, in CSC form."""
    scale: Vector
    order: Array
    size: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.scale), self.size

    def apply(self, x: Matrix) -> Matrix:
        from sparse_lspi.solvers.linear.triangular import solve_lower  # Loads numba.

        solved = self._solved(solve_lower, dense(x[self.order]))
        return (solved.T * self.scale).T

    def apply_transposed(self, y: Matrix) -> Matrix:
        from sparse_lspi.solvers.linear.triangular import solve_transposed

        out = np.zeros((self.size, *y.shape[1:]))
        out[self.order] = self._solved(solve_transposed, (dense(y).T * self.scale).T)
        return out

    def _solved(self, solve: Callable[..., None], right: Array) -> Array:
        x = np.array(right.reshape(len(right), -1), order="C")
        solve(self.below.indptr, self.below.indices, self.below.data, x)
        return x.reshape(right.shape)


@dataclass(frozen=True)
class SketchedProduct(Product):
    """A product too large to expand, whose column norms are estimated to about 5%."""

    def column_norms(self) -> Vector:
        if self.shape[1] <= 4 * _PROBES:
            return super().column_norms()
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (self.shape[0], _PROBES))
        norms, filled = np.zeros(self.shape[1]), np.flatnonzero(self.right.column_norms())
        sums = self.right.columns(filled).T @ self.left.apply_transposed(signs)
        norms[filled] = np.sqrt(np.vecdot(sums, sums) / _PROBES)
        return norms


def whitener(m: Matrix, ridge: Vector, precision: type = float) -> Operator:
    """Factorise M + diag(ridge), given as a sparse matrix or as its dense diagonal blocks."""
    if sparse.issparse(m):
        return _sparse_whitener(m, ridge)
    inverses, columns_kept = list[Array](), list[Array]()
    for block, extra in enumerate(ridge.reshape(len(m), -1)):
        diagonal = m[block].diagonal() + extra
        scale = _inverse_root(diagonal)  # So that rank is judged whatever the features' units.
        unit = m[block] * scale * scale[:, None]
        np.fill_diagonal(unit, diagonal > 0)
        inverse, kept = _inverse_factor(unit)
        inverses.append((inverse * scale[kept]).astype(precision))
        columns_kept.append(kept + block * len(diagonal))
    return BlockWhitener(inverses, columns_kept, len(ridge))


def whitened(white: Operator, matrix: Matrix) -> Operator:
    """W·matrix, multiplied out unless that would turn a sparse matrix into a dense one."""
    if isinstance(white, SparseWhitener):
        # Most of a large basis may never be active, so the inner factors leave that part out.
        rows = sparse.csr_array(matrix)[white.order]
        used, count = np.flatnonzero(rows.count_nonzero(axis=0)), len(white.order)
        inner = Product(
            replace(white, order=np.arange(count), size=count),
            Explicit(lean(rows[:, used].tocsc())),
        )
        return SketchedProduct(inner, Explicit(sparse.eye_array(rows.shape[1], format="csc")[used]))
    product = white.apply(matrix)
    return Explicit(sparse.csc_array(product) if sparse.issparse(product) else product)


def _inverse_factor(unit: Array) -> tuple[Array, Array]:
    """L⁻¹ for the independent columns, and those columns, which keep their order if all are."""
    factor, failed = lapack.dpotrf(unit.T, lower=True)
    if not failed:
        inverse = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        if np.abs(inverse).max() < _MOST_INVERSE:
            return inverse, np.arange(len(unit))
    factor, pivots, rank, _ = lapack.dpstrf(unit.T, lower=True, overwrite_a=True)
    inverse = lapack.dtrtri(factor[:rank, :rank], lower=True)[0] if rank else np.empty((0, 0))
    return np.tril(inverse), pivots[:rank] - 1


def _sparse_whitener(m: Matrix, ridge: Vector) -> Operator:
    diagonal = m.diagonal()
    if m.count_nonzero() == np.count_nonzero(diagonal):
        return Explicit(sparse.diags_array(_inverse_root(diagonal + ridge), format="csc"))
    from qdldl import Solver

    seen = np.flatnonzero(diagonal > 0)
    extra = np.maximum(ridge, _LEAST_SPARSE_RIDGE * diagonal)
    definite = sparse.csc_array(m + sparse.diags_array(extra))[:, seen][seen]
    below, pivots, order = Solver(definite).factors()
    below = sparse.csc_array(below)
    return SparseWhitener(below, _inverse_root(pivots), seen[order], len(diagonal))


def _inverse_root(values: Vector) -> Vector:
    return np.divide(1.0, np.sqrt(np.abs(values)), out=np.zeros(len(values)), where=values > 0)
