"""From the transitions so far to the next Q-function, keeping the projection between rounds."""

import math
from dataclasses import replace

import numpy as np

from sparse_lspi.agent.online.novelty import lacks_rewards, novelty_problem, reward_novelty
from sparse_lspi.agent.online.selecting import averaged
from sparse_lspi.agent.progress import Progress
from sparse_lspi.agent.settings import choose_schedule
from sparse_lspi.data.pieces import latest
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.base import Sample
from sparse_lspi.features.layouts.layout import Layout, basis_of
from sparse_lspi.iteration.loop import Iterate, PolicyIteration
from sparse_lspi.iteration.policy import QFunction
from sparse_lspi.iteration.settings import Schedule
from sparse_lspi.methods.admission import choices
from sparse_lspi.methods.base import Method
from sparse_lspi.methods.catalogue import method_for
from sparse_lspi.methods.problem import Problem
from sparse_lspi.methods.rare import RareLosses
from sparse_lspi.storage.trees import same_tree

_MERGED_BELOW_BYTES = 2**26
_MOST_FRESH_A_STEP = 2.5  # Hindsight stores a step many times, which needs less training for each.
_NOVELTY, _LOOKING = 2, 4


class Improver:
    """Makes the policies in `progress`, on the way to `end` steps.

    It holds the `method` and the cached projection, both of which a resume can rebuild.
    """

    def __init__(self, problem: Problem, progress: Progress, end: int, bulk: bool) -> None:
        self._problem, self._progress, self.end, self._bulk = problem, progress, end, bulk
        self._loop: PolicyIteration | None = None
        guide = progress.curious or progress.played
        self._attention = problem.attention(
            problem.memory is not False, guide.q if guide else None, True
        )
        self._losses: RareLosses | None = None
        known = [] if self._attention.memory else progress.batches[-1:]
        self.method = problem.rules_for(guide.q.layout, known) if guide else None

    @property
    def schedule(self) -> Schedule:
        method = self._problem.expected if self.method is None else type(self.method)
        return choose_schedule(self._problem.schedule, self._bulk, method)

    @property
    def recent(self) -> float:
        """How long a check counts, as `Method.recent`. A few episodes cannot show rare losses."""
        ranks = self.schedule.checking and self._losses is None
        return self.method.recent if self.method and ranks else math.inf

    def guide(self) -> tuple[Method, QFunction] | None:
        """What to explore with, once there is a policy."""
        guide, loop = self._progress.curious or self._progress.played, self._loop
        if guide is None or self.method is None:
            return None
        projection = loop.projection if loop and loop.layout is guide.q.layout else None
        return self.method, self.method.guide(guide.q, projection)

    def forget_beyond(self, count: int) -> None:
        """Go on afresh from the latest `count` transitions."""
        progress, self._loop = self._progress, None
        progress.batches[:] = latest(progress.batches, count)
        progress.latest = progress.average = None
        progress.fresh, progress.placed_at = progress.held, 0

    def improve(self, last: bool) -> bool:
        """Whether there is a new policy for the task. The `last` round always makes one."""
        problem, progress = self._problem, self._progress
        progress.forget_beyond(self.schedule.window)
        if not progress.batches or progress.lacks_its_data:
            return False
        due = self._look_is_due
        changed = due and (self.schedule.refit or not progress.played) and self._look()
        size = sum(batch.observations.nbytes for batch in progress.batches)
        if not (self.schedule.window or self._attention.memory) and size < _MERGED_BELOW_BYTES:
            progress.batches[:] = [Transitions.concatenate(progress.batches)]
        problem = problem.with_memory(self._attention.memory)
        batches = self._attention.recalled(progress.batches)
        if (due or self._loop is None) and problem.expected.needs_rewards:
            self._weigh_losses(problem, batches)
        if self._losses is not None:
            batches = [self._losses.spread(batch, problem.actions) for batch in batches]
        curious = (
            not last and problem.expected.seeks_novelty and lacks_rewards(batches, problem.actions)
        )
        if curious and self._seek_novelty(problem, batches):
            return False
        loop = self._prepare(problem, self._layout(problem, batches, changed), batches)
        progress.latest, progress.curious, progress.fresh = self._iterate(loop), None, 0
        progress.choices = replace(loop.choices, bulk=self._bulk, schedule=self.schedule)
        progress.average = averaged(progress.average, progress.latest, self.schedule.averaging)
        return True

    @property
    def _new_steps(self) -> int:
        progress = self._progress
        return progress.steps - (progress.rounds[-1].steps if progress.rounds else 0)

    @property
    def _look_is_due(self) -> bool:
        """The data are looked at anew each time that the steps have grown enough."""
        steps = self._progress.steps
        before, now = (
            int(math.log(n or 1, choices.GROWTH)) for n in (steps - self._new_steps, steps)
        )
        return before != now

    def _look(self) -> bool:
        """Whether the inputs have changed."""
        progress = self._progress
        q = None if progress.curious or progress.latest is None else progress.latest.q
        rng = self._problem.rng(_LOOKING, progress.steps)
        return self._attention.look(progress.batches, choices.ROWS, q, rng)

    def _weigh_losses(self, problem: Problem, batches: list[Transitions]) -> None:
        columns = self._attention.columns
        columns = np.arange(problem.coordinates.width) if columns is None else columns
        losses, self._losses = self._losses, RareLosses.of(batches, problem.actions, columns)
        if losses or self._losses:  # The sums hold the old rewards.
            self._loop = None

    def _sample(
        self, problem: Problem, batches: list[Transitions], before: Layout | None, fresh: int
    ) -> Sample:
        steps, end = self._progress.steps, self.end
        return problem.sample(
            batches, end - steps, before, fresh, steps / end, self._attention.columns
        )

    def _layout(self, problem: Problem, batches: list[Transitions], changed: bool) -> Layout:
        """Features are placed anew when the inputs change or the steps double, or each round."""
        progress = self._progress
        layout = None if progress.played is None else progress.played.q.layout
        if layout is not None and progress.latest is not None and self.method is not None:
            due = progress.steps >= 2 * progress.placed_at or self.method.learns_features
            if not (changed or (due and self.schedule.refit)):
                return layout
        fresh = min(progress.fresh, int(_MOST_FRESH_A_STEP * (progress.steps - progress.placed_at)))
        progress.placed_at = progress.steps
        sample = self._sample(problem, batches, layout, fresh)
        placed = problem.train(problem.place(sample), sample)
        return layout if layout is not None and same_tree(layout, placed) else placed

    def _seek_novelty(self, problem: Problem, batches: list[Transitions]) -> bool:
        """Learn to reach the states seen least, unless the method has its own way of searching."""
        problem, progress, steps = novelty_problem(problem), self._progress, self._progress.steps
        before = progress.curious.q.layout if progress.curious else None
        sample = self._sample(problem, batches, before, self._new_steps)
        layout = problem.place(sample)
        if not method_for(layout, batches[-1:]).seeks_novelty:
            return False
        batches = [reward_novelty(Transitions.concatenate(batches), problem.rng(_NOVELTY, steps))]
        layout = problem.train(layout, replace(sample, batches=batches))
        self.method = problem.rules_for(layout, batches)
        loop = PolicyIteration(problem, layout, batches, progress.history, progress.curious)
        progress.curious = self._iterate(loop)
        return True

    def _prepare(
        self, problem: Problem, layout: Layout, batches: list[Transitions]
    ) -> PolicyIteration:
        """Bring the projection up to these batches, whose fresh rows it has not seen."""
        loop, progress, held = self._loop, self._progress, sum(map(len, batches))
        kept = self.method is not None and self.method.keeps_sums
        if loop is not None and kept and loop.layout is layout and not loop.projection.wide:
            loop.projection.drop_oldest(loop.projection.count + progress.fresh - held)
            for batch in latest(batches, progress.fresh):
                loop.append(batch)
            return loop
        self._loop = loop = None  # Free the old features before computing the new.
        self.method = problem.rules_for(layout, batches)
        batches = latest(batches, self.method.rows_solved or held)
        previous = progress.latest
        if previous and len(previous.q.memory or ()) < len(self._attention.memory):
            previous = previous if basis_of(previous.q.layout).columns_read is not None else None
        self._loop = PolicyIteration(problem, layout, batches, progress.history, previous)
        return self._loop

    def _iterate(self, loop: PolicyIteration) -> Iterate:
        assert self.method is not None
        loop.run(self.method.iterations(self.schedule.iterations or 1))
        assert loop.iterate is not None
        if memory := self._attention.memory:
            return replace(loop.iterate, q=replace(loop.iterate.q, memory=memory))
        return loop.iterate
