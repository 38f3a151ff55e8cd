"""The features of next states, most of which are those of the following rows."""

from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from sparse_lspi.arrays import Array, Matrix, Vector
from sparse_lspi.data.successors import Successors
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.layouts.layout import Design, Layout


@dataclass(frozen=True, eq=False)
class Reordered:
    """A design with one row of features a state, whose row i is row `index[i]` of `whole`.

    `latest` holds the weights last asked about and their values in the whole. The designs of the
    states and of the next states share it.
    """

    whole: Design
    index: Array
    latest: list[Array] = field(default_factory=list)

    @property
    def matrix(self) -> Matrix:
        return self.whole.matrix

    def q_values(self, weights: Vector, legal: Array | None = None) -> Array:
        if not (self.latest and np.array_equal(self.latest[0], weights)):
            self.latest[:] = weights.copy(), self.whole.q_values(weights)
        return self.latest[1].take(self.index, axis=0)

    def rows(self, index: Array | slice, actions: Array) -> Matrix:
        return self.whole.rows(self.index[index], actions)

    def at(self, actions: Array, weights: Vector) -> Vector:
        if actions.ndim > 1:  # Factored.
            return replace(self.whole, matrix=self.matrix[self.index]).at(actions, weights)
        scores = self.q_values(weights)
        return np.asarray(scores[np.arange(len(scores)), actions])

    def every(self, stride: int) -> "Reordered":
        return self if stride == 1 else Reordered(self.whole, self.index[::stride], self.latest)


class Leading(Reordered):
    """The first rows of `whole`, which can be read without a copy."""

    def rows(self, index: Array | slice, actions: Array) -> Matrix:
        return replace(self.whole, matrix=self.matrix[: len(self.index)]).rows(index, actions)


def shared_designs(layout: Layout, batch: Transitions) -> tuple[Design, Design]:
    """The features of the states and of the next states, with each computed and held once.

    Where an episode has terminated the next features count for nothing, so any row stands in.
    """
    held, n = cast(Successors, batch.packed().successors), len(batch)
    own = (held.index >= n) & ~batch.terminated
    whole = layout.design(np.concatenate([batch.observations, held[own]]))
    index = np.where(own, n + own.cumsum() - 1, np.minimum(held.index, n - 1))
    here = Leading(whole, np.arange(n))
    return cast(Design, here), cast(Design, Reordered(whole, index, here.latest))
