"""Scoring a policy by playing it."""

import math
import os
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain
from threading import Event
from typing import Any, Self

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.environments import AnyEnv, EnvSource
from sparse_lspi.data.play.collection import lanes_of
from sparse_lspi.data.play.interface import bulk_of, spaces_of, spawn_seeds, time_limit
from sparse_lspi.data.play.lanes import Lanes
from sparse_lspi.data.play.normalising import frozen_statistics, unscaled_rewards
from sparse_lspi.data.play.policies import (
    Policy,
    PolicyLike,
    RandomPolicy,
    actions_of,
    as_policy,
    remembers,
)
from sparse_lspi.data.play.scores import SUMMARIES, Episode, Limits, first_episodes
from sparse_lspi.limits import as_count
from sparse_lspi.processes.playing import shared_episodes
from sparse_lspi.processes.workers import Workers, open_with_workers

STEP_CAP = 10_000
BULK_STEP_CAP = 10_000_000
_PATIENCE = 12
"""The least number of `STEP_CAP`s that one episode gets, to show that it ends by itself."""
_MOST_LANES, _STEPS_AT_ONCE = 500, 1000


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Each episode's undiscounted return, and the `steps` that all of them took.

    Attributes:
        capped: How many episodes were cut, after `max_steps` at most. They count as they stood.
        mean_length: The steps of an episode.
        terminated_rate: The share of the episodes that terminated.
        success_rate: The share whose last `info["is_success"]` is true; None if none has that key.
        info: For each number that was asked for, its "mean", "sum", "max" and "last" value within
            an episode, each averaged over the episodes.
    """

    returns: Array
    steps: int
    capped: int
    max_steps: int
    mean_length: float = math.nan
    terminated_rate: float = math.nan
    success_rate: float | None = None
    info: dict[str, dict[str, float]] = field(default_factory=dict)

    @classmethod
    def of(cls, episodes: list[Episode], steps: int, cap: int, names: Sequence[str]) -> Self:
        returns, lengths, capped, terminated, success, numbers = map(
            np.array, zip(*episodes, strict=True)
        )
        info = {}
        for name, rows in zip(names, numbers.swapaxes(0, 1), strict=True):
            if np.isnan(rows[:, 0]).all():
                warnings.warn(f"no step's info held a number called {name!r}", stacklevel=2)
            else:
                info[name] = dict(zip(SUMMARIES, np.nanmean(rows, axis=0).tolist(), strict=True))
        successes = None if np.isnan(success).all() else float((success > 0).mean())
        cap = int(lengths[capped].max()) if capped.any() else cap
        length, ends = float(lengths.mean()), float(terminated.mean())
        return cls(returns, steps, int(capped.sum()), cap, length, ends, successes, info)

    @property
    def mean(self) -> float:
        return float(self.returns.mean())

    @property
    def outcomes(self) -> dict[str, Any]:
        """All that is known of the episodes beside their returns, by name."""
        names = "success_rate", "terminated_rate", "mean_length", "info"
        return {name: getattr(self, name) for name in names}

    @property
    def standard_error(self) -> float:
        """Of the mean; 0 for one episode, whose spread cannot be known."""
        n = len(self.returns)
        return float(self.returns.std(ddof=1) / math.sqrt(n)) if n > 1 else 0.0


def evaluate(
    policy: PolicyLike,
    env: EnvSource,
    episodes: int = 100,
    seed: int | None = None,
    max_steps: int | None = None,
    *,
    total_steps: int | None = None,
    info: str | Sequence[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[float], None] = lambda episodes: None,
) -> Evaluation:
    """Play whole episodes, and return their scores.

    Args:
        policy: An agent, an object with `act`, or a function of the observation.
        env: An environment in any form that `LSPI` takes.
        episodes: How many episodes to play.
        seed: Fixes the episodes.
        max_steps: Cut an episode after this many steps. The default is the environment's time
            limit. Without one, episodes are cut at 10,000 steps only once one has proved endless,
            by lasting 10,000 steps for each episode asked for, and at least 120,000. Compiled
            bulk play is cut at ten million.
        total_steps: Begin no episode once this many steps are spent, and cut any that takes so
            many by itself. Episodes that are played side by side share them.
        info: The names of numbers in the steps' infos to sum up, with dots for inner dicts.
        workers, scheduler: Share the episodes among so many processes, as for `LSPI`.
        progress: Is told from time to time about how many episodes are done.

    >>> evaluate(lambda observation: 1, "MountainCar-v0", episodes=2).mean
    -200.0
    """
    episodes = as_count(episodes, "episodes")
    max_steps = None if max_steps is None else as_count(max_steps, "max_steps")
    budget = math.inf if total_steps is None else as_count(total_steps, "total_steps")
    player, opened = as_policy(policy), open_with_workers(env, workers, scheduler)
    try:
        if hasattr(policy, "adopt"):
            policy.adopt(opened)
        names = (info,) if isinstance(info, str) else tuple(info)
        test = _Test(player, opened, episodes, seed, budget, names, progress)
        with frozen_statistics(opened), unscaled_rewards(opened):
            return test.in_bulk(max_steps) or test.in_turn(max_steps or time_limit(opened))
    finally:
        if isinstance(env, str):
            opened.close()
        elif isinstance(opened, Workers) and opened is not env:
            opened.stop()


@dataclass(frozen=True)
class _Test:
    player: Policy
    env: AnyEnv
    episodes: int
    seed: int | None
    budget: float
    names: Sequence[str]
    progress: Callable[[float], None]

    def in_bulk(self, cap: int | None) -> Evaluation | None:
        """All episodes side by side, if the environment and the policy can do that."""
        player, episodes, abandoned = self.player, self.episodes, Event()
        # At least two waves, however many cores there are, so the seed alone fixes the result.
        waves = min(episodes, max(2, math.ceil(episodes / _MOST_LANES)))
        sizes = [len(part) for part in np.array_split(np.arange(episodes), waves)]
        bulk = [bulk_of(self.env, size) for size in sizes if hasattr(player, "act_many")]
        if not bulk or bulk[0] is None:
            return None
        cap = int(min(cap or time_limit(self.env) or BULK_STEP_CAP, self.budget))

        def wave(games: Any, seed: int) -> list[Episode]:
            lanes, limits = self._lanes(games), Limits(cap, self.budget / waves)
            return first_episodes(player, lanes, seed, limits, self.names, going_on)

        def going_on(done: float) -> bool:
            self.progress(done * episodes)
            return not abandoned.is_set()

        # Threads would draw from a random policy's one stream in no fixed order.
        alone = isinstance(player, RandomPolicy) or remembers(player)
        with ThreadPoolExecutor(1 if alone else os.cpu_count()) as pool:
            try:
                played = list(chain(*pool.map(wave, bulk, spawn_seeds(self.seed, waves))))
            finally:
                abandoned.set()  # After Ctrl-C, the pool would wait for every game to end.
        return Evaluation.of(played, sum(one.length for one in played), cap, self.names)

    def in_turn(self, limit: int | None) -> Evaluation:
        """From one seed after another, until the budget of steps is spent."""
        play, width = self._player()
        seeds, played = spawn_seeds(self.seed, math.ceil(self.episodes / width)), list[Episode]()
        copies, steps = self.env.count if isinstance(self.env, Workers) else 1, 0
        patience = STEP_CAP * max(len(seeds) // copies, _PATIENCE)
        cap = int(min(limit or patience, np.ceil(self.budget / min(copies, len(seeds)))))
        while len(played) < self.episodes and steps < self.budget:
            # A worker takes several episodes at once if they are short, and the budget allows.
            length = steps / len(played) if played else math.inf
            turns = (
                min(_STEPS_AT_ONCE, (self.budget - steps) / copies) / length if copies > 1 else 1
            )
            some = seeds[(at := len(played) // width) : at + copies * max(1, int(turns))]
            wave = play(some, cap)
            if not limit and any(one.capped for one in wave) and cap == patience:
                limit = STEP_CAP
                if len(seeds) > 1:  # Episodes that are cut compare only if they are cut alike.
                    steps, cap = steps + sum(one.length for one in wave), limit
                    wave = play(some, cap)
            played += (wave := wave[: self.episodes - len(played)])
            steps += sum(one.length for one in wave)
            self.progress(len(played))
        return Evaluation.of(played, steps, cap, self.names)

    def _player(self) -> tuple[Callable[[list[int], int], list[Episode]], int]:
        """What plays from some seeds up to a cap, and how many episodes each seed gives."""
        env, player, names, lanes = self.env, self.player, self.names, self._lanes(self.env)

        def play(seeds: list[int], cap: int) -> list[Episode]:
            limits = Limits(cap, self.budget)
            if isinstance(env, Workers):
                return shared_episodes(env, player, lanes.actions, seeds, limits, names)
            return first_episodes(player, lanes, seeds[0], limits, names)

        return play, lanes.count

    def _lanes(self, env: AnyEnv) -> Lanes:
        return lanes_of(env, actions_of(self.player, spaces_of(self.env)[1]))
