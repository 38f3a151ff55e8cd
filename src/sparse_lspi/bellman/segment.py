"""A stretch of the batch, with its features. Large batches are visited one stretch at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sparse_lspi.arrays import Array, Vector
from sparse_lspi.bellman.next_states import shared_designs
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.layouts.layout import Design, Layout

NOWHERE = -1
"""The next action of a transition that does not bootstrap."""


@dataclass(eq=False)
class Segment:
    """Transitions, and the policy that the projection has recorded for them.

    `follow` is the action taken in each next state, and `targets` stands in for the rewards. Both
    are replaced and never changed in place, since earlier systems still refer to them.
    """

    batch: Transitions
    actions: Array
    layout: Layout
    weights: Vector | None = None
    """Sample weights with mean 1; None for equal ones."""
    shared: bool = False
    """Whether a next state takes its features from the row that follows."""
    kept: tuple[Design, Design] | None = None
    follow: Array = field(init=False)
    targets: Vector = field(init=False)

    def __post_init__(self) -> None:
        self.follow = np.full_like(self.actions, NOWHERE)
        self.targets = self.batch.rewards

    def __len__(self) -> int:
        return len(self.actions)

    def designs(self, stride: int = 1) -> tuple[Design, Design]:
        """The features of every `stride`-th observation and next observation."""
        if self.kept is not None:
            return self.kept[0].every(stride), self.kept[1].every(stride)
        if self.shared and stride == 1:
            return shared_designs(self.layout, self.batch)
        return (
            self.layout.design(self.batch.observations[::stride]),
            self.layout.design(self.batch.successors[::stride]),
        )

    def weighted(self, values: Vector) -> Vector:
        return values if self.weights is None else values * self.weights

    def blocks_of(self, actions: Array) -> Array:
        """The block of weights that each action uses."""
        return actions if self.layout.blocks > 1 else has_action(actions) - 1


def by_segment(values: Vector, segments: Sequence[Segment]) -> dict[Segment, Vector]:
    """One value for each row of the whole batch, split among its segments."""
    ends = np.cumsum([len(segment) for segment in segments])
    return dict(zip(segments, np.split(values, ends[:-1]), strict=True))


def has_action(actions: Array) -> Array:
    """Which rows are not `NOWHERE`. A row is an action's index, listed or factored."""
    return np.asarray((actions if actions.ndim == 1 else actions[:, 0]) != NOWHERE)


def differ(first: Array, second: Array) -> Array:
    """In which rows two lists of actions differ."""
    return np.asarray(first != second if first.ndim == 1 else (first != second).any(axis=1))


def predict(design: Design, actions: Array, weights: Vector) -> Vector:
    """Q(s, a) for one action a row, and 0 where it is `NOWHERE`."""
    return np.where(has_action(actions), design.at(np.maximum(actions, 0), weights), 0.0)
