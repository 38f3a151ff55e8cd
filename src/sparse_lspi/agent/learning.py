"""Learning online: rounds of collection, each followed by a few policy iterations."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from sparse_lspi.agent.exploration import Explorer, reward_novelty, rewards_say_nothing
from sparse_lspi.agent.iteration import Iterate, PolicyIteration, Solve
from sparse_lspi.agent.policy import GreedyPolicy
from sparse_lspi.agent.problem import Problem
from sparse_lspi.agent.settings import Schedule
from sparse_lspi.agent.threads import threads_for
from sparse_lspi.data.collection import collector_for
from sparse_lspi.data.environments import AnyEnv
from sparse_lspi.data.interface import bulk_of, time_limit
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.data.trees import same_tree

_LEAST_EPISODE_CAP = 1000
_MERGED_BELOW_BYTES = 2**26
_COLLECTING, _EXPLORING = 1, 2
BULK = Schedule(
    first_round=20_000,
    largest_round=50_000,
    window=250_000,
    iterations=2,
    exploration=0.0,
    averaging=0.5,
)


@dataclass(frozen=True)
class Round:
    """Totals after one round. `mean_return` is over the episodes that ended in it, or NaN."""

    steps: int
    episodes: int
    mean_return: float
    active_features: int
    seconds: float


@dataclass
class Progress:
    """All that an agent has learned and collected. A checkpoint holds exactly this."""

    chosen: Iterate | None = None
    """What the agent acts with."""
    latest: Iterate | None = None
    """Where iteration goes on from."""
    batches: list[Transitions] = field(default_factory=list)
    history: list[Solve] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)
    steps: int = 0
    stop_reason: str | None = None


class Learner:
    """Carries a `Progress` forward in one environment."""

    def __init__(self, problem: Problem, env: AnyEnv, progress: Progress) -> None:
        self._problem, self._env, self._progress = problem, env, progress
        self._schedule = problem.schedule or (BULK if hasattr(env, "bulk") else Schedule())
        self._loop: PolicyIteration | None = None
        self._placed_at = 0
        self._curious: Iterate | None = None

    def rounds(self, steps: int) -> Iterator[Round]:
        """Spend at most `steps` steps, yielding after each round."""
        problem, schedule, progress = self._problem, self._schedule, self._progress
        rng = problem.rng(_COLLECTING, progress.steps)
        lanes = min(schedule.lanes, max(1, min(steps, schedule.first_round) // 8))
        env = bulk_of(self._env, lanes, training=True) or self._env
        # Without a time limit, one trap could swallow the whole budget.
        cap = math.inf if time_limit(env) else max(_LEAST_EPISODE_CAP, 10 / (1.001 - problem.gamma))
        self._collector = collector_for(env, problem.actions, int(rng.integers(2**31)), cap)
        if steps < self._collector.lanes:
            raise ValueError(f"steps must be at least {self._collector.lanes}, not {steps}")
        end = progress.steps + steps
        while (left := end - progress.steps) >= self._collector.lanes:
            started, ended = time.perf_counter(), len(self._collector.returns)
            size = max(schedule.round_size(progress.steps), self._collector.lanes)
            last = left < 1.5 * size
            behaviour = self._behaviour()
            explorer = Explorer(behaviour, problem.actions, schedule.exploration, rng)
            batch = self._collect(explorer, left if last else size)
            self._improve(batch, last)
            yield self._record(self._collector.returns[ended:], started)
        progress.stop_reason = "step budget"

    def _behaviour(self) -> GreedyPolicy | None:
        iterate = self._curious or self._progress.chosen
        if iterate is None:
            return None
        q = iterate.q if self._loop is None else self._loop.optimistic(iterate.q)
        return GreedyPolicy(q, self._problem.coordinates, self._problem.actions)

    def _collect(self, policy: Explorer | GreedyPolicy, steps: int) -> Transitions | None:
        """Whatever stops the collection, the steps so far are counted and kept."""
        before = self._collector.steps
        try:
            self._collector.run(policy, steps)
        finally:
            self._progress.steps += self._collector.steps - before
            if (batch := self._collector.take()) is not None:
                self._problem.check(batch)
                self._progress.batches.append(batch)
        return batch

    def _improve(self, batch: Transitions | None, last: bool) -> None:
        problem, schedule, progress = self._problem, self._schedule, self._progress
        if batch is None:
            return
        dropped = 0
        while sum(map(len, progress.batches[1:])) >= (schedule.window or math.inf):
            dropped += len(progress.batches.pop(0))
        if not last and rewards_say_nothing(progress.batches, problem.actions):
            self._seek_novelty()
            return
        self._curious = None
        loop = self._update_loop(batch, dropped)
        with threads_for(loop.layout):
            loop.run(schedule.iterations)
        assert loop.iterate is not None
        progress.latest = loop.iterate
        progress.chosen = _average(progress.chosen, loop.iterate, schedule.averaging)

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
        batch = reward_novelty(Transitions.concatenate(progress.batches), problem.coordinates, rng)
        eager = replace(problem, gamma=min(problem.gamma, NOVELTY_GAMMA))
        loop = PolicyIteration(
            eager, problem.place_features([batch]), [batch], progress.history, self._curious
        )
        loop.run(self._schedule.iterations)
        self._curious, self._loop = loop.iterate, None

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


NOVELTY_GAMMA = 0.98


def _average(old: Iterate | None, new: Iterate, keep: float) -> Iterate:
    if old is None or not keep or old.q.layout is not new.q.layout:
        return new
    q = replace(new.q, weights=keep * old.q.weights + (1 - keep) * new.q.weights)
    return replace(new, q=q, values=keep * old.values + (1 - keep) * new.values)


def _size(batches: list[Transitions]) -> int:
    return sum(batch.observations.nbytes for batch in batches)
