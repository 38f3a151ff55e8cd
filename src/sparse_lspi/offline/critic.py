"""The critic: a cross-fitted regression of returns on states and actions."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from scipy import sparse

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import GRID, Actions
from sparse_lspi.data.factored import FactoredActions
from sparse_lspi.data.pieces import in_pieces
from sparse_lspi.evaluators.base import Evaluator
from sparse_lspi.features.automatic import Automatic
from sparse_lspi.features.base import FeatureMap, Sample
from sparse_lspi.features.bumps import Bumps
from sparse_lspi.features.function import ActionFunction
from sparse_lspi.features.layouts.layout import basis_of, is_one_hot
from sparse_lspi.features.tabular import Tabular
from sparse_lspi.methods.default_basis import suits_table
from sparse_lspi.methods.problem import Problem
from sparse_lspi.offline.boosting import Trees, boost
from sparse_lspi.offline.choices import BUMPS, FOLDS, WIDE
from sparse_lspi.offline.log import Log
from sparse_lspi.offline.regression import Design, Regression
from sparse_lspi.solvers.operators import dense

_MOST_GROUPS, _MOST_RIDGED = 200, 400  # Beyond these, their matrices would take too long.
_PLACING_ROWS = 5000


@dataclass(frozen=True)
class _Smooth:
    """A table for numbered states or, where they are `stitched`, any that recur; else Gaussians."""

    stitched: bool

    def fit(self, sample: Sample) -> FeatureMap:
        table = (self.stitched or sample.coordinates.size == 1) and suits_table(sample)
        return (Tabular() if table else Bumps(BUMPS)).fit(sample)


class Inputs:
    """What the critic sees of a state and an action.

    Each listed action has weights of its own, as has each step of a short horizon. Any other
    action is one more input, and so is the step of a long horizon. Where each action has a row of
    the observation, that row is all.
    """

    def __init__(self, problem: Problem, log: Log) -> None:
        self.problem = problem
        self._default = default = isinstance(problem.features, Automatic)
        self._rows = problem.coordinates.action_rows
        self.stages = log.steps.max() + 1 if log.is_short else 1
        self._timed = default and not log.is_short and log.horizon > 0
        listed = isinstance(problem.actions, Actions) and not problem.actions.form.has_amounts
        few = listed and problem.actions.mask_size * self.stages <= _MOST_GROUPS
        numbered = listed and problem.coordinates.size == 1 and problem.coordinates.levels.all()
        self.by_action = not self._rows and (
            few or numbered if default else not isinstance(problem.features, ActionFunction)
        )
        self.size = self.listed.size if self.by_action else 1
        self._timed &= not problem.coordinates.levels.all()  # A table would be spread too thin.
        wide = default and not self._rows and problem.coordinates.width > WIDE
        self._columns = self._strongest(log) if wide else None
        self.width = problem.coordinates.width if self._columns is None else WIDE

    @cached_property
    def listed(self) -> Actions:
        return Actions(self.problem.action_space, self.problem.action_grid)

    def of(self, observations: Array, steps: Array, actions: Array | None) -> Array:
        """One row for each observation. The actions are not needed if they are `by_action`."""
        x = observations.reshape(len(observations), -1)
        columns = [x if self._columns is None else x[:, self._columns], *[steps] * self._timed]
        if self._rows and actions is not None:
            chosen = np.arange(len(actions)), self.listed.indices(actions)
            columns[0] = columns[0].reshape(len(actions), self._rows, -1)[chosen]
        elif not self.by_action and actions is not None:
            amounts = self._default and not isinstance(self.problem.action_space, Discrete)
            read = FactoredActions(self.problem.action_space).values if amounts else None
            columns.append((read or self.listed.indices)(actions))
        return np.column_stack(columns) if len(columns) > 1 else columns[0]

    def groups(self, steps: Array, actions: Array) -> Array:
        own = self.listed.indices(actions) if self.by_action else 0
        return np.asarray(np.minimum(steps, self.stages - 1) * self.size + own)

    def place_features(self, log: Log) -> tuple[FeatureMap, bool]:
        """The features, and whether they are a table's."""
        rows = np.arange(0, len(log.batch), 1 + len(log.batch) // _PLACING_ROWS)
        problem, batch = self.problem, log.batch[rows]
        if not self._default:
            problem = replace(problem, action_grid=problem.action_grid or GRID)
        else:
            problem = replace(problem, features=_Smooth(not log.is_single))
        if self._default and (self._timed or not self.by_action or self._columns is not None):
            steps = log.steps[rows]
            here = self.of(batch.observations, steps, batch.actions)
            there = self.of(batch.next_observations, steps + 1, batch.actions)
            space = Box(-np.inf, np.inf, here.shape[1:], np.float64)
            problem = replace(problem, observation_space=space, action_space=Discrete(self.size))
            batch = batch.with_arrays(
                observations=here,
                next_observations=there,
                actions=self.groups(0 * steps, batch.actions),
                action_masks=None,
                next_action_masks=None,
            )
        layout = problem.place_features([batch], len(log.batch) - len(batch))
        return basis_of(layout), bool(self.by_action) and is_one_hot(layout, batch)

    def _strongest(self, log: Log) -> Array:
        """The columns that are most correlated with the returns of some action."""
        x, n = log.batch.flat_observations, len(log.batch)
        groups = self.groups(0 * log.steps[:n], log.batch.actions)
        by_group = sparse.csr_array((np.ones(n), (groups, np.arange(n))))
        means = (by_group @ log.returns) / np.maximum(by_group.sum(axis=1), 1)
        sums = (by_group * (log.returns - means[groups])) @ x
        variances = np.einsum("ij,ij->j", x, x, dtype=float) / n - x.mean(axis=0) ** 2
        strengths = (sums**2).sum(axis=0) / np.where(variances > 1e-18, variances, np.inf)
        return np.sort(np.argsort(-strengths)[:WIDE])


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pairs of a state and an action. The `design`'s rows are those of `inputs` too."""

    inputs: Array
    design: Design


@dataclass(frozen=True, eq=False)
class Critic:
    """For each fold, a Q-function that was fitted on the others. It holds none of the log's rows.

    `stage_means` and `stage_spreads` describe the observations at each step of a short horizon.
    """

    inputs: Inputs
    features: FeatureMap
    mean: float
    weights: Array
    bounds: tuple[float, float]
    converged: bool
    stage_means: Array
    stage_spreads: Array
    trees: Trees | None = None

    @property
    def active_features(self) -> int:
        return int(np.count_nonzero(self.weights.any(axis=0)))

    def values(self, pairs: Pairs) -> Array:
        values = self.mean + pairs.design.times(self.weights)
        if self.trees is not None:
            values += self.trees.predict(pairs.inputs, pairs.design, values)
        return np.asarray(values.clip(*self.bounds))

    def at(self, inputs: Array, groups: Array, folds: Array) -> Array:
        phi = self.features.transform(inputs.astype(float))
        return self.values(Pairs(inputs, Design(phi, np.arange(len(inputs)), groups, folds)))

    def q_values(self, observation: Any) -> Array:
        """The value of each listed action in one observation, as a mean over the folds."""
        x, table = self.inputs.problem.coordinates.flatten(observation), self.inputs.listed.table
        stage = (((x - self.stage_means) / self.stage_spreads) ** 2).sum(axis=1).argmin()
        folds, actions = np.divmod(np.arange(FOLDS * len(table)), len(table))
        steps, taken = np.full(len(folds), stage), table[actions]
        inputs = self.inputs.of(np.tile(x, (len(folds), 1)), steps, taken)
        values = self.at(inputs, self.inputs.groups(steps, taken), folds)
        return np.asarray(values.reshape(FOLDS, -1).mean(axis=0))


class Critics:
    """Fits critics to any targets for the rows of one log, by ridge regression or an evaluator."""

    def __init__(self, problem: Problem, log: Log, evaluator: Evaluator | None) -> None:
        self._log, self.inputs = log, Inputs(problem, log)
        self._features, self.is_tabular = self.inputs.place_features(log)
        self.logged = self.pairs(np.arange(len(log.batch)), log.batch.actions)
        phi = self.logged.design.phi
        if evaluator is None and not self.is_tabular:
            large = sparse.issparse(phi) or phi.shape[1] > _MOST_RIDGED
            evaluator = problem.evaluator if large else None
        sizes = self.inputs.stages, self.inputs.size
        self._regression = Regression(self.logged.design, *sizes, evaluator)

    def pairs(self, states: Array, actions: Array) -> Pairs:
        """For actions in the log's states of these numbers."""
        log, inputs = self._log, self.inputs
        if inputs.by_action:
            (u, phi), rows = self._of_states, states
        else:
            u = inputs.of(log.states[states], log.steps[states], actions)
            phi, rows = self._transform(u), np.arange(len(states))
        folds = log.parts[log.origins[states]] % FOLDS
        return Pairs(u, Design(phi, rows, inputs.groups(log.steps[states], actions), folds))

    def fit(self, targets: Array, boosted: bool = False) -> Critic:
        mean, bounds = float(targets.mean()), (self._log.least, self._log.most)
        fitted = mean, self._regression.fit(targets - mean), bounds, self._regression.converged
        critic = Critic(self.inputs, self._features, *fitted, *self._stages)
        if not boosted:
            return critic
        linear = mean + self.logged.design.times(critic.weights)
        return replace(critic, trees=boost(self.logged.inputs, self.logged.design, linear, targets))

    def action_means(self, critic: Critic) -> Array:
        """For each fold, each listed action's mean linear value over the log's states."""
        design, stages = self.logged.design, self.inputs.stages
        at = design.groups // self.inputs.size, design.rows
        shares = sparse.csr_array((np.ones(len(at[0])), at), (stages, design.phi.shape[0]))
        means = dense(shares @ design.phi) / len(design.rows)
        weights = critic.weights.reshape(FOLDS, stages, self.inputs.size, -1)
        return np.asarray(np.einsum("fsak,sk->fa", weights, means))

    @cached_property
    def _of_states(self) -> tuple[Array, Any]:
        u = self.inputs.of(self._log.states, self._log.steps, None)
        return u, self._transform(u)

    def _transform(self, u: Array) -> Any:
        if sparse.issparse(self._features.transform(u[:1].astype(float))):
            return sparse.csr_array(self._features.transform(u), dtype=float)
        return in_pieces(lambda rows: self._features.transform(rows.astype(float)), u)

    @cached_property
    def _stages(self) -> tuple[Array, Array]:
        if self.inputs.stages == 1:
            return np.zeros((1, 1)), np.ones(1)
        x, steps = self._log.batch.flat_observations, self._log.steps
        parts = [x[steps == step] for step in np.unique(steps)]
        spreads = np.mean([part.std(axis=0) for part in parts], axis=0)
        return np.array([part.mean(axis=0) for part in parts]), spreads + 1e-9
