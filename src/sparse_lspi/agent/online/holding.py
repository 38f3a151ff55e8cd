"""Exploration that holds each random action for a while."""

from typing import Any

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import AnyActions

LONGEST_HOLD = 20


class Holding:
    """A policy, except that a `share` of the steps take a random action and hold it.

    A hold lasts n steps with probability ∝ 1/n² (Dabney, Ostrovski & Barreto 2021), which moves a
    system with momentum much further than independent draws would. With no policy, all steps do.
    """

    def __init__(
        self, greedy: Any, actions: AnyActions, share: float, rng: np.random.Generator
    ) -> None:
        self._greedy, self._actions, self._rng = greedy, actions, rng
        lengths = np.arange(1, LONGEST_HOLD + 1)
        chances = lengths**-2.0 / np.sum(lengths**-2.0)
        self._cumulative = np.cumsum(chances)[:-1]
        share = 1.0 if greedy is None else share
        self._start = float(share / (share + (1 - share) * (chances @ lengths)))
        self._held: Any = None
        self._left: Any = 0

    def act(self, observation: Any, mask: Any = None) -> Any:
        if not self._left or (mask is not None and not self._actions.allows(self._held, mask)):
            self._left = 0
            if self._greedy is not None and self._rng.random() >= self._start:
                return self._greedy.act(observation, mask)
            self._held = self._actions.draw(self._rng, mask)
            self._left = 1 + int(self._cumulative.searchsorted(self._rng.random()))
        self._left -= 1
        return self._actions.action(self._held)

    def act_many(self, observations: Array, masks: Array | None) -> Array:
        lanes, rng = len(observations), self._rng
        if self._greedy is not None and not self._start:
            return np.asarray(self._greedy.act_many(observations, masks))
        held = self._actions.draw_many(rng, lanes) if self._held is None else self._held
        left = np.resize(self._left, lanes)
        if masks is not None:
            left[~self._actions.allows(held, masks)] = 0
        fresh = (left == 0) & (rng.random(lanes) < self._start)
        held[fresh] = self._actions.draw_many(
            rng, fresh.sum(), None if masks is None else masks[fresh]
        )
        left[fresh] = 1 + self._cumulative.searchsorted(rng.random(fresh.sum()))
        actions, holding = self._actions.actions(held), left > 0
        if self._greedy is not None:
            actions[~holding] = self._greedy.act_many(observations, masks)[~holding]
        self._held, self._left = held, left - holding
        return actions
