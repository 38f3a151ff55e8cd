"""Cross-fitted linear regression with weights for each group of rows, such as each action's.

Each fold gets the weights that were fitted on the other folds. By default a ridge regression finds
what the groups share, and a second one what each adds. Their penalties maximise the marginal
likelihood (MacKay 1992), so there is nothing to tune.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from sparse_lspi.arrays import Array, Matrix
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.data.pieces import in_pieces
from sparse_lspi.evaluators.base import Evaluator
from sparse_lspi.offline.choices import FOLDS

_PENALTIES = np.geomspace(1e-9, 1e3, 37)  # Relative to the greatest eigenvalue.


@dataclass(frozen=True, eq=False)
class Design:
    """Case i has the features in row `rows[i]` of `phi`, and belongs to a group and a fold."""

    phi: Matrix
    rows: Array
    groups: Array
    folds: Array

    def times(self, weights: Array) -> Array:
        """Each case's prediction, from weights of shape (folds, groups, features)."""
        if not sparse.issparse(self.phi):
            return in_pieces(
                lambda rows, *at: np.vecdot(self.phi[rows], weights[at]),
                *(self.rows, self.folds, self.groups),
            )
        cells = sparse.coo_array(self.phi[self.rows])
        terms = cells.data * weights[self.folds[cells.row], self.groups[cells.row], cells.col]
        return np.bincount(cells.row, terms, len(self.rows))


class Regression:
    """On the cases of a `design`. Sparse features must be a table's, unless there is an evaluator.

    The groups come in `sets` of `size`, and only those of one set share anything.
    """

    def __init__(self, design: Design, sets: int, size: int, evaluator: Evaluator | None) -> None:
        self._evaluator, self._shape = evaluator, (FOLDS, sets, size)
        cells = design.folds * sets * size + design.groups
        counts = np.bincount(cells, minlength=FOLDS * sets * size)
        self._cases = np.split(np.argsort(cells, kind="stable"), np.cumsum(counts)[:-1])
        self._blocks = [design.phi[design.rows[cases]] for cases in self._cases]
        self._counts, self._is_table = self._of_others(counts), sparse.issparse(design.phi)
        self.converged = True

    def fit(self, targets: Array) -> Array:
        """Weights of shape (folds, groups, features), for targets whose mean is 0."""
        parts = [targets[cases] for cases in self._cases]
        if self._evaluator is not None:
            return self._by_evaluator(parts, self._evaluator)
        sums = self._of_others([y @ phi for y, phi in zip(parts, self._blocks, strict=True)])
        squares = self._of_others([y @ y for y in parts])
        together = (part.sum(axis=2, keepdims=True) for part in (sums, squares, self._counts))
        shared = _ridge(*self._spectra[0], *together)
        explained = self._grams * shared if self._is_table else np.matvec(self._grams, shared)
        left = squares - np.vecdot(shared, 2 * sums - explained)
        own = _ridge(*self._spectra[1], sums - explained, left, self._counts)
        return np.asarray((shared + own).reshape(FOLDS, -1, sums.shape[-1]))

    def _of_others(self, by_cell: Array | list[Array]) -> Array:
        """For each fold, the sum over the other folds."""
        cells = np.reshape(by_cell, self._shape + np.shape(by_cell[0]))
        return np.asarray(cells.sum(axis=0) - cells)

    @cached_property
    def _grams(self) -> Array:
        """ΦᵀΦ, or for a table its diagonal."""
        return self._of_others([b.sum(axis=0) if self._is_table else b.T @ b for b in self._blocks])

    @cached_property
    def _spectra(self) -> list[tuple[Array, Array | None]]:
        """The eigenvalues and eigenvectors of each set's ΦᵀΦ, and of each group's."""
        grams = self._grams.sum(axis=2, keepdims=True), self._grams
        return [(gram, None) if self._is_table else np.linalg.eigh(gram) for gram in grams]

    def _by_evaluator(self, parts: list[Array], evaluator: Evaluator) -> Array:
        groups = len(parts) // FOLDS
        weights = np.zeros((FOLDS, groups, self._blocks[0].shape[1]))
        stack = sparse.vstack if self._is_table else np.vstack
        for fold, group in np.argwhere(self._counts.reshape(FOLDS, groups)):
            cells = [other * groups + group for other in range(FOLDS) if other != fold]
            phi = stack([self._blocks[cell] for cell in cells])
            y = np.concatenate([parts[cell] for cell in cells])
            estimate = evaluator.solve(BellmanSystem.from_features(phi, 0 * phi, y, 0.0), None)
            weights[fold, group] = estimate.weights
            self.converged &= bool(estimate.converged)
        return weights


def _ridge(values: Array, vectors: Array | None, sums: Array, squares: Array, n: Array) -> Array:
    """A stack of regressions, from the spectrum of ΦᵀΦ, Φᵀy, yᵀy and the number of cases."""
    values = np.maximum(values, 0.0)
    turned = sums if vectors is None else np.vecmat(sums, vectors)
    top, costs = np.maximum(values.max(axis=-1, keepdims=True), 1e-30), []
    for penalty in _PENALTIES:
        unexplained = squares - (turned**2 / (values + penalty * top)).sum(axis=-1)
        misfit = n * np.log(np.maximum(unexplained, 1e-14 * np.abs(squares) + 1e-300))
        costs.append(misfit + np.log1p(values / (penalty * top)).sum(axis=-1))
    shrunk = turned / (values + _PENALTIES[np.argmin(costs, axis=0)][..., None] * top)
    return np.asarray(shrunk if vectors is None else np.matvec(vectors, shrunk))
