"""A log made ready for estimating values: its start states, and its independent parts."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.masks import join_masks
from sparse_lspi.data.returns import value_bounds
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.methods.problem import Problem
from sparse_lspi.offline.logger import is_numbered

_LEAST_PARTS = 20
_ALL_ROWS = 60_000
"""Of a larger log only a share is used: a fifth, or half if it has no episodes to stitch."""


@dataclass(frozen=True, eq=False)
class Log:
    """Each row of the `batch` and of the `starts` belongs to one of `part_count` parts.

    A part is an episode or, where those are few, a stretch of one. Any value lies between `least`
    and `most`.
    """

    batch: Transitions
    starts: Transitions
    parts: Array
    start_parts: Array
    part_count: int
    least: float
    most: float

    @classmethod
    def of(cls, problem: Problem, batch: Transitions, starts: Any = None) -> "Log":
        if problem.gamma == 1 and not batch.terminated.any():
            raise ValueError(
                "no episode of this log terminates, so at gamma = 1 a value has no end; lower "
                "gamma, or mark each episode's last row as terminated"
            )
        rows = _episode_starts(batch) if starts is None else _rows(starts, len(batch))
        parts = batch.episodes
        if parts.max() + 1 < _LEAST_PARTS:
            parts = batch.stretches(1 + len(batch) // (2 * _LEAST_PARTS))
        count = int(parts.max()) + 1
        parts = np.random.default_rng(0).permutation(count)[parts]
        # Another policy may end an episode where the logger never did.
        ending = batch.with_arrays(terminated=np.ones(len(batch), bool))
        bounds = value_bounds([batch, ending], problem.gamma)
        log = cls(batch, batch[rows], parts, parts[rows], count, *bounds)
        if len(batch) <= _ALL_ROWS or is_numbered(problem.coordinates, batch.observations):
            return log
        return log.sample(max(_ALL_ROWS, len(batch) // (2 if batch.terminated.all() else 5)))

    def sample(self, rows: int) -> "Log":
        """The first parts, which hold about this many rows."""
        count = max(2, self.part_count * rows // len(self.batch))
        if count >= self.part_count:
            return self
        return replace(self.only(np.arange(self.part_count) < count), part_count=count)

    def only(self, chosen: Array) -> "Log":
        """The log of the `chosen` parts. If no episode starts in them, any start state serves."""
        rows, starts = chosen[self.parts], chosen[self.start_parts]
        log = replace(self, batch=self.batch[rows], parts=self.parts[rows])
        if not starts.any():
            return replace(log, start_parts=np.full(len(starts), chosen.argmax()))
        return replace(log, starts=self.starts[starts], start_parts=self.start_parts[starts])

    @cached_property
    def going_on(self) -> Array:
        """The rows after which there is another decision to make."""
        masks = self.batch.next_action_masks
        return np.flatnonzero(~self.batch.terminated & (masks is None or masks.any(axis=1)))

    @cached_property
    def states(self) -> Array:
        """Where a policy must decide: the start states, and then the next states."""
        return np.concatenate(
            [self.starts.observations, self.batch.next_observations[self.going_on]]
        )

    @cached_property
    def masks(self) -> Array | None:
        """The legal actions in `states`."""
        first, later = self.starts.action_masks, self.batch.next_action_masks
        parts = first, None if later is None else later[self.going_on]
        return join_masks(parts, (len(self.starts), len(self.going_on)))


def _rows(starts: Any, count: int) -> Array:
    try:
        rows = np.arange(count)[np.ravel(starts)]
    except IndexError as error:
        raise ValueError(f"starts must pick some of the batch's {count} rows: {error}") from error
    if not len(rows):
        raise ValueError(f"starts must pick some of the batch's {count} rows, but picks none")
    return np.asarray(rows)


def _episode_starts(batch: Transitions) -> Array:
    starts, following = batch.starts, batch.following
    # Rows linked by their states are named after their episode's first row; other ids were given.
    guessed = np.array_equal(batch.episode_ids[starts], starts)
    if guessed and ((following >= 0) & (following != np.arange(1, len(batch) + 1))).any():
        warnings.warn(
            "the log's rows are not one episode after another, so the start states were taken to "
            "be those that no step leads to; pass starts= to name them",
            stacklevel=5,
        )
    return starts if len(starts) else np.zeros(1, int)
