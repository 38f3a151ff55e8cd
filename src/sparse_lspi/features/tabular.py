"""One feature per state."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from gymnasium.spaces import Dict, Discrete, Tuple
from scipy import sparse

from sparse_lspi.arrays import Array, Matrix
from sparse_lspi.data.actions import Actions
from sparse_lspi.data.spaces import Space
from sparse_lspi.features.base import FeatureMap, Sample
from sparse_lspi.features.placing.sizes import require_sparse_fit

_MOST_STATES = 5000
_VISITS = 10  # For each state and action, on average.
_SEEN_ONCE = 0.02  # With no greater share of the states seen once, few others can be reached.
_USUAL_REWARD = 0.9  # Rewards are sparse where this share of the steps earn the same.
_REPEATED_MOVES = 0.3


@dataclass(frozen=True)
class Tabular:
    """A one-hot code of the whole observation, which must be made of bounded whole numbers.

    >>> from sparse_lspi import LSPI
    >>> LSPI("CliffWalking-v1", Tabular(), seed=0).learn(300).weights.shape
    (4, 48)
    """

    def fit(self, sample: Sample) -> "JointCode":
        coordinates = sample.coordinates
        if not coordinates.levels.all():
            name = coordinates.names[int(coordinates.levels.argmin())]
            raise ValueError(f"Tabular needs bounded whole numbers, but {name} is not one")
        require_sparse_fit(
            self,
            math.prod(coordinates.levels.tolist()),
            "choose a basis that generalises, or observe a Box where the numbers have an order",
        )
        return JointCode(coordinates.names, coordinates.low.astype(np.int64), coordinates.levels)


def suits_table(sample: Sample) -> bool:
    """Whether to give each state its own weights, rather than features that generalise.

    The numbers of a lone `Discrete` have no order, so nothing can generalise across them. Other
    whole numbers get a table if the budget can fill it. So does a maze, where sparse rewards leave
    nothing to generalise from and moves repeat, so that exploration can plan its way to the rest.
    """
    levels, batch = sample.coordinates.levels, sample.batch
    if _is_lone_discrete(sample.coordinates.space):
        return True
    if not levels.all() or math.prod(levels.tolist()) > _MOST_STATES:
        return False
    if batch is None or not isinstance(sample.actions, Actions):
        return True
    code = Tabular().fit(sample)
    states, following = map(code.states, (batch.flat_observations, batch.flat_next_observations))
    masks = batch.action_masks
    actions = sample.actions.size if masks is None else masks.sum(axis=1).mean()
    visits = _counts(states)
    reachable = len(visits) if np.mean(visits == 1) <= _SEEN_ONCE else code.size
    if max(sample.budget, len(batch)) >= _VISITS * reachable * actions:
        return True
    moves = _counts((states * code.size + following)[(states != following) & ~batch.terminated])
    sparse_rewards = _counts(batch.rewards).max() >= _USUAL_REWARD * len(batch)
    return bool(sparse_rewards and moves[moves > 1].sum() >= _REPEATED_MOVES * len(batch))


def _is_lone_discrete(space: Space) -> bool:
    while isinstance(space, Dict | Tuple) and len(space) == 1:
        (space,) = space.values() if isinstance(space, Dict) else space
    return isinstance(space, Discrete)


def _counts(values: Array) -> Array:
    return np.unique(values, return_counts=True)[1]


@dataclass(frozen=True, eq=False)
class JointCode(FeatureMap):
    labels: tuple[str, ...]
    low: Array
    levels: Array

    @cached_property
    def names(self) -> list[str]:
        states = np.arange(self.size)[:, None] // self._strides % self.levels + self.low
        # A category's flags are named "input=label" already, and only the one that is set is told.
        flags = ["=" in label and n == 2 for label, n in zip(self.labels, self.levels, strict=True)]
        return [
            ", ".join(
                label if flag else f"{label}={value}"
                for label, flag, value in zip(self.labels, flags, state, strict=True)
                if value or not flag
            )
            for state in states.tolist()
        ]

    @property
    def size(self) -> int:
        return math.prod(self.levels.tolist())

    def transform(self, x: Array) -> Matrix:
        n = len(x)
        return sparse.csr_array((np.ones(n), self.states(x), np.arange(n + 1)), (n, self.size))

    def values(self, x: Array, weights: Array, legal: Array | None = None) -> Array:
        return weights[self.states(x)]

    @cached_property
    def _strides(self) -> Array:
        return self.size // np.cumprod(self.levels)

    @cached_property
    def states(self) -> Callable[[Array], Array]:
        """Gives the number of each row's state."""
        return partial(
            state_numbers,
            labels=self.labels,
            low=self.low,
            levels=self.levels,
            strides=self._strides,
        )

    @property
    def portable_values(self) -> Callable[[Array, Array], Array]:
        return partial(table_values, states=self.states)


def table_values(x: Array, weights: Array, states: Callable[[Array], Array]) -> Array:
    return weights[states(x)]


def state_numbers(
    x: Array, labels: tuple[str, ...], low: Array, levels: Array, strides: Array
) -> Array:
    offsets = x - low
    inside = (offsets >= 0) & (offsets < levels)
    if offsets.dtype.kind == "f":
        inside &= offsets == np.floor(offsets)
    if not inside.all():
        row, column = np.argwhere(~inside)[0]
        raise ValueError(
            f"an observation has {labels[column]} = {x[row, column]}, but its space holds "
            f"the whole numbers from {low[column]} to {low[column] + levels[column] - 1}"
        )
    return np.asarray(offsets @ strides, dtype=np.intp)
