"""The features of next states, most of which are those of the following rows."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from sparse_lspi.arrays import Array, Matrix, Vector
from sparse_lspi.data.successors import Successors
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.layouts.layout import Design, Layout


@dataclass(frozen=True, eq=False)
class Reordered:
    """A design with one row of features a state, whose row i is row `index[i]` of `whole`.

    No row of `whole` is used twice.
    """

    whole: Design
    index: Array

    @property
    def matrix(self) -> Matrix:
        return self.whole.matrix

    def q_values(self, weights: Vector, legal: Array | None = None) -> Array:
        return self.whole.q_values(weights)[self.index]

    def rows(self, index: Array | slice, actions: Array) -> Matrix:
        return self.whole.rows(self.index[index], actions)

    def at(self, actions: Array, weights: Vector) -> Vector:
        placed = np.zeros((len(self.matrix), *actions.shape[1:]), actions.dtype)
        placed[self.index] = actions
        return self.whole.at(placed, weights)[self.index]

    def every(self, stride: int) -> "Design | Reordered":
        if stride == 1:
            return self
        return replace(self.whole, matrix=self.matrix[self.index[::stride]])


def shared_designs(layout: Layout, batch: Transitions) -> tuple[Design, Design]:
    """The features of the states and of the next states, with each computed and held once."""
    held = cast(Successors, batch.packed().successors)
    whole = layout.design(np.concatenate([held.observations, held.others]))
    here = replace(whole, matrix=whole.matrix[: len(batch)])
    return here, cast(Design, Reordered(whole, held.index))
