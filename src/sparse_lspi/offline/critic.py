"""A regression of returns on states and actions, by the evaluator, with the agent's own bases."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from sparse_lspi.arrays import Array
from sparse_lspi.bellman.segment import NOWHERE, Segment, by_segment
from sparse_lspi.data.actions import GRID, Actions
from sparse_lspi.data.factored import FactoredActions
from sparse_lspi.data.pieces import in_pieces
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.automatic import Automatic
from sparse_lspi.features.base import FeatureMap, Sample
from sparse_lspi.features.bumps import Bumps
from sparse_lspi.features.placing.scaling import Scaling
from sparse_lspi.features.tabular import Tabular, suits_table
from sparse_lspi.iteration.loop import PolicyIteration, Solve
from sparse_lspi.iteration.policy import QFunction
from sparse_lspi.methods.problem import Problem
from sparse_lspi.offline.logger import is_numbered

_BUMPS, _MOST_ACTIONS = 50, 30
_MOST_DIMENSIONS, _LEAST_WEIGHT, _APART = 10, 0.05, 1e4
_PROBED_ROWS, _PROBED_NUMBERS = (16, 256), 2**24
_SCALED_ROWS = 10_000


class _Smooth:
    """A table where that suits, and else fewer Gaussians than control needs."""

    def fit(self, sample: Sample) -> FeatureMap:
        return (Tabular() if suits_table(sample) else Bumps(_BUMPS)).fit(sample)


class Critic:
    """Works on pairs: a flat observation with its action after it, as one row of numbers.

    Listed actions have weights of their own, unless they are many and the states do not recur. Any
    other action is one more input, so that a `Box` action counts as it is. Where each action has a
    row of the observation, that row is the pair.
    """

    def __init__(self, problem: Problem, batch: Transitions, bounds: tuple[float, float]) -> None:
        self._bounds = bounds
        self._coordinates, space = problem.coordinates, problem.action_space
        default = isinstance(problem.features, Automatic)
        self._parts = None if isinstance(space, Discrete) else FactoredActions(space)
        listed = isinstance(problem.actions, Actions) and not isinstance(space, Box)
        self._matches_actions = not self._coordinates.action_rows and (listed or not default)
        many = default and problem.actions.mask_size > _MOST_ACTIONS
        self._joint = not self._matches_actions or (
            many and not is_numbered(self._coordinates, batch.observations)
        )
        self._problem = problem
        self.logged = self.pairs(batch.observations, batch.actions)
        x, taken = batch.observations, batch.actions
        inner = replace(problem, iteration=replace(problem.iteration, gap=0.0))
        if self._joint:
            inputs = Box(-np.inf, np.inf, self.logged.shape[1:], np.float64)
            inner = replace(inner, observation_space=inputs, action_space=Discrete(1))
            x, taken = self.logged, np.zeros(len(batch), int)
            batch = batch.with_arrays(action_masks=None, next_action_masks=None)
        else:
            inner = replace(inner, action_grid=problem.action_grid or GRID)
        if default:
            inner = replace(inner, features=_Smooth())
        ends = np.ones(len(batch), bool)
        cases = batch.with_arrays(
            observations=x, actions=taken, next_observations=x, terminated=ends
        )
        layout = inner.place_features([cases if self._joint else batch])
        self._loop = PolicyIteration(inner, layout, [cases], [])

    @property
    def is_tabular(self) -> bool:
        return self._loop.is_tabular and not self._ordered

    @property
    def solve(self) -> Solve:
        return self._loop.history[-1]

    @property
    def q(self) -> QFunction:
        assert self._loop.iterate is not None
        return self._loop.iterate.q

    def pairs(self, observations: Array, actions: Array) -> Array:
        x = observations.reshape(len(actions), -1)
        if rows := self._coordinates.action_rows:
            chosen = np.arange(len(x)), self._listed.indices(actions)
            return np.asarray(x.reshape(len(x), rows, -1)[chosen], dtype=float)
        taken = (
            self._listed.indices(actions) if self._parts is None else self._parts.values(actions)
        )
        return np.column_stack([x, taken]).astype(float, copy=False)

    def fit(self, returns: Array) -> None:
        """Regress one return for each row of the log."""
        parts = by_segment(returns, self._loop.projection.segments)

        def rule(segment: Segment, *designs: object) -> tuple[Array, Array]:
            return np.full(len(segment), NOWHERE), parts[segment]

        self._loop.solve(rule, 0.0)

    def forget_log(self) -> None:
        """Let go of the rows and their features. The values remain."""
        self._loop.projection.drop_oldest(self._loop.projection.count)
        self.logged = self.logged[:0].copy()

    def values(self, pairs: Array) -> Array:
        return np.asarray(in_pieces(self._values, pairs).clip(*self._bounds))

    def q_values(self, observation: Any) -> Array:
        """The value of each listed action in one observation."""
        x, table = self._coordinates.flatten(observation), self._listed.table
        return self.values(self.pairs(np.tile(x, (len(table), 1)), table))

    def points(self, pairs: Array) -> tuple[Array, Array]:
        """The logged pairs and these, placed so that those with like values are near."""
        rows = int(np.clip(_PROBED_NUMBERS / self.logged.shape[1] ** 2, *_PROBED_ROWS))
        probe = self.logged[:: 1 + len(self.logged) // rows]
        usual, effects = self.values(probe), np.zeros(probe.shape[1])
        other = np.random.default_rng(0).permutation(probe)
        for column in range(len(effects)):
            changed = np.where(np.arange(len(effects)) == column, other, probe)
            effects[column] = np.std(self.values(changed) - usual)
        flat = effects.max() <= 1e-6 * np.abs(usual).max()
        weights = (
            np.ones(len(effects)) if flat else np.maximum(effects / effects.max(), _LEAST_WEIGHT)
        )
        if self._ordered or self._matches_actions:  # Many categories cannot all be matched exactly.
            weights[self._coordinates.width :] = 1.0 if self._ordered else _APART
        kept = np.argsort(-weights, kind="stable")[:_MOST_DIMENSIONS]
        scaling = Scaling.of(self.logged[:: 1 + len(self.logged) // _SCALED_ROWS, kept])
        logged, asked = (
            scaling.apply(rows[:, kept]) * weights[kept] for rows in (self.logged, pairs)
        )
        return logged, asked

    @property
    def _ordered(self) -> bool:
        return isinstance(self._problem.action_space, Box)

    @cached_property
    def _listed(self) -> Actions:
        return Actions(self._problem.action_space, self._problem.action_grid)

    def _values(self, pairs: Array) -> Array:
        q, width = self.q, self._coordinates.width
        if self._joint:
            return np.asarray(q.scores(pairs)[:, 0])
        taken = (
            pairs[:, -1].astype(int)
            if self._parts is None
            else self._listed.indices(pairs[:, width:])
        )
        return np.asarray(q.scores(pairs[:, :width])[np.arange(len(pairs)), taken])
