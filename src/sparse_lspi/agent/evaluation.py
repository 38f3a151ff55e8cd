"""Scoring a policy by playing it."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from threading import Event
from typing import Any

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.environments import AnyEnv, EnvSource
from sparse_lspi.data.play.collection import lanes_of
from sparse_lspi.data.play.interface import bulk_of, open_env, spaces_of, spawn_seeds, time_limit
from sparse_lspi.data.play.lanes import Lanes
from sparse_lspi.data.play.normalising import frozen_statistics
from sparse_lspi.data.play.policies import (
    Policy,
    PolicyLike,
    RandomPolicy,
    actions_of,
    as_policy,
    remembers,
)
from sparse_lspi.limits import as_count

STEP_CAP = 10_000
BULK_STEP_CAP = 10_000_000
_MOST_LANES, _STEPS_AT_ONCE = 500, 200


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Each episode's undiscounted return, and the `steps` that all of them took.

    `capped` episodes were cut, after `max_steps` at the latest, and count as they stood.
    """

    returns: Array
    steps: int
    capped: int
    max_steps: int

    @property
    def mean(self) -> float:
        return float(self.returns.mean())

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
    progress: Callable[[float], None] = lambda episodes: None,
) -> Evaluation:
    """Play whole episodes, and return their scores.

    Args:
        policy: An agent, an object with `act`, or a function of the observation.
        env: An environment in any form that `LSPI` takes.
        episodes: How many episodes to play.
        seed: Fixes the episodes.
        max_steps: Cut an episode after this many steps. The default is the environment's time
            limit; without one, 10,000 steps, or ten million where it offers compiled bulk play.
        total_steps: Begin no episode once this many steps are spent, and cut any that takes so
            many by itself. Episodes that are played side by side share them.
        progress: Is told from time to time about how many episodes are done.

    >>> evaluate(lambda observation: 1, "MountainCar-v0", episodes=2).mean
    -200.0
    """
    episodes = as_count(episodes, "episodes")
    max_steps = None if max_steps is None else as_count(max_steps, "max_steps")
    budget = math.inf if total_steps is None else as_count(total_steps, "total_steps")
    player, opened = as_policy(policy), open_env(env)
    try:
        if hasattr(player, "adopt"):
            player.adopt(opened)
        with frozen_statistics(opened):
            return _evaluate(player, opened, episodes, seed, max_steps, budget, progress)
    finally:
        if isinstance(env, str):
            opened.close()


def _evaluate(
    player: Policy,
    env: AnyEnv,
    episodes: int,
    seed: int | None,
    cap: int | None,
    budget: float,
    progress: Callable[[float], None],
) -> Evaluation:
    actions, abandoned = actions_of(player, spaces_of(env)[1]), Event()
    # At least two waves, however many cores there are, so that the seed alone fixes the result.
    waves = min(episodes, max(2, math.ceil(episodes / _MOST_LANES)))
    sizes = [len(part) for part in np.array_split(np.arange(episodes), waves)]
    bulk: list[Any] = (
        [bulk_of(env, size) for size in sizes] if hasattr(player, "act_many") else [None]
    )
    cap = cap or time_limit(env) or (STEP_CAP if bulk[0] is None else BULK_STEP_CAP)
    cap, share = int(min(cap, budget)), budget if bulk[0] is None else budget / waves

    def wave(games: AnyEnv, wave_seed: int) -> Array:
        return _first_episodes(player, lanes_of(games, actions), wave_seed, cap, share, going_on)

    def going_on(done: float) -> bool:
        if bulk[0] is not None:
            progress(done * episodes)
        return not abandoned.is_set()

    if bulk[0] is not None:
        # Threads would draw from a random policy's one stream in no fixed order.
        alone = isinstance(player, RandomPolicy) or remembers(player)
        with ThreadPoolExecutor(1 if alone else os.cpu_count()) as pool:
            try:
                played = np.vstack(list(pool.map(wave, bulk, spawn_seeds(seed, waves))))
            finally:
                abandoned.set()  # After Ctrl-C, the pool would wait for every game to end.
    else:
        lanes = lanes_of(env, actions)
        seeds = spawn_seeds(seed, math.ceil(episodes / lanes.count))
        play = partial(_first_episodes, player, lanes, cap=cap, budget=share, going_on=going_on)
        played = _in_turn(play, seeds, budget, progress)[:episodes]
    returns, lengths, capped = played.T
    longest = int(lengths[capped > 0].max()) if capped.any() else cap
    return Evaluation(returns.copy(), int(lengths.sum()), int(capped.sum()), longest)


def _in_turn(
    play: Callable[[int], Array], seeds: list[int], budget: float, progress: Callable[[float], None]
) -> Array:
    """Play from one seed after another, until the budget of steps is spent."""
    played = []
    for seed in seeds:
        played.append(play(seed))
        progress(len(played) * len(played[0]))
        if (budget := budget - played[-1][:, 1].sum()) <= 0:
            break
    return np.vstack(played)


def _first_episodes(
    policy: Policy,
    lanes: Lanes,
    seed: int,
    cap: int,
    budget: float,
    going_on: Callable[[float], bool],
) -> Array:
    """Each lane's return, its length and whether it was capped.

    Taking more than the first episode of each would favour the short ones.
    """
    lanes.restart(seed)
    began, end, results = lanes.clock, lanes.steps + budget, dict[int, tuple[float, int, bool]]()
    numbers, count, length = list(range(lanes.count)), lanes.count, 0
    while length < cap and lanes.steps < end and going_on(max(len(results) / count, length / cap)):
        steps = min(min(cap - length, _STEPS_AT_ONCE) * lanes.count, end - lanes.steps)
        before = len(lanes.returns)
        lanes.run(policy, max(steps, lanes.count), episodes=1)
        length, ended = lanes.clock - began, lanes.returned_lanes[before:]
        for lane, total in zip(ended, lanes.returns[before:], strict=True):
            results.setdefault(numbers[lane], (total, length, False))
        if len(results) == count:
            break
        if ended and not remembers(policy) and lanes.retire(ended):
            numbers = [number for number in numbers if number not in results]
    else:
        for number, total in zip(numbers, np.ravel(lanes.totals).tolist(), strict=True):
            results.setdefault(number, (total, length, True))
    return np.array([results[number] for number in range(count)])
