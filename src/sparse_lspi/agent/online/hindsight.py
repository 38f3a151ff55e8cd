"""Hindsight goals (Andrychowicz et al. 2017): whatever an episode reached was a goal worth having.

An environment qualifies by Gymnasium-Robotics' convention: a `Dict` observation with
`achieved_goal` and `desired_goal`, and a method `compute_reward(achieved, desired, info)`.
"""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Dict
from gymnasium.vector import VectorRewardWrapper

from sparse_lspi.arrays import Array
from sparse_lspi.data.environments import AnyEnv
from sparse_lspi.data.play.interface import lanes_have, layers_of, spaces_of
from sparse_lspi.data.spaces import Reader, sorted_keys
from sparse_lspi.data.transitions import Transitions

_KEYS = "achieved_goal", "desired_goal"


class Goals:
    """Where flat observations hold their goals, and what the environment makes of other ones."""

    def __init__(self, env: AnyEnv, space: Dict, reward: Callable[..., Any]) -> None:
        keys = sorted_keys(space.spaces)
        ends = np.cumsum([0, *(Reader(space[key]).width for key in keys)]).tolist()
        self.achieved, self.desired = (slice(*ends[keys.index(k) :][:2]) for k in _KEYS)
        self._space, self._reward = space["desired_goal"], reward
        self._terminated = _method(env, "compute_terminated")
        self._succeeded = _method(env, "_is_success")  # Private, but part of the convention.
        self._best_going_on, self._ending = -np.inf, np.empty(0)

    @classmethod
    def of(cls, env: AnyEnv) -> "Goals | None":
        """None unless the environment follows the convention, with its own goals and rewards."""
        space: Any = spaces_of(env)[0]
        own: Any = spaces_of(env.unwrapped)[0]
        if not all(isinstance(s, Dict) and set(_KEYS) <= s.spaces.keys() for s in (space, own)):
            return None
        if (reward := _method(env, "compute_reward")) is None:
            return None
        kinds = gymnasium.RewardWrapper, VectorRewardWrapper
        rewrapped = any(isinstance(layer, kinds) for layer in layers_of(env))
        if rewrapped or any(space[key] != own[key] for key in _KEYS):
            _give_up("a wrapper changes the environment's goals or rewards")
            return None
        return cls(env, space, reward)

    def rewards(self, achieved: Array, desired: Array) -> Array:
        return self._ask(self._reward, achieved, desired).astype(float)

    def ends(self, achieved: Array, desired: Array, rewards: Array) -> Array:
        """Whether reaching these goals, for these `rewards`, terminates an episode.

        Without `compute_terminated`, a success does, unless a real episode went on after as much.
        """
        if self._terminated is not None:
            return self._ask(self._terminated, achieved, desired).astype(bool)
        if self._succeeded is not None:
            won = self._ask(self._succeeded, achieved, desired, infos=0).astype(bool)
        else:
            exact = self.rewards(achieved[:1], achieved[:1])[0]
            won = rewards >= self._ending[self._ending > self._best_going_on].min(initial=exact)
        return np.asarray(won & (rewards > self._best_going_on))

    def note(self, rewards: Array, terminated: Array) -> None:
        """Keep the rewards that real episodes ended on, and the best that they went on after."""
        self._best_going_on = rewards[~terminated].max(initial=self._best_going_on)
        self._ending = np.union1d(self._ending, rewards[terminated])

    def _ask(self, method: Callable[..., Any], *goals: Array, infos: int = 1) -> Array:
        """The method's answer for each pair of goals, with so many empty infos."""
        shape, count = self._space.shape or (), len(goals[0])
        first, second = (part.astype(self._space.dtype).reshape(count, *shape) for part in goals)
        each = (method(*pair, *[{}] * infos) for pair in zip(first, second, strict=True))
        with suppress(Exception):  # The convention asks for stacks, but not all keep to it.
            answers = np.asarray(method(first, second, *[np.full(count, {})] * infos)).ravel()
            if len(answers) == count and np.allclose(
                answers[0], method(first[0], second[0], *[{}] * infos)
            ):
                return answers
        return np.array(list(each)).ravel()


def relabelled(
    batch: Transitions, goals: Goals, count: int, rng: np.random.Generator
) -> Transitions:
    """Each step of whole episodes `count` times, aimed at what this or a later step achieved.

    The part of a reward that no goal explains, such as the cost of a crash, stays, and so does a
    termination that no goal explains. Each new step is an episode of its own.
    """
    achieved = batch.flat_next_observations[:, goals.achieved]
    desired = batch.flat_observations[:, goals.desired]
    explained = goals.rewards(achieved, desired)
    goals.note(explained, batch.terminated)
    failed = batch.terminated & ~goals.ends(achieved, desired, explained)
    episodes = batch.episode_rows()
    order, lengths = np.concatenate(episodes), [len(rows) for rows in episodes]
    places = np.tile(np.arange(len(order)), count)
    rows, later = (
        order[places],
        order[rng.integers(places, np.cumsum(lengths).repeat(lengths)[places])],
    )
    new, aims = batch[rows], achieved[later]
    seen, following = new.flat_observations.copy(), new.flat_next_observations.copy()
    seen[:, goals.desired] = following[:, goals.desired] = aims
    rewards = goals.rewards(achieved[rows], aims)
    terminated = failed[rows] | goals.ends(achieved[rows], aims, rewards)
    return new.with_arrays(
        observations=seen,
        next_observations=following,
        rewards=rewards + (batch.rewards - explained)[rows],
        terminated=terminated,
        truncated=~terminated,
        episode_ids=-1 - rng.integers(2**62) - np.arange(len(rows)),
    )


class Hindsight:
    """Adds relabelled steps to the batches of one run, as their episodes come to an end."""

    def __init__(self, env: AnyEnv, count: int, rng: np.random.Generator) -> None:
        self._goals = Goals.of(env) if count else None
        self._count, self._rng, self._waiting = count, rng, list[Transitions]()

    def extended(self, batch: Transitions) -> Transitions:
        if self._goals is None:
            return batch
        steps = Transitions.concatenate([*self._waiting, batch])
        # An episode that has got no further was cut, as by a worker's death.
        going_on = np.isin(steps.episode_ids, batch.episode_ids)
        going_on &= ~np.isin(steps.episodes, steps.episodes[steps.terminated | steps.truncated])
        self._waiting = [steps[going_on]] if going_on.any() else []
        if going_on.all():
            return batch
        try:
            more = relabelled(steps[~going_on], self._goals, self._count, self._rng)
        except Exception as error:
            self._goals = None
            _give_up(f"with an empty info, a goal could not be judged ({error!r})")
            return batch
        return Transitions.concatenate([batch, more])


def _method(env: Any, name: str) -> Callable[..., Any] | None:
    """The outermost method of this name, or else the first lane's."""
    for layer in layers_of(env):
        if callable(method := getattr(layer, name, None)):
            return method  # type: ignore[no-any-return]
    return (lambda *given: layer.call(name, *given)[0]) if lanes_have(layer, name) else None


def _give_up(reason: str) -> None:
    warnings.warn(f"learning without hindsight goals: {reason}", stacklevel=2)
