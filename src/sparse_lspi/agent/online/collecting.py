"""Every step that learning takes in an environment: to explore, or to check a policy."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np
from gymnasium.vector import VectorEnv

from sparse_lspi.arrays import Array
from sparse_lspi.data.environments import AnyEnv
from sparse_lspi.data.play.collection import Collector
from sparse_lspi.data.play.interface import FOR_SURVIVAL, FOR_TRAINING, bulk_of, time_limit
from sparse_lspi.data.play.policies import Policy
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.learned.survival import Survival
from sparse_lspi.methods.problem import Problem
from sparse_lspi.solvers.threads import one_thread

_LEAST_EPISODE_CAP = 1000
_STEPS_PER_CHECKING_LANE = 2000


class Source:
    """An environment, or `lanes` of its bulk play. `steps` counts every step taken in either."""

    def __init__(self, problem: Problem, env: AnyEnv, lanes: int, rng: np.random.Generator) -> None:
        self._problem, self._env, self._rng = problem, env, rng
        hooks = FOR_SURVIVAL if isinstance(problem.features, Survival) else FOR_TRAINING
        played = bulk_of(env, lanes, hooks) or env
        # Without a time limit, one trap could swallow the whole budget.
        cap = max(_LEAST_EPISODE_CAP, 10 / (1.001 - problem.gamma))
        self._collector = Collector(
            played, problem.actions, self._seed(), math.inf if time_limit(played) else cap
        )
        self.lanes = self._collector.lanes
        self.in_bulk = played is not env and bulk_of(env, 1) is not None
        self.can_check = self.in_bulk or not isinstance(played, VectorEnv)
        """A user's vector environment cannot play one episode without cutting the others short."""
        self.time_limit = self.episode_length = time_limit(env) or 0
        self.checked = self._in_other_lanes = 0

    @property
    def steps(self) -> int:
        return self._collector.steps + self._in_other_lanes

    @property
    def episodes(self) -> int:
        return len(self._collector.returns)

    def explore(self, policy: Policy, steps: int) -> None:
        with one_thread():
            self._collector.run(policy, steps)

    def ended_since(self, episodes: int) -> tuple[Array, Array]:
        """The return and the lane of each episode after the first so many."""
        collector = self._collector
        return np.array(collector.returns[episodes:]), np.array(
            collector.play.returned_lanes[episodes:]
        )

    def check(self, policy: Policy, steps: int, most: int, seed: int | None) -> Array:
        """The returns of about `steps` steps of play, and never over `most`.

        With a `seed`, the n-th episode of every check begins alike.
        """
        with self._checking():
            if self.in_bulk:
                return self._play_lanes(policy, steps, self._seed() if seed is None else seed)
            return self._play_episodes(policy, steps, most, seed)

    def take(self) -> Transitions | None:
        """The transitions since the last call. Checks in bulk leave none."""
        batch = self._collector.take()
        return None if batch is None else batch.packed()

    def lent(self) -> AbstractContextManager[None]:
        """While a callback may play in the same environment."""
        return self._collector.lent()

    @contextmanager
    def _checking(self) -> Iterator[None]:
        before = self.steps
        with one_thread():
            yield
        self.checked += self.steps - before

    def _play_episodes(self, policy: Policy, steps: int, most: int, seed: int | None) -> Array:
        collector, began, returns = self._collector, self.steps, list[float]()
        while (spent := self.steps - began) < steps:
            collector.restart(None if seed is None else seed + len(returns))
            before, ended = self.steps, self.episodes
            collector.run(policy, min(most - spent, collector.cap), episodes=1)
            if self.episodes > ended or self.steps - before >= collector.cap:
                returns.append(collector.play.totals)
        collector.restart(None if seed is None else self._seed())
        self.episode_length = spent // max(1, len(returns))
        return np.array(returns)

    def _play_lanes(self, policy: Policy, steps: int, seed: int) -> Array:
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
