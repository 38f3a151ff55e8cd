"""Square linear systems that may be singular."""

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack

from sparse_lspi.arrays import Matrix, Vector
from sparse_lspi.solvers.linear.dominant import solve_dominant
from sparse_lspi.solvers.operators import SPARSE_FROM, Operator, Product, dense
from sparse_lspi.solvers.solution import SINGULAR, Solution

_REFINEMENTS = 30


def solve_linear(a: Operator, b: Vector, ridge: Vector | float = 0.0) -> Solution:
    """Solve (a + diag ridge)·x = b. A singular system gets its least-norm least-squares answer.

    The optimality gap is the residual's length over that of `b`, so a system with no solution is
    reported as not converged.
    """
    diagonal = np.broadcast_to(np.asarray(ridge, dtype=np.float64), b.shape)
    if isinstance(a, Product) and a.is_low_rank:
        x = _solve_low_rank(dense(a.left.whole()), dense(a.right.whole()), b, diagonal)
    elif sparse.issparse(matrix := a.whole()) and len(b) >= SPARSE_FROM:
        x = _solve_sparse(sparse.csc_array(matrix + sparse.diags_array(diagonal)), b)
    else:
        x = _solve_dense(dense(matrix) + np.diag(diagonal), b)
    residual = a.apply(x) + diagonal * x - b
    gap = float(np.linalg.norm(residual) / (np.linalg.norm(b) or 1.0))
    return Solution(x, gap, 1, "the equations have no solution; this is the least-squares one")


def _solve_dense(matrix: Matrix, b: Vector) -> Vector:
    # With a unit diagonal, so that unknowns in very different units do not look singular.
    diagonal = np.abs(matrix.diagonal())
    scale = np.where(diagonal > 0, diagonal, 1.0) ** -0.5
    scaled = scale[:, None] * matrix * scale
    lu, pivots, info = lapack.dgetrf(scaled)
    if info == 0 and lapack.dgecon(lu, linalg.norm(scaled, 1))[0] > SINGULAR:
        return np.asarray(scale * lapack.dgetrs(lu, pivots, scale * b)[0])
    return _least_norm(matrix, b)


def _least_norm(matrix: Matrix, b: Matrix) -> Vector:
    return np.asarray(linalg.lstsq(matrix, b, cond=SINGULAR, lapack_driver="gelsy")[0])


def _solve_sparse(matrix: Matrix, b: Vector) -> Vector:
    """Iterated Tikhonov regularisation, which tends to the least-norm answer.

    Each step factorises nothing new and works on the augmented system, whose condition number
    is that of the matrix and not its square.
    """
    from scipy.sparse.linalg import splu

    if (x := solve_dominant(matrix, b)) is not None:
        return x
    size = len(b)
    damping = 1e-9 * (abs(matrix).max() or 1.0) * sparse.eye_array(size)
    factor = splu(sparse.block_array([[damping, matrix], [matrix.T, -damping]], format="csc"))
    x, residual = np.zeros(size), b
    for _ in range(_REFINEMENTS):
        x += factor.solve(np.concatenate([residual, np.zeros(size)]))[size:]
        before, residual = np.linalg.norm(residual), b - matrix @ x
        if np.linalg.norm(residual) >= 0.9 * before:
            break
    return x


def _solve_low_rank(left: Matrix, right: Matrix, b: Vector, diagonal: Vector) -> Vector:
    """Solve (left·right + diag)·x = b without forming a matrix of its size."""
    bare = diagonal == 0
    if bare.all():
        reachable, of_left = linalg.qr_multiply(left, b)
        basis, of_right = linalg.qr(right.T, mode="economic")
        return np.asarray(basis @ _least_norm(of_left @ of_right.T, reachable))
    # With u = right·x, the entries that have a ridge follow from u, which leaves a small system
    # in u and the entries that have none.
    inverse = np.divide(1.0, diagonal, out=np.zeros_like(b), where=~bare)
    scaled = right * inverse
    small = np.block(
        [
            [np.eye(len(right)) + scaled @ left, -right[:, bare]],
            [left[bare], np.zeros((bare.sum(), bare.sum()))],
        ]
    )
    answer = _solve_dense(small, np.concatenate([scaled @ b, b[bare]]))
    x = inverse * (b - left @ answer[: len(right)])
    x[bare] = answer[len(right) :]
    return np.asarray(x)
