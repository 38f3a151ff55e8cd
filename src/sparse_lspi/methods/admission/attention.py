"""What the agent looks at: the inputs that its evaluator admits, and its memory."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import AnyActions
from sparse_lspi.data.pieces import latest
from sparse_lspi.data.spaces import Coordinates
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.evaluators.base import Evaluator
from sparse_lspi.features.layouts.action_code import ActionCode
from sparse_lspi.features.layouts.layout import basis_of
from sparse_lspi.features.memory import Memory, Recall
from sparse_lspi.iteration.policy import QFunction
from sparse_lspi.methods.admission import choices, past
from sparse_lspi.methods.admission.present import bearing
from sparse_lspi.methods.admission.window import Window
from sparse_lspi.methods.default_basis import may_be_table
from sparse_lspi.solvers.threads import one_thread


@dataclass(frozen=True)
class Watch:
    """What may be admitted, for a problem with these spaces, evaluator and discount."""

    coordinates: Coordinates
    actions: AnyActions
    evaluator: Evaluator
    gamma: float
    selects: bool
    remembers: bool

    @property
    def is_open(self) -> bool:
        """In a grid, which cells matter keeps changing. A table has a weight for every state."""
        grid = any(len(space.shape or ()) > 1 for _, space in self.coordinates.parts)
        return self.selects and not (
            self.coordinates.action_rows or may_be_table(self.coordinates) or grid
        )


class Attention:
    """Holds the `memory` and the admitted `columns`, which begin as those that `q` reads.

    Unless it is `patient`, one look settles them, as it must on a log.
    """

    _recalled: dict[Transitions, Transitions]

    def __init__(self, watch: Watch, q: QFunction | None = None, patient: bool = True) -> None:
        self._watch, self._width, self._patient = watch, watch.coordinates.size, patient
        self.memory = Memory(self._width, ActionCode.of(watch.actions).levels)
        self._narrow = len(watch.coordinates.inputs) <= choices.NARROW
        self._present = np.ones(self._width, bool)
        if q is not None and (read := basis_of(q.layout).columns_read) is not None:
            self._present = np.isin(np.arange(self._width), read)
        known = (self._narrow and patient) or not self._present.all()
        self._found = deque([self._present] * known, maxlen=choices.PATIENCE)
        self._remember(q.memory if q and q.memory else self.memory)

    @property
    def columns(self) -> Array | None:
        """Of the rows that `recalled` gives; None for all."""
        flags = np.append(self._present, np.ones(len(self.memory), bool))
        return None if flags.all() else np.flatnonzero(flags)

    def recalled(self, batches: list[Transitions]) -> list[Transitions]:
        """The batches with the memory in their rows. Those seen before are not worked out again."""
        if not self.memory:
            return batches
        known = self._recalled
        self._recalled = {batch: known.get(batch) or self._recall(batch) for batch in batches}
        return list(self._recalled.values())

    def look(
        self,
        batches: Sequence[Transitions],
        rows: int,
        q: QFunction | None,
        rng: np.random.Generator,
    ) -> bool:
        """Weigh the candidates on the latest `rows`, and say whether anything came or left."""
        watch, before = self._watch, (self._present.tobytes(), len(self.memory))
        selects = len(watch.coordinates.inputs) > choices.FEW_INPUTS
        if not (watch.is_open and (selects or watch.remembers)):
            return False
        rows = min(rows, max(choices.MOST_NUMBERS // self._width, choices.LEAST_ROWS))
        batch = Transitions.concatenate(latest(batches, rows))
        with one_thread():
            if selects:
                self._look_at_present(batch, q, rng)
            if watch.remembers and self._can_tell(batch) and (not selects or self._settled):
                self._look_at_past(batch, q, rng)
        return before != (self._present.tobytes(), len(self.memory))

    def _can_tell(self, batch: Transitions) -> bool:
        """Whether the past could matter, and most of enough rows have a known one."""
        few = self._present.sum() <= choices.MOST_REMEMBERED
        linked = len(batch) >= choices.HIDDEN_ROWS[0] and np.mean(batch.following >= 0) > 1 / 3
        return bool(self._watch.gamma and few and linked)

    @property
    def _settled(self) -> bool:
        """Whether the last look found nothing new, and most of what is admitted.

        Until then the model of the present is poor, which makes the past look useful.
        """
        *earlier, last = self._found
        new = self._patient and (last & ~np.any(earlier, axis=0)).any()
        return bool(not new and last.sum() >= choices.MOST_SHARE * self._present.sum())

    def _look_at_present(
        self, batch: Transitions, q: QFunction | None, rng: np.random.Generator
    ) -> None:
        window, errors = self._window(batch, self.memory, q)
        values = None if errors is None else (errors, self._present)
        # A late action's effect would drown the inputs', but a remembered change may mask them.
        given = np.flatnonzero([column.signal != "change" for column in self.memory.columns])
        found = bearing(window, self._width + given, self._watch.evaluator, rng, values)
        # What is fixed for an episode, such as a goal, may matter in ways that are hard to see.
        fixed = (batch.flat_observations == batch.flat_next_observations).all(axis=0)
        fixed &= self._narrow | window.here[:, : self._width].any(axis=0)
        if (batch.following >= 0).any() and fixed.sum() <= choices.NARROW:
            found |= fixed
        for own in self._watch.coordinates.inputs.values():
            if 1 < len(own) <= choices.NARROW:  # A category's flags come together.
                found[own] = found[own].any()
        self._found.append(found)
        recent = np.any(self._found, axis=0)
        most = self._narrow and recent.mean() >= choices.MOST_SHARE
        self._present = recent | most | (not recent.any())

    def _look_at_past(
        self, batch: Transitions, q: QFunction | None, rng: np.random.Generator
    ) -> None:
        watch, present = self._watch, np.flatnonzero(self._present)
        offered = past.candidates(self.memory, watch.coordinates.names, present, watch.actions)
        window, errors = self._window(batch, offered, q)
        first = self._width + len(self.memory)
        columns = np.append(present, np.arange(self._width, first))
        flags = past.needed(
            window, columns, offered.columns[len(self.memory) :], errors, watch.evaluator, rng
        )
        if flags.any():
            self._remember(past.with_needed(self.memory, offered, flags))

    def _window(
        self, batch: Transitions, memory: Memory, q: QFunction | None
    ) -> tuple[Window, Array | None]:
        """With the Bellman errors of `q`, if there is one."""
        actions = self._watch.actions
        window = Window.of(
            Recall(memory, actions)(batch) if memory else batch, actions, self._width
        )
        return window, window.bellman_errors(q, actions, self._watch.gamma) if q else None

    def _remember(self, memory: Memory) -> None:
        self.memory, self._recall = memory, Recall(memory, self._watch.actions)
        self._recalled = {}
