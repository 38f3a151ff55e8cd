"""Exploring while the rewards say nothing, by rewarding the states that have been seen least."""

from dataclasses import replace

import numpy as np

from sparse_lspi.data.actions import Actions, AnyActions
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.layouts.action_code import ActionCode
from sparse_lspi.features.placing.scaling import Scaling
from sparse_lspi.methods.problem import Problem
from sparse_lspi.solvers.threads import one_thread

_GAMMA = 0.98
_ENOUGH_GOALS = 8
_LANDMARKS = 256
_BANDWIDTH = 0.5


def rewards_say_nothing(batches: list[Transitions], actions: AnyActions) -> bool:
    """Whether no state has yet proved better than another.

    That is so while each action always earns the same, and ending an episode changes nothing.
    """
    if any(batch.terminated.any() for batch in batches):
        return not any(batch.rewards.any() for batch in batches)
    # A few rows settle most cases.
    return all(_follow_from_actions(part, actions) for part in ([batches[-1][:500]], batches))


def lacks_rewards(batches: list[Transitions], actions: AnyActions) -> bool:
    """Whether the rewards so far give too little to learn from."""
    return rewards_say_nothing(batches, actions) or goal_is_rare(batches, actions)


def goal_is_rare(batches: list[Transitions], actions: AnyActions) -> bool:
    """Whether every step costs alike, and too few episodes have ended to show the way there."""
    if sum(batch.terminated.sum() for batch in batches) >= _ENOUGH_GOALS:
        return False
    return all(batch.rewards.max() < 0 for batch in batches) and _follow_from_actions(
        batches, actions
    )


def _follow_from_actions(batches: list[Transitions], actions: AnyActions) -> bool:
    rewards = np.concatenate([batch.rewards for batch in batches])
    taken = np.concatenate([actions.indices(batch.actions) for batch in batches])
    if isinstance(actions, Actions):
        usual = np.zeros(actions.size)
        usual[taken] = rewards
        return bool((rewards == usual[taken]).all())
    codes = ActionCode.of(actions).encode(taken)
    errors = rewards - codes @ np.linalg.lstsq(codes, rewards)[0]
    return bool(np.abs(errors).max() <= 1e-5 * np.abs(rewards).max())


def novelty_problem(problem: Problem) -> Problem:
    """The same problem with a short horizon, since novelty soon wears off."""
    return replace(problem, gamma=min(problem.gamma, _GAMMA))


def reward_novelty(batch: Transitions, rng: np.random.Generator) -> Transitions:
    """The batch with each reward replaced by one over the root of its next state's density."""
    x = batch.flat_next_observations
    if x.dtype.kind != "f":
        _, state, counts = np.unique(x @ rng.random(x.shape[1]), False, True, True)
        density = counts[state] / len(x)
    else:
        z = Scaling.of(x).apply(x) / (_BANDWIDTH * np.sqrt(x.shape[1] / 2))
        landmarks = z[rng.integers(len(z), size=_LANDMARKS)]
        with one_thread():
            products = z @ landmarks.T
        squares = np.vecdot(z, z)[:, None] - 2 * products + np.vecdot(landmarks, landmarks)
        density = np.exp(-np.minimum(squares / 2, 30.0)).mean(axis=1) + 1 / _LANDMARKS
    # Where steps cost, an end is a goal, and counts as staying there. Else it would be shunned.
    goals = batch.terminated & (batch.rewards < 0)
    return batch.with_arrays(rewards=np.where(goals, 1 / (1 - _GAMMA), 1.0) / np.sqrt(density))
