"""Columns that hold an episode's past: changes, running means, earlier actions and the step.

They follow the observation in its row. At each step a column becomes its `decay` times itself, plus
one signal: an input's change, an entry of the last action's code, 1, or another column. All are 0
when an episode begins. What acts is written as functions of arrays, so that it can be exported.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import AnyActions
from sparse_lspi.data.spaces import Space, WithPast
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.envs.spaces import NamedBox
from sparse_lspi.features.learned.joint import code_of, code_size, encode


class Column(NamedTuple):
    """Its `source` counts within its `signal`: "change", "action", "one" or "column"."""

    name: str
    signal: str
    source: int = 0
    decay: float = 0.0


def advance(
    rows: Array, indices: Array, x: Array, sources: Array, decays: Array, code: dict[str, Array]
) -> Array:
    """The memory that goes with observations `x`, after these actions in these `rows`."""
    seen, past = rows[:, : x.shape[1]], rows[:, x.shape[1] :]
    taken = encode(indices.reshape(len(x), -1), **code)
    signals = np.concatenate([x - seen, taken, np.ones((len(x), 1)), past], axis=1)
    return np.asarray(decays * past + signals[:, sources])


def with_past(
    x: Array, state: dict[str, Any], advance: Callable[[Array, Array, Array], Array], size: int
) -> Array:
    """A row for each lane. `state` holds the last rows and actions, and the lanes `begun` since."""
    past = np.zeros((len(x), size))
    if "rows" in state:
        past = np.where(state["begun"], past, advance(state["rows"], state["indices"], x))
    return np.concatenate([x, past], axis=1)


def choose_with_memory(
    x: Array,
    legal: Array | None,
    choose: Callable[[Array, Array | None], Array],
    recall: Callable[[Array, dict[str, Any]], Array],
    state: dict[str, Any],
) -> Array:
    rows = recall(x, state)
    state.update(rows=rows, indices=choose(rows, legal), begun=False)
    return np.asarray(state["indices"])


@dataclass(frozen=True, eq=False)
class Memory:
    """For observations of `width` numbers, and actions with these `levels` of an `ActionCode`.

    >>> memory = Memory(1, (2,)).adding([Column("change of x", "change", 0)])
    >>> memory.advance(np.array([[1.0, 0.0]]), np.array([1]), np.array([[4.0]])).tolist()
    [[3.0]]
    """

    width: int
    levels: tuple[int, ...]
    names: tuple[str, ...] = ()
    sources: tuple[int, ...] = ()
    decays: tuple[float, ...] = ()

    def __len__(self) -> int:
        return len(self.names)

    def adding(self, columns: Sequence[Column]) -> "Memory":
        """With more columns after its own, so that what reads the old ones still can."""
        starts = self._starts
        return Memory(
            self.width,
            self.levels,
            (*self.names, *(column.name for column in columns)),
            (*self.sources, *(starts[column.signal] + column.source for column in columns)),
            (*self.decays, *(column.decay for column in columns)),
        )

    @property
    def columns(self) -> list[Column]:
        described = []
        for name, source, decay in zip(self.names, self.sources, self.decays, strict=True):
            signal = [signal for signal, start in self._starts.items() if start <= source][-1]
            described.append(Column(name, signal, source - self._starts[signal], decay))
        return described

    @property
    def _starts(self) -> dict[str, int]:
        one = self.width + code_size(self.levels)
        return {"change": 0, "action": self.width, "one": one, "column": one + 1}

    def space(self, observed: Space) -> WithPast:
        """Of the rows that hold an observation and then the memory."""
        return WithPast([observed, NamedBox(-np.inf, np.inf, (len(self),), self.names)])

    @cached_property
    def advance(self) -> Callable[[Array, Array, Array], Array]:
        sources, decays = np.array(self.sources, np.intp), np.array(self.decays)
        return partial(advance, sources=sources, decays=decays, code=code_of(self.levels))

    @cached_property
    def rows(self) -> Callable[[Array, dict[str, Any]], Array]:
        return partial(with_past, advance=self.advance, size=len(self))

    def around(self, choose: Callable[..., Array], state: dict[str, Any]) -> Callable[..., Array]:
        """What chooses from observations alone, where `choose` needs the memory too."""
        return partial(choose_with_memory, choose=choose, recall=self.rows, state=state)


class Recall:
    """Adds the memory to batches, which must come in the order in which they were played.

    Where an episode's earlier rows are missing, its memory starts empty.
    """

    def __init__(self, memory: Memory, actions: AnyActions) -> None:
        self._memory, self._actions = memory, actions
        self._open: dict[tuple[int, int], Array] = {}

    def __call__(self, batch: Transitions) -> Transitions:
        kind, width = np.result_type(batch.observations, np.float32), self._memory.width
        here, there = np.zeros((2, len(batch), width + len(self._memory)), kind)
        here[:, :width], there[:, :width] = batch.flat_observations, batch.flat_next_observations
        indices, following = self._actions.indices(batch.actions), batch.following
        ids, steps = batch.episode_ids, batch.episode_steps
        rows = np.setdiff1d(np.arange(len(batch)), following)
        for row in rows[steps[rows] > 0]:
            here[row, width:] = self._open.pop((ids[row], steps[row]), 0.0)
        while len(rows):
            past = self._memory.advance(here[rows], indices[rows], there[rows, :width])
            there[rows, width:], rows = past, following[rows]
            here[rows[rows >= 0], width:], rows = past[rows >= 0], rows[rows >= 0]
        for row in np.flatnonzero((following < 0) & ~batch.terminated & ~batch.truncated):
            self._open[ids[row], steps[row] + 1] = there[row, width:].copy()
        return batch.with_arrays(observations=here, next_observations=there).packed()
