"""Scoring a policy by playing it."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from sparse_lspi.data.actions import Actions
from sparse_lspi.data.environments import AnyEnv, EnvSource
from sparse_lspi.data.interface import (
    bulk_of,
    mask_reader,
    open_env,
    spaces_of,
    spawn_seeds,
    time_limit,
)
from sparse_lspi.data.policies import Policy, PolicyLike, RandomPolicy, act_on_rows, as_policy
from sparse_lspi.data.spaces import Array, Coordinates, stack_parts
from sparse_lspi.limits import as_count

STEP_CAP = 10_000
BULK_STEP_CAP = 10_000_000
_MOST_LANES = 500


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Undiscounted returns. `capped` episodes were cut at `max_steps` and count as they stood."""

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
) -> Evaluation:
    """Play whole episodes with an agent, an object with `act`, or a function of the observation.

    An episode is stopped after `max_steps`. The default is the environment's time limit; without
    one, 10,000 steps, or ten million where the environment offers compiled bulk play.
    """
    episodes = as_count(episodes, "episodes")
    max_steps = None if max_steps is None else as_count(max_steps, "max_steps")
    player, opened = as_policy(policy), open_env(env)
    try:
        return _evaluate(player, opened, episodes, seed, max_steps)
    finally:
        if isinstance(env, str):
            opened.close()


def _evaluate(
    player: Policy, opened: AnyEnv, episodes: int, seed: int | None, max_steps: int | None
) -> Evaluation:
    if hasattr(player, "require_spaces"):
        player.require_spaces(*spaces_of(opened))
    own = getattr(player, "actions", None)
    actions = own if isinstance(own, Actions) else Actions(spaces_of(opened)[1])
    # At least two waves, however many cores there are, so that the seed alone fixes the result.
    waves = min(episodes, max(2, math.ceil(episodes / _MOST_LANES)))
    sizes = [len(part) for part in np.array_split(np.arange(episodes), waves)]
    bulk = [bulk_of(opened, size) for size in sizes] if hasattr(player, "act_many") else [None]
    cap = max_steps or time_limit(opened) or (STEP_CAP if bulk[0] is None else BULK_STEP_CAP)
    abandoned = Event()

    def wave(lanes: Any, wave_seed: int) -> Array:
        return _play_lanes(player, lanes, actions, wave_seed, cap, abandoned)

    if bulk[0] is not None:
        # Threads would draw from a random policy's one stream in no fixed order.
        with ThreadPoolExecutor(1 if isinstance(player, RandomPolicy) else os.cpu_count()) as pool:
            try:
                played = np.vstack(list(pool.map(wave, bulk, spawn_seeds(seed, waves))))
            finally:
                abandoned.set()  # After Ctrl-C, the pool would wait for every game to end.
    elif isinstance(opened, VectorEnv):
        seeds = spawn_seeds(seed, math.ceil(episodes / opened.num_envs))
        played = np.vstack([wave(opened, wave_seed) for wave_seed in seeds])[:episodes]
    else:
        read, seeds = mask_reader(opened, actions), spawn_seeds(seed, episodes)
        played = np.array([_play(player, opened, read, one, cap) for one in seeds])
    returns, lengths, capped = played.T
    for episode in np.flatnonzero(~np.isfinite(returns))[:1]:
        raise ValueError(f"the rewards of episode {episode} add up to {returns[episode]}")
    return Evaluation(returns.copy(), int(lengths.sum()), int(capped.sum()), cap)


def _play(
    policy: Policy, env: gymnasium.Env[Any, Any], read_mask: Any, seed: int, cap: int
) -> tuple[float, int, bool]:
    """One episode's return, its length and whether it was capped."""
    observation, info = env.reset(seed=seed)
    total = 0.0
    for length in range(1, cap + 1):
        action = policy.act(observation, read_mask(info))
        observation, reward, terminated, truncated, info = env.step(action)
        total += reward.item() if isinstance(reward, np.ndarray) else float(reward)
        if terminated or truncated:
            return total, length, False
    return total, cap, True


def _play_lanes(
    policy: Policy,
    env: VectorEnv[Any, Any, Any],
    actions: Actions,
    seed: int,
    cap: int,
    abandoned: Event,
) -> Array:
    """The same for each lane's first episode only: taking more would favour the short ones."""
    coordinates, read_mask = Coordinates.of(env.single_observation_space), mask_reader(env, actions)
    manual = env.metadata.get("autoreset_mode") in (AutoresetMode.DISABLED, "Disabled")
    observations, info = env.reset(seed=seed)
    rows, masks = stack_parts(observations), read_mask(info)
    results = np.tile([0.0, cap, 1.0], (env.num_envs, 1))
    lanes, playing = np.arange(env.num_envs), np.ones(env.num_envs, dtype=bool)
    totals = np.zeros(env.num_envs)
    for length in range(1, cap + 1):
        if abandoned.is_set():
            break
        observations, rewards, terminated, truncated, info = env.step(
            act_on_rows(policy, coordinates, rows, masks)
        )
        totals += rewards
        rows = observations if type(observations) is np.ndarray else stack_parts(observations)
        masks, ended = read_mask(info), np.logical_or(terminated, truncated)
        if not ended.any():
            continue
        done = ended & playing
        results[lanes[done]] = [(total, length, 0.0) for total in totals[done]] or np.empty((0, 3))
        playing &= ~ended
        if not playing.any():
            break
        if hasattr(env, "retire"):
            env.retire(ended)
            rows, masks = rows[playing], None if masks is None else masks[playing]
            lanes, totals, playing = lanes[playing], totals[playing], playing[playing]
        elif manual:
            observations, info = env.reset(options={"reset_mask": ended})
            rows, fresh = stack_parts(observations), read_mask(info)
            if masks is not None and fresh is not None:
                masks[ended] = fresh[ended]
        elif masks is not None:
            masks[ended & ~masks.any(axis=1)] = True  # A last state may allow nothing.
    results[lanes[playing], 0] = totals[playing]
    return results
