"""A log made ready for estimating values: its states, its starts, and its independent parts."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from sparse_lspi.arrays import Array
from sparse_lspi.data.masks import join_masks
from sparse_lspi.data.returns import value_bounds
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.offline.choices import LEAST_PARTS, SHORT
from sparse_lspi.offline.stitching import Chain


@dataclass(frozen=True, eq=False)
class Log:
    """Each row of the `batch` belongs to one of the `parts`, which are numbered in random order.

    A part is an episode or, where those are few, a stretch of one. A value is a mean over the rows
    that are `starts`, and lies between `least` and `most`.
    """

    batch: Transitions
    gamma: float
    starts: Array
    parts: Array
    least: float
    most: float

    @classmethod
    def of(cls, batch: Transitions, gamma: float, starts: Any = None) -> "Log":
        if gamma == 1 and not batch.terminated.any():
            raise ValueError(
                "no episode of this log terminates, so at gamma = 1 a value has no end; lower "
                "gamma, or mark each episode's last row as terminated (for a table, name that "
                "column with terminated=)"
            )
        rows = _episode_starts(batch) if starts is None else _rows(starts, len(batch))
        parts = batch.episodes
        if parts.max() + 1 < LEAST_PARTS:
            parts = batch.stretches(1 + len(batch) // (2 * LEAST_PARTS))
        parts = np.random.default_rng(0).permutation(parts.max() + 1)[parts]
        # Another policy may end an episode where the logger never did.
        ending = batch.with_arrays(terminated=np.ones(len(batch), bool))
        log = cls(batch, gamma, rows, parts, *value_bounds([batch, ending], gamma))
        if not log.horizon:
            return log
        ends = np.outer([batch.rewards.min(), batch.rewards.max()], [1, log.horizon])
        return replace(log, least=max(log.least, ends.min()), most=min(log.most, ends.max()))

    def sample(self, rows: int) -> "Log":
        """The first parts, which hold about this many rows, and any starts if they have none."""
        kept = self.parts < max(2, self.part_count * rows // len(self.batch))
        if kept.all():
            return self
        kept[self.starts] |= not kept[self.starts].any()
        starts = (np.cumsum(kept) - 1)[self.starts[kept[self.starts]]]
        return replace(self, batch=self.batch[kept], starts=starts, parts=self.parts[kept])

    @cached_property
    def part_count(self) -> int:
        return int(self.parts.max()) + 1

    @cached_property
    def horizon(self) -> int:
        """The length at which every episode terminates if it gets so far, or else 0."""
        steps = self.batch.episode_steps
        last = self.batch.terminated[steps == steps.max()]
        return int(steps.max()) + 1 if last.all() and len(last) >= LEAST_PARTS else 0

    @cached_property
    def is_single(self) -> bool:
        """Whether no decision bears on another's reward."""
        return not self.gamma or not len(self.going_on)

    @cached_property
    def is_complete(self) -> bool:
        """Whether every episode is recorded to its end."""
        return not len(self._unlogged)

    @cached_property
    def is_short(self) -> bool:
        """Whether the episodes are complete, and have a few steps at most."""
        return self.is_single or (self.is_complete and self.batch.episode_steps.max() < SHORT)

    @cached_property
    def going_on(self) -> Array:
        """The rows after which there is another decision that counts."""
        masks = self.batch.next_action_masks
        live = ~self.batch.terminated & (masks is None or masks.any(axis=1))
        return np.flatnonzero(live & (self.gamma > 0))

    @cached_property
    def states(self) -> Array:
        """Where a policy must decide: each row's state, and then where records break off."""
        if self.is_complete:
            return self.batch.observations
        return np.concatenate([self.batch.observations, self.batch.successors[self._unlogged]])

    @cached_property
    def masks(self) -> Array | None:
        """The legal actions in `states`."""
        here, there = self.batch.action_masks, self.batch.next_action_masks
        parts = here, None if there is None else there[self._unlogged]
        return join_masks(parts, (len(self.batch), len(self._unlogged)))

    @cached_property
    def origins(self) -> Array:
        """The row that each of the `states` comes from."""
        return np.append(np.arange(len(self.batch)), self._unlogged)

    @cached_property
    def steps(self) -> Array:
        """How many steps come before each of the `states`, where there is a horizon, or else 0."""
        later = np.arange(len(self.origins)) >= len(self.batch)
        steps = self.batch.episode_steps[self.origins] + later
        return np.asarray(steps.clip(0, max(self.horizon - 1, 0) * (not self.is_single)))

    @cached_property
    def moves(self) -> sparse.csr_array:
        """γ, from each row that is `going_on` to its next state among the `states`."""
        after = self.batch.following.copy()
        after[self._unlogged] = len(self.batch) + np.arange(len(self._unlogged))
        cells = np.full(len(self.going_on), self.gamma), (self.going_on, after[self.going_on])
        return sparse.csr_array(cells, (len(self.batch), len(self.origins)))

    @cached_property
    def chain(self) -> Chain:
        """The logged episodes as they were."""
        same = sparse.eye_array(len(self.batch), format="csr")
        return Chain(same, same, self.moves[:, : len(self.batch)])

    @cached_property
    def returns(self) -> Array:
        """Each row's return. Where a record breaks off, the mean reward is taken to go on."""
        n, rewards = len(self.batch), self.batch.rewards
        for_ever = rewards.mean() / (1 - self.gamma * len(self.going_on) / n)
        return self.chain.values(rewards + for_ever * self.moves[:, n:].sum(axis=1))

    @cached_property
    def _unlogged(self) -> Array:
        """The rows that lead to a state in which the log has no decision."""
        batch, rows = self.batch, self.going_on
        after = batch.following[rows]
        alike = np.isclose(batch.observations[after], batch.successors[rows])
        return np.asarray(rows[(after < 0) | ~alike.all(axis=tuple(range(1, alike.ndim)))])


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
