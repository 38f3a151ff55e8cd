"""Boosted trees on what the linear critic leaves: the jumps and interactions that it smooths."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.offline.choices import FOLDS, WORTH_BOOSTING
from sparse_lspi.offline.regression import Design

_LEAST_ROWS, _MOST_ROWS = 200, 50_000


@dataclass(frozen=True, eq=False)
class Trees:
    """A model for each fold. It sees the inputs, the group and the linear critic's value."""

    models: list[Any]

    def predict(self, inputs: Array, design: Design, linear: Array) -> Array:
        table, values = _table(inputs, design, linear), np.zeros(len(linear))
        for fold in np.unique(design.folds):
            values[design.folds == fold] = self.models[fold].predict(table[design.folds == fold])
        return values


def boost(inputs: Array, design: Design, linear: Array, targets: Array) -> Trees | None:
    """Trees for the errors of the `linear` values; None if the first fold shows little to gain."""
    errors = targets - linear
    if len(errors) < _LEAST_ROWS or errors.std() <= 1e-6 * targets.std() or not errors.std():
        return None
    from sklearn.ensemble import HistGradientBoostingRegressor

    table, models, rng = _table(inputs, design, linear), [], np.random.default_rng(0)
    for fold in range(FOLDS):
        own = design.folds == fold
        rows = rng.permutation(np.flatnonzero(~own))[:_MOST_ROWS]
        model = HistGradientBoostingRegressor(
            learning_rate=0.2,
            max_leaf_nodes=15,
            early_stopping=True,
            n_iter_no_change=5,
            tol=1e-4 * errors.var(),
            random_state=0,
        )
        models.append(model.fit(table[rows], errors[rows]))
        if not fold:
            left = errors[own] - model.predict(table[own])
            if left @ left > (1 - WORTH_BOOSTING) * errors[own] @ errors[own]:
                return None
    return Trees(models)


def _table(inputs: Array, design: Design, linear: Array) -> Array:
    return np.column_stack([inputs[design.rows], design.groups, linear])
