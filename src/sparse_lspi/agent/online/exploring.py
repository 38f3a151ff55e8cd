"""How an agent behaves while it collects."""

from dataclasses import replace
from typing import Any

import numpy as np

from sparse_lspi.agent.policy import GreedyPolicy
from sparse_lspi.data.actions import Actions
from sparse_lspi.data.policies import RandomPolicy
from sparse_lspi.data.spaces import Array, Coordinates
from sparse_lspi.data.transitions import Transitions

LONGEST_HOLD = 20
_LANDMARKS = 256
_BANDWIDTH = 0.5


class Explorer:
    """A greedy policy, except that a `share` of the steps take a random action and hold it.

    A hold lasts n steps with probability ∝ 1/n² (Dabney, Ostrovski & Barreto 2021), which moves a
    system with momentum much further than independent draws would.
    """

    def __init__(
        self, greedy: GreedyPolicy | None, actions: Actions, share: float, rng: np.random.Generator
    ) -> None:
        self._greedy, self._actions, self._rng = greedy, actions, rng
        self._random = RandomPolicy(actions, rng)
        lengths = np.arange(1, LONGEST_HOLD + 1)
        chances = lengths**-2.0 / np.sum(lengths**-2.0)
        self._cumulative = np.cumsum(chances)[:-1]
        share = 1.0 if greedy is None else share
        self._start = float(share / (share + (1 - share) * (chances @ lengths)))
        self._held: Any = 0
        self._left: Any = 0

    def act(self, observation: Any, mask: Any = None) -> Any:
        if not self._left or (mask is not None and not mask[self._held]):
            self._left = 0
            if self._greedy is not None and self._rng.random() >= self._start:
                return self._greedy.act(observation, mask)
            self._held = self._random.draw(mask)
            self._left = 1 + int(self._cumulative.searchsorted(self._rng.random()))
        self._left -= 1
        return self._actions.action(self._held)

    def act_many(self, observations: Array, masks: Array | None) -> Array:
        lanes = len(observations)
        if self._greedy is not None and not self._start:
            return self._greedy.act_many(observations, masks)
        held, left = np.resize(self._held, lanes), np.resize(self._left, lanes)
        if masks is not None:
            left[~masks[np.arange(lanes), held]] = 0
        fresh = (left == 0) & (self._rng.random(lanes) < self._start)
        held[fresh] = self._random.draw_many(fresh.sum(), None if masks is None else masks[fresh])
        left[fresh] = 1 + self._cumulative.searchsorted(self._rng.random(fresh.sum()))
        actions, holding = self._actions.table[held], left > 0
        if self._greedy is not None:
            actions[~holding] = self._greedy.act_many(observations, masks)[~holding]
        self._held, self._left = held, left - holding
        return actions


def rewards_say_nothing(batches: list[Transitions], actions: Actions) -> bool:
    """Whether no state has yet proved better than another.

    That is so while each action always earns the same, and ending an episode changes nothing.
    """
    rewards = np.concatenate([batch.rewards for batch in batches])
    if any(batch.terminated.any() for batch in batches):
        return not rewards.any()
    taken = np.concatenate([actions.indices(batch.actions) for batch in batches])
    usual = np.zeros(actions.size)
    usual[taken] = rewards
    return bool((rewards == usual[taken]).all())


def reward_novelty(
    batch: Transitions, coordinates: Coordinates, rng: np.random.Generator
) -> Transitions:
    """The batch with each reward replaced by one over the root of its next state's density."""
    x = batch.next_observations.reshape(len(batch), -1)
    if coordinates.levels.all():
        _, state, counts = np.unique(x, axis=0, return_inverse=True, return_counts=True)
        density = counts[state.ravel()] / len(x)
    else:
        spread = x.std(axis=0) * _BANDWIDTH * np.sqrt(x.shape[1] / 2)
        z = (x - x.mean(axis=0)) / np.where(spread > 0, spread, 1.0)
        landmarks = z[rng.integers(len(z), size=_LANDMARKS)]
        squares = np.vecdot(z, z)[:, None] - 2 * z @ landmarks.T + np.vecdot(landmarks, landmarks)
        density = np.exp(-np.minimum(squares / 2, 30.0)).mean(axis=1) + 1 / _LANDMARKS
    return replace(batch, rewards=1 / np.sqrt(density))
