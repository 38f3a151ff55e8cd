"""Logged transitions seen as episodes: samples of them, their returns, and who acted in them."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.spaces import flatten
from sparse_lspi.data.transitions import Transitions

_TAIL = 0.01
"""A return counts as complete once the discount has left this share of its weight."""


def split_episodes(
    batch: Transitions, steps: int, held_out: float, rng: np.random.Generator
) -> tuple[Transitions, Transitions]:
    """Up to `steps` transitions from episodes drawn at random, and a share of other episodes."""
    count = int(batch.episodes.max()) + 1
    turns = rng.permutation(count)[batch.episodes]
    apart = turns >= count - math.ceil(held_out * count)
    rows = np.lexsort((batch.episode_steps, turns))[: min(steps, np.count_nonzero(~apart))]
    return batch[np.sort(rows)], batch[apart]


def horizon(gamma: float) -> float:
    """The steps after which what is left of a return no longer matters."""
    return math.inf if gamma == 1 else math.ceil(math.log(_TAIL) / math.log(max(gamma, _TAIL)))


def discounted_returns(batch: Transitions, gamma: float) -> tuple[Array, Array]:
    """The rows whose return is known, and those returns.

    Under a time limit the late steps of every episode are left out, terminated or not. To keep
    them only where the episode terminated would select on the outcome.
    """
    episodes = batch.episode_rows()
    longest = max(map(len, episodes), default=0)
    limited = any(len(rows) == longest and not batch.terminated[rows[-1]] for rows in episodes)
    usable = int(max(0, longest + 1 - horizon(gamma))) if limited else longest
    known, returns = np.zeros(len(batch), dtype=bool), np.zeros(len(batch))
    for rows in episodes:
        if batch.terminated[rows[-1]] or len(rows) == longest:
            known[rows[:usable]], total = True, 0.0
            for row in rows[::-1].tolist():
                returns[row] = total = batch.rewards[row] + gamma * total
    if not known.any():
        raise ValueError(
            f"no test episode is long enough for a return at gamma = {gamma}: the longest was cut "
            f"after {longest:,} steps. Lower gamma, or use more and longer episodes"
        )
    return np.flatnonzero(known), returns[known]


class LoggedPolicy:
    """In each state of a batch, one of the actions that were taken there."""

    def __init__(self, batch: Transitions, rng: np.random.Generator) -> None:
        self._batch, self._rng = batch, rng
        self._rows: dict[bytes, list[int]] = defaultdict(list)
        for row, observation in enumerate(batch.observations):
            self._rows[_key(observation)].append(row)

    def act(self, observation: Any, mask: Any = None) -> Any:
        rows = self._rows[_key(observation)]
        return self._batch.actions[rows[int(self._rng.random() * len(rows))]]

    def act_many(self, observations: Array, masks: Array | None) -> Array:
        return np.array([self.act(observation) for observation in observations])

    def followed(self) -> Transitions:
        """The transitions that terminated, or led to a state in which an action is on record."""
        seen = [_key(observation) in self._rows for observation in self._batch.next_observations]
        return self._batch[self._batch.terminated | seen]


def _key(observation: Any) -> bytes:
    return np.asarray(flatten(observation), dtype=float).tobytes()
