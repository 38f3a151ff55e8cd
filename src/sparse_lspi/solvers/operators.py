"""Matrices as solvers see them: products and chosen columns, however they are stored."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sparse_lspi.arrays import Index, Matrix, Vector

SPARSE_FROM = 400
"""Below this many unknowns a dense factorisation beats a sparse one."""
_COLUMNS_AT_ONCE = 256


def dense(matrix: Matrix) -> NDArray[np.float64]:
    """The matrix as a numpy array."""
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, dtype=np.float64)


def lean(matrix: Matrix) -> Matrix:
    """A CSR or CSC array with the smallest indices that fit, since products wait on memory."""
    kind = sparse.get_index_dtype(maxval=max(matrix.nnz, *matrix.shape))
    parts = matrix.data, matrix.indices.astype(kind), matrix.indptr.astype(kind)
    return type(matrix)(parts, matrix.shape)


def squared_column_norms(matrix: Matrix) -> Vector:
    """The sum of squares down each column."""
    if sparse.issparse(matrix):
        return np.asarray(matrix.multiply(matrix).sum(axis=0), dtype=np.float64)
    if matrix.flags.f_contiguous:
        return np.asarray(np.vecdot(matrix.T, matrix.T))
    return np.asarray(np.einsum("ij,ij->j", matrix, matrix))


class Operator(ABC):
    """A linear map. `apply` and `apply_transposed` take a vector or a matrix."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @abstractmethod
    def apply(self, x: Matrix) -> Matrix: ...

    @abstractmethod
    def apply_transposed(self, y: Matrix) -> Matrix: ...

    def columns(self, index: Index) -> Matrix:
        """The chosen columns, dense or sparse."""
        return self.apply(sparse.eye_array(self.shape[1], format="csc")[:, index])

    def has_sparse_columns(self) -> bool:
        return bool(sparse.issparse(self.columns(np.arange(1))))

    def whole(self) -> Matrix:
        """Every column, dense or sparse."""
        return self.columns(np.arange(self.shape[1]))

    def column_blocks(self) -> Iterator[Matrix]:
        """Every column in order, a few hundred at a time."""
        every = np.arange(self.shape[1])
        return map(self.columns, np.split(every, every[_COLUMNS_AT_ONCE::_COLUMNS_AT_ONCE]))

    def column_norms(self) -> Vector:
        """The length of each column."""
        squares: Vector = np.concatenate(list(map(squared_column_norms, self.column_blocks())))
        return np.sqrt(squares)


@dataclass(frozen=True)
class Explicit(Operator):
    """A matrix that is held in memory. Sparse ones should be CSC."""

    matrix: Matrix

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape[0], self.matrix.shape[1]

    def apply(self, x: Matrix) -> Matrix:
        return self.matrix @ x

    def apply_transposed(self, y: Matrix) -> Matrix:
        return self._transposed @ y

    def columns(self, index: Index) -> Matrix:
        return self.matrix[:, index]

    def whole(self) -> Matrix:
        return self.matrix

    def column_norms(self) -> Vector:
        return np.sqrt(squared_column_norms(self.matrix))

    @cached_property
    def _transposed(self) -> Matrix:
        return self.matrix.T


@dataclass(frozen=True)
class Product(Operator):
    """`left @ right`, never multiplied out."""

    left: Operator
    right: Operator

    @property
    def shape(self) -> tuple[int, int]:
        return self.left.shape[0], self.right.shape[1]

    @property
    def is_low_rank(self) -> bool:
        """Whether the two factors hold fewer numbers than their product would."""
        return self.left.shape[1] * sum(self.shape) < self.shape[0] * self.shape[1]

    def apply(self, x: Matrix) -> Matrix:
        return self.left.apply(self.right.apply(x))

    def apply_transposed(self, y: Matrix) -> Matrix:
        return self.right.apply_transposed(self.left.apply_transposed(y))

    def columns(self, index: Index) -> Matrix:
        return self.left.apply(self.right.columns(index))

    def column_norms(self) -> Vector:
        if not (self.is_low_rank and isinstance(self.left, Explicit)):
            return super().column_norms()
        triangle = np.linalg.qr(dense(self.left.matrix), mode="r")
        return Product(Explicit(triangle), self.right).column_norms()


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """The loss ½‖design·x − target‖²."""

    design: Operator
    target: Vector

    @cached_property
    def column_norms(self) -> Vector:
        """The length of each column of the design, computed once."""
        return self.design.column_norms()
