"""How an agent strays from its greedy policy while it collects."""

from collections import Counter, deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparse_lspi.agent.online.holding import Holding
from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import Actions, AnyActions
from sparse_lspi.data.factored import FactoredActions
from sparse_lspi.data.play.policies import Policy, RandomPolicy
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.automatic import may_be_learned
from sparse_lspi.features.layouts.layout import Coded
from sparse_lspi.iteration.policy import GreedyPolicy, QFunction
from sparse_lspi.methods.problem import Problem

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
        if may_be_learned(coordinates, actions):
            return RandomPolicy(actions, rng)
        return Holding(None, actions, share, rng)
    greedy = GreedyPolicy(guide, coordinates, actions)
    if isinstance(actions, FactoredActions):
        return Jitter(greedy, actions, share, rng)
    if not isinstance(guide.layout, Coded):  # Holds help fixed bases, and not a learned one.
        return Holding(greedy, actions, share, rng)
    if coordinates.levels.all():
        return LeastTried(greedy, actions, share, rng, batches)
    return Explorer(greedy, actions, share, rng)


class Explorer:
    """A policy, except that a `share` of the steps take a random action."""

    def __init__(
        self, greedy: GreedyPolicy, actions: AnyActions, share: float, rng: np.random.Generator
    ) -> None:
        self._greedy, self._actions, self._share, self._rng = greedy, actions, share, rng
        self._random = RandomPolicy(actions, rng)

    def act(self, observation: Any, mask: Any = None) -> Any:
        policy = self._random if self._rng.random() < self._share else self._greedy
        return policy.act(observation, mask)

    def act_many(self, observations: Array, masks: Array | None) -> Array:
        actions = self._greedy.act_many(observations, masks)
        if (straying := self._rng.random(len(actions)) < self._share).any():
            actions[straying] = self._random.act_many(observations, masks)[straying]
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
        self._size, self._recent = actions.size, deque[int](maxlen=_CIRCLE)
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
