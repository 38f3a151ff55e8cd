"""Learning online: rounds of collection, a few policy iterations, and a check of the result."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from sparse_lspi.agent.iteration import Iterate, PolicyIteration
from sparse_lspi.agent.online.exploring import Explorer, reward_novelty, rewards_say_nothing
from sparse_lspi.agent.online.optimism import hopeful
from sparse_lspi.agent.online.selecting import Trial, best, play_episodes, play_lanes, recent
from sparse_lspi.agent.policy import GreedyPolicy, QFunction
from sparse_lspi.agent.problem import Problem
from sparse_lspi.agent.progress import Progress, Round
from sparse_lspi.agent.settings import BULK, Schedule
from sparse_lspi.data.collection import SingleCollector, collector_for
from sparse_lspi.data.environments import AnyEnv
from sparse_lspi.data.interface import bulk_of, time_limit
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.limits import as_count
from sparse_lspi.solvers.threads import one_thread
from sparse_lspi.storage.trees import same_tree

_NOVELTY_GAMMA = 0.98
_LEAST_EPISODE_CAP = 1000
_MERGED_BELOW_BYTES = 2**26
_STEPS_PER_CHECKING_LANE = 2000
_COLLECTING, _EXPLORING, _CHECKING = 1, 2, 3


class Learner:
    """Carries a `Progress` forward in one environment."""

    def __init__(self, problem: Problem, env: AnyEnv, progress: Progress) -> None:
        self._problem, self._env, self._progress = problem, env, progress
        self._schedule = problem.schedule or (BULK if hasattr(env, "bulk") else Schedule())
        self._loop: PolicyIteration | None = None
        self._placed_at = 0
        self._playing = progress.latest or progress.chosen
        self._curious: Iterate | None = None
        self._episode_length = self._checked = 0

    def rounds(self, steps: int) -> Iterator[Round]:
        """Spend at most `steps` steps, yielding after each round."""
        problem, schedule, progress = self._problem, self._schedule, self._progress
        rng = problem.rng(_COLLECTING, progress.steps)
        lanes = min(schedule.lanes, max(1, min(steps, schedule.first_round) // 8))
        env = bulk_of(self._env, lanes, training=True) or self._env
        # Without a time limit, one trap could swallow the whole budget.
        cap = math.inf if time_limit(env) else max(_LEAST_EPISODE_CAP, 10 / (1.001 - problem.gamma))
        collector = collector_for(env, problem.actions, int(rng.integers(2**31)), cap)
        as_count(steps, "steps", least=collector.lanes)
        self._collector, begin, end = collector, progress.steps, progress.steps + steps
        progress.cut_episode()
        while (left := end - progress.steps) >= collector.lanes:
            started, ended = time.perf_counter(), len(collector.returns)
            size = max(schedule.round_size(progress.steps), collector.lanes)
            checking = min(self._checking_steps(size), (left - collector.lanes) // 2)
            last = left < 1.5 * (size + checking)
            if not last and self._checked > schedule.checking * (progress.steps - begin):
                checking = 0  # Long episodes have overrun their share.
            explorer = Explorer(self._behaviour(), problem.actions, schedule.exploration, rng)
            with self._keeping() as kept:
                collector.run(explorer, left - checking if last else size)
            if kept and self._improve(kept[0], last):
                self._choose(end - progress.steps if last else checking, end, rng)
            stream = env.unwrapped.np_random
            yield self._record(collector.returns[ended:], started)
            if env.unwrapped.np_random is not stream:  # A callback has played in this environment.
                self._restart(rng)
        progress.stop_reason = "step budget"

    def _behaviour(self) -> GreedyPolicy | None:
        iterate = self._curious or self._playing
        if iterate is None:
            return None
        if self._loop is not None and self._loop.projection.one_hot:
            return self._greedy(hopeful(self._loop.projection, iterate.q, self._problem.gamma))
        return self._greedy(replace(iterate.q, tried=None))

    def _greedy(self, q: QFunction) -> GreedyPolicy:
        return GreedyPolicy(q, self._problem.coordinates, self._problem.actions)

    def _restart(self, rng: np.random.Generator) -> None:
        self._progress.cut_episode()
        self._collector.restart(int(rng.integers(2**31)))

    @contextmanager
    def _keeping(self) -> Iterator[list[Transitions]]:
        """Whatever stops the collection, the steps so far are counted and kept."""
        before, kept = self._collector.steps, list[Transitions]()
        try:
            with one_thread():
                yield kept
        finally:
            self._progress.steps += self._collector.steps - before
            if (batch := self._collector.take()) is not None:
                self._problem.check(batch)
                self._progress.batches.append(batch)
                kept.append(batch)

    def _improve(self, batch: Transitions, last: bool) -> bool:
        """Whether there is a new policy for the task."""
        problem, schedule, progress = self._problem, self._schedule, self._progress
        dropped = progress.forget_beyond(schedule.window)
        if progress.lacks_its_data:
            return False
        if not last and rewards_say_nothing(progress.batches, problem.actions):
            self._seek_novelty()
            return False
        self._curious = None
        loop = self._update_loop(batch, dropped)
        exact = loop.projection.one_hot
        loop.run(problem.iteration.max_iterations if exact else schedule.iterations)
        assert loop.iterate is not None
        progress.latest = loop.iterate
        self._playing = _average(self._playing, loop.iterate, schedule.averaging)
        return True

    def _update_loop(self, batch: Transitions, dropped: int) -> PolicyIteration:
        """Add to the cached projection, unless the features are due to be placed anew."""
        progress, loop = self._progress, self._loop
        layout = None if progress.latest is None else progress.latest.q.layout
        if layout is None or (self._schedule.refit and progress.steps >= 2 * self._placed_at):
            placed, self._placed_at = self._problem.place_features(progress.batches), progress.steps
            if layout is None or not same_tree(layout, placed):
                layout = placed
        if loop is None or loop.layout is not layout or loop.projection.wide:
            self._loop = loop = None  # Free the old features before computing the new.
            batches = progress.batches
            if not self._schedule.window and _size(batches) < _MERGED_BELOW_BYTES:
                batches[:] = [Transitions.concatenate(batches)]
            self._loop = PolicyIteration(
                self._problem, layout, batches, progress.history, progress.latest
            )
            return self._loop
        loop.projection.drop_oldest(dropped)
        loop.append(batch)
        return loop

    def _seek_novelty(self) -> None:
        """Until the rewards say something, learn to reach the states seen least."""
        problem, progress = self._problem, self._progress
        rng = problem.rng(_EXPLORING, progress.steps)
        batch = Transitions.concatenate(progress.batches)
        with one_thread():
            batch = reward_novelty(batch, problem.coordinates, rng)
        eager = replace(problem, gamma=min(problem.gamma, _NOVELTY_GAMMA))
        layout = problem.place_features([batch])
        loop = PolicyIteration(eager, layout, [batch], progress.history, self._curious)
        loop.run(self._schedule.iterations)
        self._curious, self._loop = loop.iterate, None

    @property
    def _checks(self) -> bool:
        """A table needs no check, and a user's vector environment cannot replay one episode."""
        playable = isinstance(self._collector, SingleCollector) or hasattr(self._env, "bulk")
        approximate = self._loop is not None and not self._loop.projection.one_hot
        return playable and approximate and self._schedule.checking > 0

    def _checking_steps(self, size: int) -> int:
        share, episode = self._schedule.checking, time_limit(self._env) or self._episode_length
        return max(int(size * share / (1 - share)), min(episode, size)) if self._checks else 0

    def _choose(self, steps: int, end: int, rng: np.random.Generator) -> None:
        """Try the new policy for about `steps` steps, and act with the best of the recent ones."""
        progress, playing = self._progress, self._playing
        assert playing is not None
        progress.trials = recent(progress.trials, progress.steps) if self._checks else []
        if not progress.trials:
            progress.chosen = playing
        if steps and self._checks:
            progress.trials.append(self._trial(playing, steps, end, rng))
            progress.chosen = best(progress.trials).iterate

    def _trial(self, playing: Iterate, steps: int, end: int, rng: np.random.Generator) -> Trial:
        """In bulk play if there is any; otherwise in the environment itself, keeping the steps."""
        assert self._loop is not None
        progress = self._progress
        policy, before = self._greedy(playing.q), progress.steps
        seed = int(self._problem.rng(_CHECKING).integers(2**30))
        if bulk := bulk_of(self._env, 1 + steps // _STEPS_PER_CHECKING_LANE):
            lanes = collector_for(bulk, self._problem.actions, seed)
            try:
                returns = play_lanes(lanes, policy, steps)
            finally:
                progress.steps += lanes.steps
        else:
            progress.cut_episode()
            with self._keeping() as kept:
                returns = play_episodes(self._collector, policy, seed, steps, end - before)
            self._episode_length = (progress.steps - before) // max(1, len(returns))
            self._restart(rng)
            self._loop.append(kept[0])
        self._checked += progress.steps - before
        return Trial(playing, progress.steps, returns, paired=not bulk)

    def _record(self, returns: list[float], started: float) -> Round:
        progress = self._progress
        before = progress.rounds[-1] if progress.rounds else Round(0, 0, math.nan, 0, 0.0)
        record = Round(
            progress.steps,
            before.episodes + len(returns),
            float(np.mean(returns)) if returns else math.nan,
            0 if progress.chosen is None else int(np.count_nonzero(progress.chosen.values)),
            before.seconds + time.perf_counter() - started,
        )
        progress.rounds.append(record)
        return record


def _average(old: Iterate | None, new: Iterate, keep: float) -> Iterate:
    if old is None or not keep or old.q.layout is not new.q.layout:
        return new
    q = replace(new.q, weights=keep * old.q.weights + (1 - keep) * new.q.weights)
    return replace(new, q=q, values=keep * old.values + (1 - keep) * new.values)


def _size(batches: list[Transitions]) -> int:
    return sum(batch.observations.nbytes for batch in batches)
