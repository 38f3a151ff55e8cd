"""A small sample of states that an agent keeps, so that it can be explained without its data.

A log's rows are private and an agent's file is passed around, so a log's sample is blurred: each
row is pieced together from a group of similar rows, and each number is the mean of several.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.masks import join_masks
from sparse_lspi.data.spaces import Coordinates
from sparse_lspi.data.transitions import Transitions

_MOST_ROWS, _LEAST_ROWS, _BYTES = 1000, 40, 2**18
_GROUP, _PAIRED_INPUTS = 10, 30


@dataclass(frozen=True, eq=False)
class States:
    """Flat observations, one a row, and their action masks if there are any."""

    observations: Array
    masks: Array | None = None

    def __len__(self) -> int:
        return len(self.observations)

    def __getitem__(self, rows: Array | slice) -> "States":
        return States(self.observations[rows], None if self.masks is None else self.masks[rows])

    @classmethod
    def of(cls, batch: Transitions) -> "States":
        return cls(batch.flat_observations, batch.action_masks)

    @classmethod
    def joined(cls, parts: Sequence["States"]) -> "States":
        """All the rows. A part without masks allows every action."""
        observations = np.concatenate([part.observations for part in parts])
        masks = join_masks([part.masks for part in parts], [len(part) for part in parts])
        return cls(observations, masks)

    def some(self, count: int, rng: np.random.Generator) -> "States":
        """At most `count` of the rows that have a legal action, in random order."""
        rows = (
            np.arange(len(self)) if self.masks is None else np.flatnonzero(self.masks.any(axis=1))
        )
        return self[rng.choice(rows, min(count, len(rows)), replace=False)]


def sample_states(batches: Sequence[Transitions], skipped: int, rng: np.random.Generator) -> States:
    """As many states as fit in a quarter of a megabyte, from all but the first `skipped`."""
    count = int(np.clip(_BYTES // batches[0].observations[:1].nbytes, _LEAST_ROWS, _MOST_ROWS))
    ends = np.cumsum([len(batch) for batch in batches])
    rows = skipped + rng.choice(ends[-1] - skipped, min(count, ends[-1] - skipped), replace=False)
    parts = [
        States.of(batch)[rows[(rows >= end - len(batch)) & (rows < end)] - end]
        for batch, end in zip(batches, ends, strict=True)
    ]
    return States.joined(parts).some(count, rng)


def blurred(states: States, coordinates: Coordinates, rng: np.random.Generator) -> States:
    """States that are spread as these are, but do not give any of them away."""
    x = states.observations.reshape(-1, coordinates.size).astype(float)
    rows = np.arange(len(x))
    if coordinates.action_rows and states.masks is not None:
        x[~states.masks.ravel()], rows = 0.0, np.flatnonzero(states.masks)
    spread, real = x[rows].std(axis=0), x.copy()
    for group in list(_groups(x / np.where(spread > 0, spread, 1.0), rows)):
        for columns in coordinates.inputs.values():
            x[group[:, None], columns] = x[rng.permutation(group)[:, None], columns]
    for column in np.flatnonzero((coordinates.levels == 0) | (coordinates.levels > _GROUP)):
        order = rows[np.argsort(x[rows, column], kind="stable")]
        runs = np.arange(len(order)) * max(1, len(order) // _GROUP) // len(order)
        means = np.bincount(runs, x[order, column]) / np.bincount(runs)
        # A value that many rows share is no one's own, and may be a code that has no neighbours.
        _, which, sharing = np.unique(x[order, column], return_inverse=True, return_counts=True)
        rare = sharing[which] < _GROUP
        x[order[rare], column] = (means if (x[:, column] % 1).any() else np.rint(means))[runs[rare]]
    made = States(x.reshape(len(states), -1).astype(states.observations.dtype), states.masks)
    return made if coordinates.action_rows else made[_possible(x, real, coordinates)]


def _possible(x: Array, real: Array, coordinates: Coordinates) -> Array:
    """The rows in which no two inputs with few values are combined as no `real` row has them."""
    both, kept = np.vstack([real, x]), np.ones(len(x), bool)
    inputs = islice(coordinates.inputs.values(), _PAIRED_INPUTS)
    codes = [np.unique(both[:, at], axis=0, return_inverse=True)[1].ravel() for at in inputs]
    for one, other in combinations([code for code in codes if code.max() < _GROUP], 2):
        pairs = one * _GROUP + other
        kept &= np.isin(pairs[len(real) :], pairs[: len(real)])
    return kept if 2 * kept.sum() >= len(x) else np.ones(len(x), bool)


def _groups(u: Array, rows: Array) -> Iterator[Array]:
    """These rows in groups of `_GROUP` or more, by halving along the column that varies most."""
    if len(rows) < 2 * _GROUP:
        yield rows
        return
    order = rows[np.argsort(u[rows, u[rows].var(axis=0).argmax()], kind="stable")]
    for half in np.array_split(order, 2):
        yield from _groups(u, half)
