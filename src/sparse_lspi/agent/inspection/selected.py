"""Which features a fit kept."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sparse_lspi.bellman.variables import EVERY_ACTION
from sparse_lspi.data.actions import Actions, AnyActions
from sparse_lspi.iteration.loop import Iterate


@dataclass(frozen=True)
class SelectedFeature:
    """One nonzero weight, as the evaluator chose it.

    `action` is None where the weight serves every action. `importance` is the standard deviation
    over the batch of what the term adds to an action's score, so it compares across features.
    """

    name: str
    action: Any
    weight: float
    importance: float


def selected_features(iterate: Iterate, actions: AnyActions) -> list[SelectedFeature]:
    names = iterate.q.layout.features.names
    importance = np.abs(iterate.values) * iterate.spreads
    kept = np.flatnonzero(iterate.values)
    return [
        SelectedFeature(
            names[iterate.features[j]],
            None
            if iterate.actions[j] == EVERY_ACTION or not isinstance(actions, Actions)
            else actions.form.plain(actions.table[iterate.actions[j]]),
            float(iterate.values[j]),
            float(importance[j]),
        )
        for j in kept[np.argsort(-importance[kept], kind="stable")]
    ]
