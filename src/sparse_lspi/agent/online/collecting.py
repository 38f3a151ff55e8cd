"""Every step that learning takes in an environment: to explore, or to check a policy."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np
from gymnasium.vector import VectorEnv

from sparse_lspi.agent.online.hindsight import Hindsight
from sparse_lspi.arrays import Array
from sparse_lspi.data.environments import AnyEnv
from sparse_lspi.data.play.collection import Collector
from sparse_lspi.data.play.interface import bulk_of, time_limit
from sparse_lspi.data.play.policies import AnyPolicy
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.iteration.settings import Schedule
from sparse_lspi.methods.problem import Problem
from sparse_lspi.processes.playing import SharedCollector, collector_for
from sparse_lspi.solvers.threads import one_thread

_LEAST_EPISODE_CAP = 1000
_STEPS_PER_CHECKING_LANE = 2000


class Source:
    """An environment, its workers, or `lanes` of its bulk play. `steps` counts every step taken.

    Play stops soon after the `deadline`, a time on the monotonic clock. The `budget` of steps says
    how long an episode may go on to show that it ends. `cut` says whether the last check had any
    episode that did not.
    """

    def __init__(
        self,
        problem: Problem,
        env: AnyEnv,
        lanes: int,
        rng: np.random.Generator,
        budget: int,
    ) -> None:
        self._problem, self._env, self._rng = problem, env, rng
        played = bulk_of(env, lanes, problem.expected.bulk_hooks) or env
        self._collector = collector_for(played, problem.actions, self._seed())
        self.lanes, self.budget, self.deadline = self._collector.lanes, budget, math.inf
        self.in_bulk = played is not env and bulk_of(env, 1) is not None
        self._alone, self._limit = not isinstance(played, VectorEnv), time_limit(env)
        self.episode_length, self.cut = self._limit or 0, False
        self.checked = self._in_other_lanes = 0
        self._hindsight = Hindsight(played, (problem.schedule or Schedule()).hindsight, rng)

    @property
    def can_check(self) -> bool:
        """A user's vector environment cannot play one episode without cutting the others short.

        Nor does a check cut the episode that is to show whether they end, or come so early that an
        episode for each worker would be most of the steps.
        """
        collector = self._collector
        known = self._limit or collector.returns or collector.cuts
        length = self.episode_length if self.checked else collector.longest or self.episode_length
        affordable = self.steps >= (collector.copies - 1) * length
        return self.in_bulk or bool(self._alone and known and affordable)

    @property
    def time_limit(self) -> int:
        """The steps that a whole episode may need, as far as that is known."""
        return self._limit or self._collector.longest

    @property
    def steps(self) -> int:
        return self._collector.steps + self._in_other_lanes

    @property
    def episodes(self) -> int:
        return len(self._collector.returns)

    def explore(self, policy: AnyPolicy, steps: int) -> None:
        with one_thread():
            self._prepared().run(policy, steps)

    def ended_since(self, episodes: int) -> tuple[Array, Array]:
        """The return and the lane of each episode after the first so many."""
        collector = self._collector
        return np.array(collector.returns[episodes:]), np.array(collector.returned_lanes[episodes:])

    def check(self, policy: AnyPolicy, steps: int, most: int, seed: int | None) -> Array:
        """The returns of about `steps` steps of play, and never over `most`.

        With a `seed`, the n-th episode of every check begins alike.
        """
        with self._checking():
            if self.in_bulk:
                return self._play_lanes(policy, steps, self._seed() if seed is None else seed)
            return self._play_episodes(policy, steps, most, seed)

    def take(self) -> Transitions | None:
        """The transitions since the last call, with any hindsight goals. Bulk checks leave none."""
        batch = self._collector.take()
        return None if batch is None else self._hindsight.extended(batch).packed()

    def lent(self) -> AbstractContextManager[None]:
        """While a callback may play in the same environment."""
        return self._collector.lent()

    @contextmanager
    def _checking(self) -> Iterator[None]:
        before = self.steps
        with one_thread():
            yield
        self.checked += self.steps - before

    def _prepared(self) -> Collector | SharedCollector:
        """Without a time limit, one trap could swallow the whole budget, so episodes are cut.

        But many environments end their own, however late. Until one has proved endless, each may
        take half the budget, or a quarter once some have ended and a trap is the likelier cause.
        """
        collector = self._collector
        collector.deadline = self.deadline
        if self._alone and not self._limit:
            horizon = 10 / (1.001 - self._problem.gamma)
            patience = 0 if collector.cuts else self.budget / (4 if collector.returns else 2)
            lengths = horizon, 2 * collector.longest, patience / collector.copies
            collector.cap = math.ceil(max(_LEAST_EPISODE_CAP, *lengths))
        return collector

    def _play_episodes(self, policy: AnyPolicy, steps: int, most: int, seed: int | None) -> Array:
        collector, began = self._prepared(), self.steps
        cuts, seeds = collector.cuts, None if seed is None else range(seed, 2**32)
        returns = collector.whole_episodes(policy, steps, most, seeds)
        self.episode_length = (self.steps - began) // max(1, len(returns))
        self.cut = collector.cuts > cuts
        return np.array(returns)

    def _play_lanes(self, policy: AnyPolicy, steps: int, seed: int) -> Array:
        """All the reward of these steps, shared among the episodes that ended in them.

        Waiting for every lane to finish could take longer than all the learning.
        """
        bulk = bulk_of(self._env, 1 + steps // _STEPS_PER_CHECKING_LANE)
        assert bulk is not None
        lanes = Collector(bulk, self._problem.actions, seed)
        try:
            lanes.run(policy, steps)
        finally:
            self._in_other_lanes += lanes.steps
        batch, ended = lanes.take(), max(1, len(lanes.returns))
        return np.full(ended, 0.0 if batch is None else batch.rewards.sum() / ended)

    def _seed(self) -> int:
        return int(self._rng.integers(2**31))
