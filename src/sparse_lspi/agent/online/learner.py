"""Learning online: rounds of exploring, improving the policy, and checking the result."""

import math
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from sparse_lspi.agent.online.collecting import Source
from sparse_lspi.agent.online.exploring import PartlyGreedy, explorer_for
from sparse_lspi.agent.online.improving import Improver
from sparse_lspi.agent.online.novelty import (
    goal_is_rare,
    novelty_problem,
    reward_novelty,
    rewards_say_nothing,
)
from sparse_lspi.agent.online.selecting import Trial, averaged, best, recent
from sparse_lspi.agent.progress import Progress, Round
from sparse_lspi.arrays import Array
from sparse_lspi.data.environments import AnyEnv
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.layouts.layout import Layout, is_learned, is_one_hot
from sparse_lspi.features.learned.survival import Survival
from sparse_lspi.iteration.loop import Iterate, PolicyIteration
from sparse_lspi.iteration.policy import GreedyPolicy, QFunction
from sparse_lspi.iteration.settings import Schedule
from sparse_lspi.limits import as_count
from sparse_lspi.methods.defaults import choose_basis, choose_schedule, offers_bulk
from sparse_lspi.methods.problem import Problem
from sparse_lspi.storage.trees import same_tree

_MERGED_BELOW_BYTES = 2**26
_SCALES = 2.0, 0.7, 0.3
_RECENT = {"fixed": 0.5, "learned": 0.75, "survival": 0.75, "table": math.inf}
"""The share of the data that a policy needs to stay in the running. A table's last is its best."""
_COLLECTING, _NOVELTY, _CHECKING = 1, 2, 3


class Learner:
    """Spends at most `steps` steps in `env`. It alone changes `progress`, its whole state."""

    def __init__(self, problem: Problem, env: AnyEnv, progress: Progress, steps: int) -> None:
        held = progress.played.q.layout if progress.played else None
        basis = choose_basis(problem.features, problem.schedule, env, steps, held)
        problem = replace(problem, features=basis)
        self._problem, self._progress, self._bulk = problem, progress, offers_bulk(env)
        self._begin, self._end = progress.steps, progress.steps + steps
        self._rng, schedule = problem.rng(_COLLECTING, progress.steps), self._schedule
        lanes = min(schedule.lanes, max(1, min(steps, schedule.first_round) // 8))
        self._source = Source(problem, env, lanes, self._rng)
        self._improver = Improver(problem, progress.history)
        as_count(steps, "steps", least=self._source.lanes)

    def rounds(self) -> Generator[Round, None, None]:
        source = self._source
        while (left := self._end - self._progress.steps) >= source.lanes:
            started, episodes = time.perf_counter(), source.episodes
            size, checking, last = self._plan(left)
            returns, greedy = self._explore(size)
            if self._improve(last):
                checked = self._select(checking)
                greedy = checked if source.can_check else greedy
            with source.lent():
                yield self._record(returns, greedy, source.episodes - episodes, started)
        self._progress.stop_reason = "step budget"

    @property
    def _schedule(self) -> Schedule:
        problem, choices = self._problem, self._progress.choices
        if isinstance(problem.features, Survival):  # Known before the first solve.
            return choose_schedule(problem.schedule, self._bulk, "survival")
        return choose_schedule(problem.schedule, self._bulk, choices.basis if choices else "")

    def _plan(self, left: int) -> tuple[int, int, bool]:
        """The next round's steps of exploring and of checking, and whether it is the last."""
        schedule, source, share = self._schedule, self._source, self._schedule.checking
        size, checking = max(schedule.round_size(self._progress.steps), source.lanes), 0
        if share and source.can_check:
            checking = max(int(size * share / (1 - share)), min(source.episode_length, size))
        # The last check should have room for a whole episode of a policy that has come good.
        final = max(checking, min(source.time_limit, 2 * size)) if checking else 0
        if left < 1.5 * (size + checking) + final - checking:
            final = min(final, (left - source.lanes) // 2)
            return left - final, final, True
        overrun = source.checked > (share or 0) * source.steps  # As long episodes make it.
        return size, 0 if overrun else checking, False

    def _explore(self, steps: int) -> tuple[Array, Array]:
        """The returns of the episodes that explored, and of those in any lanes kept greedy."""
        progress, source, schedule = self._progress, self._source, self._schedule
        guide, spared, ended = progress.curious or progress.played, 0, source.episodes
        q = None if guide is None else self._improver.optimistic(guide.q)
        if progress.chosen is not None and not source.can_check:
            spared = min(math.ceil((schedule.checking or 0) * source.lanes), source.lanes - 1)
        # Much exploration finds what is new, and little shows what lies far into an episode.
        learned = q is not None and is_learned(q.layout) and schedule.exploration
        scales, began = _SCALES if learned else (1.0,), source.steps
        with self._keeping():
            for part, scale in enumerate(scales, 1):
                share = min(1.0, scale * (schedule.exploration or 0))
                policy = explorer_for(self._problem, q, share, progress.batches, self._rng)
                if spared and progress.chosen is not None:
                    policy = PartlyGreedy(policy, self._greedy(progress.chosen.q), spared)
                source.explore(policy, began + steps * part // len(scales) - source.steps)
        returns, lanes = source.ended_since(ended)
        return returns[lanes >= spared], returns[lanes < spared]

    def _improve(self, last: bool) -> bool:
        """Whether there is a new policy for the task."""
        problem, progress = self._problem, self._progress
        progress.forget_beyond(self._schedule.window)
        if not progress.batches or progress.lacks_its_data:
            return False
        so_far = progress.batches, problem.actions
        needs_rewards = not isinstance(problem.features, Survival)
        if needs_rewards and not last and (rewards_say_nothing(*so_far) or goal_is_rare(*so_far)):
            # Only whole numbers can make a table, and a learned basis is not made just to see.
            learned = progress.curious and is_learned(progress.curious.q.layout)
            layout = self._layout() if problem.coordinates.levels.all() and not learned else None
            if layout is None or not is_one_hot(layout, progress.batches[-1]):
                self._seek_novelty()  # A table explores by optimism instead.
                return False
        else:
            layout = self._layout()
        size = sum(batch.observations.nbytes for batch in progress.batches)
        if not self._schedule.window and size < _MERGED_BELOW_BYTES:
            progress.batches[:] = [Transitions.concatenate(progress.batches)]
        choices = self._improver.prepare(layout, progress.batches, progress.latest, progress.fresh)
        schedule = choose_schedule(problem.schedule, self._bulk, choices.basis)
        progress.choices = replace(choices, bulk=self._bulk, schedule=schedule)
        progress.latest, progress.curious = self._improver.improve(schedule.iterations or 1), None
        progress.average = averaged(progress.average, progress.latest, schedule.averaging)
        progress.fresh = 0
        return True

    def _layout(self) -> Layout:
        """The features are placed anew when the steps have doubled; learned ones in every round."""
        progress = self._progress
        layout = None if progress.played is None else progress.played.q.layout
        if layout is not None and progress.latest is not None:
            due = progress.steps >= 2 * progress.placed_at or is_learned(layout)
            if not (due and self._schedule.refit):
                return layout
        progress.placed_at = progress.steps
        placed = self._place(self._problem, progress.batches, layout, progress.fresh)
        return layout if layout is not None and same_tree(layout, placed) else placed

    def _place(
        self, problem: Problem, batches: list[Transitions], before: Layout | None, fresh: int
    ) -> Layout:
        steps, end = self._progress.steps, self._end
        return problem.place_features(batches, end - steps, before, fresh, steps / end)

    def _seek_novelty(self) -> None:
        """Until the rewards say something, learn to reach the states seen least."""
        problem, progress = novelty_problem(self._problem), self._progress
        rng, before = problem.rng(_NOVELTY, progress.steps), progress.curious
        batch = reward_novelty(Transitions.concatenate(progress.batches), rng)
        fresh = len(progress.batches[-1])
        layout = self._place(problem, [batch], before.q.layout if before else None, fresh)
        loop = PolicyIteration(problem, layout, [batch], progress.history, before)
        loop.run(choose_schedule(problem.schedule, self._bulk, loop.choices.basis).iterations or 1)
        progress.curious = loop.iterate

    def _select(self, steps: int) -> Array:
        """Check the new policy for about `steps` steps, and act with the best of the recent ones.

        Gives the returns of that one's check, if it had any.
        """
        progress, source, played = self._progress, self._source, self._progress.played
        assert played is not None and progress.choices is not None
        basis = progress.choices.basis
        share = _RECENT[basis] if self._schedule.checking else math.inf
        progress.trials = recent(progress.trials, progress.steps, share)
        if not progress.trials:
            progress.chosen = played
        if steps:
            # Like starts sharpen a comparison, but a table or a network learns them by heart.
            alike = basis == "fixed"
            seed = int(self._problem.rng(_CHECKING).integers(2**30)) if alike else None
            with self._keeping():
                most = self._end - progress.steps
                returns = source.check(self._greedy(played.q), min(steps, most), most, seed)
            paired = alike and not source.in_bulk
            progress.trials.append(Trial(played, progress.steps, returns, paired, source.in_bulk))
        if not progress.trials:
            return np.zeros(0)
        progress.chosen = (winner := best(progress.trials)).iterate
        return winner.returns

    @contextmanager
    def _keeping(self) -> Iterator[None]:
        """Whatever stops the play, its steps so far are counted and kept."""
        try:
            yield
        finally:
            self._progress.steps = self._begin + self._source.steps
            if (batch := self._source.take()) is not None:
                self._progress.batches.append(batch)
                self._progress.fresh += len(batch)

    def _greedy(self, q: QFunction) -> GreedyPolicy:
        return GreedyPolicy(q, self._problem.coordinates, self._problem.actions)

    def _record(self, returns: Array, greedy: Array, episodes: int, started: float) -> Round:
        progress = self._progress
        before = progress.rounds[-1] if progress.rounds else Round(0, 0, math.nan, 0, 0.0)
        record = Round(
            steps=progress.steps,
            episodes=before.episodes + episodes,
            greedy_return=float(greedy.mean()) if len(greedy) else math.nan,
            mean_return=float(returns.mean()) if len(returns) else math.nan,
            active_features=_active(progress.chosen),
            seconds=before.seconds + time.perf_counter() - started,
        )
        progress.rounds.append(record)
        return record


def _active(iterate: Iterate | None) -> int:
    return 0 if iterate is None else int(np.count_nonzero(iterate.values))
