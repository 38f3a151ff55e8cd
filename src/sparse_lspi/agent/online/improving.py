"""From the transitions so far to the next Q-function, keeping the projection between rounds."""

from dataclasses import replace

from sparse_lspi.agent.online.optimism import optimistic_values
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.layouts.layout import Layout, SharedWeights, is_learned
from sparse_lspi.iteration.loop import Iterate, PolicyIteration, Solve
from sparse_lspi.iteration.policy import QFunction
from sparse_lspi.methods.defaults import Choices
from sparse_lspi.methods.problem import Problem

_ROWS_FOR_LEARNED = 10_000
_ROWS_SCORED = 100_000  # Where the networks must score a row for each action.


class Improver:
    """Holds the cached projection, which is all that it holds, and which a resume can rebuild."""

    def __init__(self, problem: Problem, history: list[Solve]) -> None:
        self._problem, self._history = problem, history
        self._loop: PolicyIteration | None = None

    def prepare(
        self, layout: Layout, batches: list[Transitions], latest: Iterate | None, fresh: int
    ) -> Choices:
        """Bring the projection up to these batches, whose last `fresh` rows it has not seen."""
        loop = self._loop
        # Each stretch of a table's batch costs time for every state, so it is kept in one piece.
        if loop is None or loop.layout is not layout or loop.projection.wide or loop.is_tabular:
            self._loop = loop = None  # Free the old features before computing the new.
            if is_learned(layout):
                # The network has seen it all. The solve corrects it where the policy now goes.
                rows = layout.n_actions if isinstance(layout, SharedWeights) else 1
                batches = _latest(batches, min(_ROWS_FOR_LEARNED, _ROWS_SCORED // rows))
            loop = self._loop = PolicyIteration(
                self._problem, layout, batches, self._history, latest
            )
        else:
            loop.projection.drop_oldest(loop.projection.count + fresh - sum(map(len, batches)))
            for batch in _latest(batches, fresh):
                loop.append(batch)
        return loop.choices

    def improve(self, iterations: int) -> Iterate:
        """A table iterates until it converges."""
        loop = self._loop
        assert loop is not None
        loop.run(self._problem.iteration.max_iterations if loop.is_tabular else iterations)
        assert loop.iterate is not None
        return loop.iterate

    def optimistic(self, q: QFunction) -> QFunction:
        """What to explore with: `q` with no bias against the actions that it has no data for."""
        loop = self._loop
        if loop is not None and loop.is_tabular and loop.layout is q.layout:
            return optimistic_values(loop.projection, q, self._problem.gamma)
        return replace(q, tried=None)


def _latest(batches: list[Transitions], count: int) -> list[Transitions]:
    latest = []
    for batch in reversed(batches):
        if count > 0:
            latest.append(batch[-count:] if count < len(batch) else batch)
        count -= len(batch)
    return latest[::-1]
