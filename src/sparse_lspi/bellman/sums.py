"""Running sums of outer products of features, held by blocks or as sparse matrices."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from scipy import sparse

from sparse_lspi.arrays import Array, Matrix, Vector
from sparse_lspi.bellman.segment import NOWHERE, Segment, differ, has_action
from sparse_lspi.features.layouts.layout import Design, StateDesign

# With few actions, rows that move between the same two actions share one product. With more, such
# groups are too many and too small, and leaving and entering are summed apart.
_MOST_BLOCKS_TO_PAIR = 4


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

    def total(self, values: Vector) -> Vector:
        """Σ valuesᵢ φᵢ, weighted, over the rows that have an action."""
        values = self.segment.weighted(np.where(has_action(self.actions), values, 0.0))
        actions = np.maximum(self.actions, 0)
        by_block = np.zeros((self.segment.layout.blocks, len(values)))
        by_block[self.segment.blocks_of(actions), np.arange(len(values))] = values
        return np.asarray(by_block @ self.design.rows(slice(None), actions)).ravel()

    def weights(self, index: Array) -> Vector:
        return self.segment.weighted(np.ones(len(self.actions)))[index]


class BlockSums:
    """Σ φφᵀ (`squares`, block diagonal) or Σ φφ′ᵀ (`cross`), as dense k×k blocks."""

    def __init__(self, blocks: int, size: int) -> None:
        self.squares = np.zeros((blocks, size, size))
        self.cross = np.zeros((blocks, blocks, size, size))

    def add_squares(self, side: Side, sign: float = 1.0) -> None:
        live = np.flatnonzero(has_action(side.actions))
        for (block,), index in _groups(live, side.blocks(live)):
            rows = side.rows(index)
            _add_product(self.squares[block], rows, rows, sign * side.weights(index))

    def move(self, left: Side, old: Side, new: Side) -> None:
        """Replace φ·φ′(old action) by φ·φ′(new action) wherever the two differ."""
        changed = np.flatnonzero(differ(old.actions, new.actions))
        if 1 < len(self.squares) <= _MOST_BLOCKS_TO_PAIR and not sparse.issparse(
            left.design.matrix
        ):
            before, after = old.actions[changed], new.actions[changed]
            pairs = left.blocks(changed), np.minimum(before, after), np.maximum(before, after)
            for (block, low, high), index in _groups(changed, *pairs):
                signs = np.where(new.actions[index] == high, 1.0, -1.0) * left.weights(index)
                rows = left.rows(index)
                if (signs != 1).any():
                    rows *= signs[:, None]
                product = rows.T @ new.rows(index)
                self.cross[block, high] += product
                if low != NOWHERE:
                    self.cross[block, low] -= product
            return
        if len(self.squares) == 1:
            # Shared weights: one product with the difference, in which much cancels if sparse.
            both = has_action(old.actions[changed]) & has_action(new.actions[changed])
            if len(index := changed[both]):
                step = new.rows(index) - old.rows(index)
                _add_product(self.cross[0, 0], left.rows(index), step, left.weights(index))
            changed = changed[~both]
        for right, sign in ((old, -1.0), (new, 1.0)):
            live = changed[has_action(right.actions[changed])]
            for at, index in _groups(live, left.blocks(live), right.blocks(live)):
                weights = sign * left.weights(index)
                _add_product(self.cross[at], left.rows(index), right.rows(index), weights)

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


def _add_product(out: Array, left: Matrix, right: Matrix, weights: Vector) -> None:
    if sparse.issparse(left):
        from sparse_lspi.bellman.sparse_products import add_product  # Loads numba.

        add_product(out, left, right, weights)
    elif (weights == 1).all():
        out += left.T @ right
    else:
        out += (left.T * weights) @ right


def _sparse_product(left: Side, right: Side, index: Array) -> Matrix:
    return left.spread(index).T @ (sparse.diags_array(left.weights(index)) @ right.spread(index))
