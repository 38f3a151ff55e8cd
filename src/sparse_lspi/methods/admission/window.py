"""The latest transitions, in the form in which candidates are weighed."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import AnyActions
from sparse_lspi.data.pieces import in_pieces, on_both_sides
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.layouts.action_code import ActionCode
from sparse_lspi.features.learned.joint import code_of, encode
from sparse_lspi.features.placing.scaling import Scaling, standardised
from sparse_lspi.iteration.policy import QFunction
from sparse_lspi.iteration.returns import lambda_targets
from sparse_lspi.methods.admission.choices import CONTEXTS, UNITS

_SCALED_ROWS = 2000
_ROUNDING = 1e-4
_MOST_CODE = 32


@dataclass(frozen=True, eq=False)
class Window:
    """Rows in the order of their episodes, with standardised observations `here` and `there`.

    The first `width` columns are the present ones, and any others are memory.
    `actions` are standardised mixes of the action's code. `outcomes` are the reward and the end.
    """

    batch: Transitions
    width: int
    here: Array
    there: Array
    actions: Array
    outcomes: Array

    @classmethod
    def of(cls, batch: Transitions, actions: AnyActions, width: int) -> "Window":
        batch = batch[np.lexsort((batch.episode_steps, batch.episodes))]
        x = batch.flat_observations
        scaling = Scaling.of(x[:: 1 + len(x) // _SCALED_ROWS])
        here, mean, unit = standardised(scaling.apply(x).astype(np.float32))
        there = (scaling.apply(batch.flat_next_observations).astype(np.float32) - mean) / unit
        indices = actions.indices(batch.actions).reshape(len(batch), -1)
        codes = encode(indices, **code_of(ActionCode.of(actions).levels))
        outcomes = np.column_stack([batch.rewards, batch.terminated])
        return cls(batch, width, here, there, mixes(codes, _MOST_CODE), standardised(outcomes)[0])

    def __len__(self) -> int:
        return len(self.batch)

    def changes(self, columns: Array | slice) -> Array:
        """Of some inputs, standardised, and 0 where no state follows."""
        change = self.there[:, columns] - self.here[:, columns]
        return standardised(change * ~self.batch.terminated[:, None])[0]

    def contexts(self, known: Array) -> Array:
        """What a candidate may be multiplied by: 1, the action, and the `known` columns."""
        parts = np.ones((len(self), 1)), self.actions[:, :CONTEXTS], mixes(known, CONTEXTS)
        return np.hstack(parts, dtype=np.float32)

    def bellman_errors(self, q: QFunction, actions: AnyActions, gamma: float) -> Array:
        """Those of a Q-function, standardised, as one column."""
        batch, width = self.batch, self.width + len(q.memory or ())

        def values(x: Array, legal: Array | None) -> Array:
            scores = q.restrict(q.scores(x[:, :width], legal), legal)
            return np.nan_to_num(q.at(scores, q.bootstrap(scores, legal)), neginf=0.0)

        def taken(x: Array, indices: Array) -> Array:
            return q.at(q.scores(x[:, :width]), indices)

        tops, ahead = on_both_sides(values, batch)
        own = in_pieces(taken, batch.flat_observations, actions.indices(batch.actions))
        returns = batch.rewards, batch.following, tops, ahead * ~batch.terminated, gamma
        errors = lambda_targets(*returns, margins=own - tops, gap=q.gap) - own
        return standardised(errors[:, None])[0]


def mixes(columns: Array, most: int) -> Array:
    """The leading principal components, each with variance 1."""
    z = standardised(columns)[0].astype(np.float32)
    sizes, axes = np.linalg.eigh((z.T @ z).astype(float) / len(z))
    kept = np.flatnonzero(sizes > _ROUNDING)[::-1][:most]
    return np.asarray(z @ (axes[:, kept] / np.sqrt(sizes[kept])), np.float32)


class Explainer:
    """Takes from any columns what the action and the `known` columns explain, in smooth ways."""

    def __init__(
        self, window: Window, known: Array, rng: np.random.Generator, units: int = UNITS
    ) -> None:
        z, count = np.hstack([window.actions, known]), min(units, len(window) // 6)
        # Half of the units are products of two inputs, which physics is full of.
        pairs = rng.permutation(np.argwhere(np.tri(z.shape[1])))[: count // 2].T
        shape = z.shape[1], count - pairs.shape[1]
        sums = z @ rng.standard_normal(shape, np.float32) / max(z.shape[1], 1) ** 0.5
        bends = np.tanh(sums + rng.standard_normal(shape[1], np.float32))
        self._design = np.hstack([np.ones((len(z), 1)), z, z[:, pairs[0]] * z[:, pairs[1]], bends])
        gram = self._design.T @ self._design
        self._factor = linalg.cho_factor(gram + 1e-7 * len(z) * np.eye(len(gram)))

    def __call__(self, columns: Array) -> Array:
        left = columns - self._design @ linalg.cho_solve(self._factor, self._design.T @ columns)
        return np.asarray(left * (left.std(axis=0) > _ROUNDING), np.float32)


def tamed(errors: Array) -> Array:
    """Standardised, with outliers drawn in: a few collisions can hide a steady effect."""
    reach = 4 * np.abs(errors).mean(axis=0)
    return np.asarray(standardised(np.clip(errors, -reach, reach))[0], np.float32)
