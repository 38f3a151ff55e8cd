"""How an agent strays from its greedy policy while it collects."""

from collections import Counter, deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparse_lspi.agent.policy import GreedyPolicy, QFunction
from sparse_lspi.agent.problem import Problem
from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import Actions, AnyActions
from sparse_lspi.data.factored import FactoredActions
from sparse_lspi.data.play.policies import Policy
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.layouts.layout import Coded

LONGEST_HOLD, _SHORT_HOLD = 20, 3
_FULL_NOISE = 3  # More components share out as much noise as so many get.
_CIRCLE = 8  # The longest that is noticed, in steps.


def explorer_for(
    problem: Problem,
    guide: QFunction | None,
    share: float,
    batches: list[Transitions],
    rng: np.random.Generator,
) -> Policy:
    """The greedy policy of `guide`, with the kind of exploration that suits its features."""
    actions, coordinates = problem.actions, problem.coordinates
    if guide is None:
        return Explorer(None, actions, share, rng)
    greedy = GreedyPolicy(guide, coordinates, actions)
    if isinstance(actions, FactoredActions):
        return Jitter(greedy, actions, share, rng)
    learned = isinstance(guide.layout, Coded)
    if learned and coordinates.levels.all():
        return LeastTried(greedy, actions, share, rng, batches)
    return Explorer(greedy, actions, share, rng, _SHORT_HOLD if learned else LONGEST_HOLD)


class Explorer:
    """A policy, except that a `share` of the steps take a random action and hold it.

    A hold lasts n steps with probability ∝ 1/n² (Dabney, Ostrovski & Barreto 2021), which moves a
    system with momentum much further than independent draws would. With no policy, all steps do.
    """

    def __init__(
        self,
        greedy: Any,
        actions: AnyActions,
        share: float,
        rng: np.random.Generator,
        hold: int = LONGEST_HOLD,
    ) -> None:
        self._greedy, self._actions, self._rng = greedy, actions, rng
        lengths = np.arange(1, hold + 1)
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


class LeastTried(Explorer):
    """For observations that recur exactly: explores by the action tried least at this one.

    It also does so whenever the policy goes round in circles, which would fill the whole episode.
    """

    def __init__(
        self,
        greedy: GreedyPolicy,
        actions: Actions,
        share: float,
        rng: np.random.Generator,
        batches: list[Transitions],
    ) -> None:
        super().__init__(greedy, actions, share, rng)
        self._share, self._size, self._recent = share, actions.size, deque[int](maxlen=_CIRCLE)
        self._mixing = rng.integers(2**40, size=greedy.coordinates.width)
        self._tried = Counter[tuple[int, int]]()
        for batch in batches:
            keys = self._key(batch.flat_observations)
            self._tried.update(zip(keys, actions.indices(batch.actions).tolist(), strict=True))

    def act(self, observation: Any, mask: Any = None) -> Any:
        x = self._greedy.coordinates.flatten(observation)
        key, legal = self._key(x), True if mask is None else mask
        if key in self._recent or self._rng.random() < self._share:
            tried = [self._tried[key, a] for a in range(self._size)] + self._rng.random(self._size)
            index = int(np.where(legal, tried, np.inf).argmin())
        else:
            index = int(self._greedy.q.choose(x[None], None if mask is None else mask[None])[0])
        self._recent.append(key)
        self._tried[key, index] += 1
        return self._actions.action(index)

    def _key(self, x: Array) -> Any:
        return np.einsum("...i,i", x, self._mixing, dtype=np.int64, casting="unsafe").tolist()


@dataclass(frozen=True)
class Jitter:
    """Strays in each component of a factored action by itself, so that its effect can be told.

    A `Box` component gets Gaussian noise of `share` times its range. A category is drawn at random
    in that share of the steps.
    """

    greedy: GreedyPolicy
    actions: FactoredActions
    share: float
    rng: np.random.Generator

    def act(self, observation: Any, mask: Any = None) -> Any:
        x = self.greedy.coordinates.flatten(observation)[None]
        return self.act_many(x, None if mask is None else mask[None])[0]

    def act_many(self, observations: Array, masks: Array | None) -> Array:
        indices = self.greedy.q.choose(observations.reshape(len(observations), -1), masks)
        if self.actions.mask_size:
            drawn = self.actions.draw_many(self.rng, len(indices), masks)
            indices = np.where(self.rng.random(indices.shape) < self.share, drawn, indices)
        else:
            spread = self.share * min(1.0, (_FULL_NOISE / self.actions.components) ** 0.5)
            indices += self.rng.normal(0.0, spread, indices.shape)
        return self.actions.actions(indices)


@dataclass(frozen=True)
class PartlyGreedy:
    """Explores in a vector environment, but for its first `lanes`, which measure the policy."""

    explorer: Any
    greedy: GreedyPolicy
    lanes: int

    def act(self, observation: Any, mask: Any = None) -> Any:
        return self.explorer.act(observation, mask)

    def act_many(self, observations: Array, masks: Array | None) -> Array:
        actions, own = self.explorer.act_many(observations, masks), slice(self.lanes)
        if self.lanes:
            actions[own] = self.greedy.act_many(
                observations[own], None if masks is None else masks[own]
            )
        return np.asarray(actions)
