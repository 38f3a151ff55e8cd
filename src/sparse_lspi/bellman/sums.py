"""Running sums of outer products of features, held by blocks or as sparse matrices."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from sparse_lspi.arrays import Array, Matrix, Vector
from sparse_lspi.bellman.segment import NOWHERE, Segment, differ, has_action
from sparse_lspi.features.layouts.layout import Design, StateDesign

# With few actions, rows that move between the same two actions share one product. With more, such
# groups are too many and too small, and leaving and entering are summed apart.
_MOST_BLOCKS_TO_PAIR = 4
_ROWS_AT_ONCE = 1024  # Enough for a fast dense product, and few enough to stay in the cache.
_THIN_ROWS = 256  # BLAS copies the factors of a larger product, which slows a thin one.
_SINGLE = np.finfo(np.float32)

Rows: TypeAlias = Callable[[Array], Matrix]


@dataclass(frozen=True, eq=False)
class Side:
    """One factor of an outer product: the features of a segment's states at the given actions."""

    segment: Segment
    design: Design
    actions: Array

    def expanded(self) -> "Side":
        """The same side with the features of its actions computed once, for several uses."""
        if isinstance(self.design, StateDesign):
            return self
        return replace(self, design=StateDesign(self.design.rows(slice(None), self.actions)))

    @cached_property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self.rows(np.arange(1))))

    def rows(self, index: Array) -> Matrix:
        return self.design.rows(index, self.actions[index])

    def blocks(self, index: Array) -> Array:
        return self.segment.blocks_of(self.actions[index])

    def spread(self, index: Array) -> Matrix:
        """Rows `index` as a CSR array over all the weights, each in its own block."""
        rows, layout = sparse.csr_array(self.rows(index)), self.segment.layout
        size = rows.shape[1]
        columns = rows.indices + np.repeat(self.blocks(index) * size, np.diff(rows.indptr))
        return sparse.csr_array(
            (rows.data, columns, rows.indptr), (len(index), layout.blocks * size)
        )

    def total(self, values: Array) -> Array:
        """Σ valuesᵢ φᵢ, weighted, over the rows that have an action; several if `values` is 2-D."""
        values = self.segment.weighted(np.where(has_action(self.actions), values, 0.0))
        actions, (*several, n) = np.maximum(self.actions, 0), values.shape
        by_block = np.zeros((*several, self.segment.layout.blocks, n))
        by_block[..., self.segment.blocks_of(actions), np.arange(n)] = values
        factors, rows = by_block.reshape(-1, n), self.design.rows(slice(None), actions)
        step = n if sparse.issparse(rows) else _THIN_ROWS
        totals = sum(factors[:, at : at + step] @ rows[at : at + step] for at in range(0, n, step))
        return np.reshape(totals, (*several, -1))

    def weights(self, index: Array) -> Vector:
        weights = self.segment.weights
        return np.ones(len(index)) if weights is None else weights[index]


class BlockSums:
    """Σ φφᵀ (`squares`, block diagonal) or Σ φφ′ᵀ (`cross`), as dense k×k blocks.

    If `quick`, the dense products for `cross` are taken in single precision and summed in double,
    as long as `squares` shows that the features can bear the rounding.
    """

    def __init__(self, blocks: int, size: int, quick: bool = False) -> None:
        self.squares = np.zeros((blocks, size, size))
        self.cross = np.zeros((blocks, blocks, size, size))
        self._quick = quick

    @cached_property
    def precision(self) -> type:
        """The type in which the products for `cross` are taken."""
        return np.float32 if self._quick and all(map(_bears_rounding, self.squares)) else float

    def add_squares(self, side: Side, sign: float = 1.0) -> None:
        vars(self).pop("precision", None)
        live = np.flatnonzero(has_action(side.actions))
        for (block,), index in _groups(live, side.blocks(live)):
            _add_product(self.squares[block], side, None, index, sign, float)

    def move(self, left: Side, old: Side, new: Side) -> None:
        """Replace φ·φ′(old action) by φ·φ′(new action) wherever the two differ."""
        changed = np.flatnonzero(differ(old.actions, new.actions))
        kind = self.precision
        if 1 < len(self.squares) <= _MOST_BLOCKS_TO_PAIR and not left.is_sparse:
            before, after = old.actions[changed], new.actions[changed]
            pairs = left.blocks(changed), np.minimum(before, after), np.maximum(before, after)
            for (block, low, high), index in _groups(changed, *pairs):
                signs = np.where(new.actions[index] == high, 1.0, -1.0)
                product = np.zeros_like(self.squares[block])
                _add_product(product, left, new.rows, index, signs, kind)
                self.cross[block, high] += product
                if low != NOWHERE:
                    self.cross[block, low] -= product
            return
        if len(self.squares) == 1:
            # Shared weights: one product with the difference, in which much cancels if sparse.
            both = has_action(old.actions[changed]) & has_action(new.actions[changed])
            if len(index := changed[both]):
                _add_product(
                    self.cross[0, 0], left, lambda at: new.rows(at) - old.rows(at), index, 1.0, kind
                )
            changed = changed[~both]
        for right, sign in ((old, -1.0), (new, 1.0)):
            live = changed[has_action(right.actions[changed])]
            for at, index in _groups(live, left.blocks(live), right.blocks(live)):
                _add_product(self.cross[at], left, right.rows, index, sign, kind)

    def clear(self, gone: Array) -> None:
        """Zero the sums over φ for the weights marked `gone`."""
        gone = gone.reshape(len(self.squares), -1)
        self.squares[gone] = self.squares.transpose(0, 2, 1)[gone] = 0.0
        self.cross.transpose(0, 2, 1, 3)[gone] = 0.0

    def diagonal(self) -> Vector:
        return np.array(np.einsum("aii->ai", self.squares)).ravel()

    def combine(self, of_squares: float, of_cross: float) -> Matrix:
        """`of_squares`·squares + `of_cross`·cross as one new matrix, in Fortran order."""
        blocks, size, _ = self.squares.shape
        whole = np.empty((blocks * size, blocks * size), order="F")
        grid = whole.T.reshape(blocks, size, blocks, size)
        np.multiply(self.cross.transpose(1, 3, 0, 2), of_cross, out=grid)
        for block in range(blocks):
            grid[block, :, block] += of_squares * self.squares[block]
        return whole


class SparseSums:
    """The same sums for sparse features, in memory that follows their nonzeros."""

    precision = float

    def __init__(self, blocks: int, size: int) -> None:
        self.squares = sparse.csc_array((blocks * size, blocks * size))
        self.cross = self.squares.copy()

    def add_squares(self, side: Side, sign: float = 1.0) -> None:
        live = np.flatnonzero(has_action(side.actions))
        self.squares = self.squares + sign * _sparse_product(side, side, live)

    def move(self, left: Side, old: Side, new: Side) -> None:
        changed = np.flatnonzero(differ(old.actions, new.actions))
        for right, sign in ((old, -1.0), (new, 1.0)):
            live = changed[has_action(right.actions[changed])]
            if len(live):
                self.cross = self.cross + sign * _sparse_product(left, right, live)

    def clear(self, gone: Array) -> None:
        keep = sparse.diags_array(1.0 - gone, format="csc")
        self.squares, self.cross = keep @ self.squares @ keep, keep @ self.cross

    def diagonal(self) -> Vector:
        return np.asarray(self.squares.diagonal())

    def combine(self, of_squares: float, of_cross: float) -> Matrix:
        return sparse.csc_array(of_squares * self.squares + of_cross * self.cross)


Sums: TypeAlias = BlockSums | SparseSums


def _groups(index: Array, *keys: Array) -> Iterator[tuple[tuple[int, ...], Array]]:
    """Split `index` into the runs that agree in every key."""
    if len(index) == 0:
        return
    code = np.ravel_multi_index([key + 1 for key in keys], [key.max() + 2 for key in keys])
    order = np.argsort(code.astype(np.min_scalar_type(code.max())), kind="stable")
    for run in np.split(order, np.flatnonzero(np.diff(code[order])) + 1):
        yield tuple(int(key[run[0]]) for key in keys), index[run]


def _add_product(
    out: Array, left: Side, right: Rows | None, index: Array, signs: Vector | float, kind: type
) -> None:
    """Add Σ sign·weight·φψᵀ over the rows in `index`, where ψ is `right`'s row or else φ again."""
    weights = signs * left.weights(index)
    if left.is_sparse:
        from sparse_lspi.bellman.sparse_products import add_product  # Loads numba.

        rows = left.rows(index)
        add_product(out, rows, rows if right is None else right(index), weights)
        return
    count = round(len(index) / max(_ROWS_AT_ONCE, 2 * len(out))) or 1
    for part, factors in zip(*(np.array_split(a, count) for a in (index, weights)), strict=True):
        rows = left.rows(part).astype(kind, copy=False)
        others = rows if right is None else right(part).astype(kind, copy=False)
        if (factors != 1).any():
            rows = np.multiply(rows, factors.astype(kind)[:, None], None if right is None else rows)
        out += rows.T @ others


def _bears_rounding(squares: Array) -> bool:
    """Whether no direction of the features is so weak that single precision would blur it.

    On features of unit size, rounding moves a k×k sum by about √k·eps at most in any direction.
    """
    diagonal = squares.diagonal()
    if not _SINGLE.tiny / _SINGLE.eps**2 < diagonal.min() <= diagonal.max() < _SINGLE.max / 4:
        return False
    least = 4 * np.sqrt(len(squares)) * float(_SINGLE.eps) * diagonal
    return not lapack.dpotrf((squares - np.diag(least)).T, overwrite_a=True)[1]


def _sparse_product(left: Side, right: Side, index: Array) -> Matrix:
    return left.spread(index).T @ (sparse.diags_array(left.weights(index)) @ right.spread(index))
