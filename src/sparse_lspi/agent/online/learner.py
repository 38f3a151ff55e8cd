"""Learning online: rounds of exploring, improving the policy, and checking the result."""

import math
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from sparse_lspi.agent.online.collecting import Source
from sparse_lspi.agent.online.improving import Improver
from sparse_lspi.agent.online.refereeing import Referee
from sparse_lspi.agent.online.selecting import Trial
from sparse_lspi.agent.progress import Progress, Round
from sparse_lspi.agent.settings import offers_bulk
from sparse_lspi.arrays import Array
from sparse_lspi.data.environments import AnyEnv
from sparse_lspi.iteration.loop import Iterate
from sparse_lspi.iteration.player import LanePlayer
from sparse_lspi.limits import as_count
from sparse_lspi.methods.exploring import Choose, Exploring, first_explorer, partly_greedy
from sparse_lspi.methods.problem import Problem

_COLLECTING, _CHECKING = 1, 3
_FIRST_CHECK = 1000  # Steps, for a policy that came from a log or a file.


class Learner:
    """Spends `steps` steps in `env`. Its whole state is `progress`.

    With so many `seconds`, that is only the first guess, and it spends what fits, up to `most`.
    """

    def __init__(
        self,
        problem: Problem,
        env: AnyEnv,
        progress: Progress,
        steps: int,
        seconds: float = math.inf,
        most: float = math.inf,
    ) -> None:
        problem = problem.in_env(env, steps, progress.played.q.layout if progress.played else None)
        self._problem, self._progress = problem, progress
        self._begin, self._end = progress.steps, progress.steps + steps
        self._improver = Improver(problem, progress, self._end, offers_bulk(env))
        self._rng, schedule = problem.rng(_COLLECTING, progress.steps), self._improver.schedule
        lanes = min(schedule.lanes, max(1, min(steps, schedule.first_round) // 8))
        self._source = Source(problem, env, lanes, self._rng, self._end)
        self._source.deadline, self._most = time.monotonic() + seconds, progress.steps + most
        self._times = [(progress.steps, time.monotonic())]
        as_count(steps, "steps", least=self._source.lanes)
        self._referee = Referee(progress)
        self._recalled: dict[int, dict[str, Any]] = {}

    def rounds(self) -> Generator[Round, None, None]:
        source = self._source
        while self._left >= source.lanes:
            started, episodes = time.perf_counter(), source.episodes
            self._check_inherited()
            size, checking, last = self._plan(self._left)
            returns, greedy = self._explore(size)
            self._check_inherited()  # It may have had to wait for an episode to end.
            if self._improver.improve(last or time.monotonic() > source.deadline):
                self._select(checking)
            greedy = self._referee.returns if source.can_check else greedy
            with source.lent():
                yield self._record(returns, greedy, source.episodes - episodes, started)
            if source.deadline < math.inf:
                self._fit_to_time(last)
        timed_out = source.deadline < math.inf and self._end < self._most
        self._progress.stop_reason = "time budget" if timed_out else "step budget"

    def _fit_to_time(self, ended: bool) -> None:
        """Move the end to where the pace of the later half of the rounds leads."""
        steps, now = self._progress.steps, time.monotonic()
        self._times.append((steps, now))
        before, then = self._times[(len(self._times) - 1) // 2]
        fitting = int((steps - before) / (now - then) * (self._source.deadline - now))
        if fitting < (self._improver.schedule.first_round if ended else 0):
            fitting = 0
        self._end = int(min(steps + fitting, self._most))
        self._improver.end = self._source.budget = self._end

    @property
    def _left(self) -> int:
        return self._end - self._progress.steps

    def _plan(self, left: int) -> tuple[int, int, bool]:
        """The next round's steps of exploring and of checking, and whether it is the last."""
        schedule, source = self._improver.schedule, self._source
        share = schedule.checking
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
        problem, progress, source = self._problem, self._progress, self._source
        schedule, guide = self._improver.schedule, self._improver.guide()
        spared, began, ended = 0, source.steps, source.episodes
        if progress.chosen is not None and not source.can_check:
            spared = min(math.ceil((schedule.checking or 0) * source.lanes), source.lanes - 1)
        scales = guide[0].exploration_scales if guide and schedule.exploration else (1.0,)
        memory = guide[1].memory if guide else None
        state = self._recalled.setdefault(len(memory or ()), {})
        with self._keeping():
            for part, scale in enumerate(scales, 1):
                share = min(1.0, scale * (schedule.exploration or 0))
                known = problem.coordinates, problem.actions, share, progress.batches, self._rng
                if guide is None:
                    choose: Choose = first_explorer(Exploring(*known))
                else:
                    choose = guide[1].choose
                    choose = guide[0].explorer(choose, Exploring(*known)) if share else choose
                if spared and progress.chosen is not None:
                    q = progress.chosen.q
                    width = problem.coordinates.width + len(q.memory or ())
                    choose = partial(partly_greedy, choose, q.choose, spared, width)
                player = LanePlayer(choose, problem.actions, memory, state)
                source.explore(player, began + steps * part // len(scales) - source.steps)
        returns, lanes = source.ended_since(ended)
        return returns[lanes >= spared], returns[lanes < spared]

    def _check_inherited(self) -> None:
        """If the environment has changed since a checkpoint, its transitions would mislead."""
        progress, most = self._progress, self._left // 2
        if progress.inherited and self._source.can_check and self._improver.schedule.checking:
            check = partial(self._check, min(_FIRST_CHECK, most // 2), most)
            if most > 2 * self._source.lanes and self._referee.check_inherited(check):
                self._improver.forget_beyond(progress.steps - self._begin)

    def _select(self, steps: int) -> None:
        """Check a policy for about so many steps, and act with the best of the recent ones."""
        steps = min(steps, self._left)
        check = partial(self._check, steps, self._left) if steps else None
        self._referee.consider(check, self._improver.recent)

    def _check(self, steps: int, most: int, iterate: Iterate, anew: bool) -> Trial:
        source, method, q = self._source, self._improver.method, iterate.q
        alike = method is not None and method.replays_starts and not anew
        seed = int(self._problem.rng(_CHECKING).integers(2**30)) if alike else None
        with self._keeping():
            returns = source.check(
                LanePlayer(q.choose, self._problem.actions, q.memory), steps, most, seed
            )
        paired = alike and not source.in_bulk
        return Trial(iterate, self._progress.steps, returns, paired, source.in_bulk, source.cut)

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

    def _record(self, returns: Array, greedy: Array, episodes: int, started: float) -> Round:
        progress = self._progress
        before = progress.rounds[-1] if progress.rounds else Round(0, 0, math.nan, 0, 0.0)
        record = Round(
            steps=progress.steps,
            episodes=before.episodes + episodes,
            greedy_return=float(greedy.mean()) if len(greedy) else math.nan,
            cut=self._source.can_check and self._referee.cut,
            mean_return=float(returns.mean()) if len(returns) else math.nan,
            active_features=_active(progress.chosen),
            seconds=before.seconds + time.perf_counter() - started,
        )
        progress.rounds.append(record)
        return record


def _active(iterate: Iterate | None) -> int:
    return 0 if iterate is None else int(np.count_nonzero(iterate.values))
