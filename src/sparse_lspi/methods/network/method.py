"""Learned features: networks do fitted Q-iteration, and the evaluator corrects their last layer.

A user's own learned basis is treated alike if its feature map has `start` weights.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np

from sparse_lspi.arrays import Array, Vector
from sparse_lspi.bellman.projection import Projection
from sparse_lspi.data.actions import Actions
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.base import FeatureMap, Sample
from sparse_lspi.features.layouts.layout import Layout, SharedWeights, basis_of
from sparse_lspi.features.learned.units import Networks
from sparse_lspi.iteration.settings import Iteration
from sparse_lspi.methods.base import Method
from sparse_lspi.methods.exploring import Choose, Exploring, LeastTried, straying
from sparse_lspi.methods.network import choices
from sparse_lspi.methods.network.training import discount_for, trained

_MOST_ALIKE = 0.9


class Network(Method):
    name = "learned"
    schedule = choices.SCHEDULE
    learns_features = True
    exploration_scales = choices.EXPLORATION_SCALES
    replays_starts = False
    recent = choices.RECENT
    noise: ClassVar = 1.0
    """How many times the usual penalty a correction bears."""

    @classmethod
    def suits(cls, layout: Layout, batches: Sequence[Transitions]) -> bool:
        return layout.features.start is not None

    @classmethod
    def train(cls, features: FeatureMap, sample: Sample) -> FeatureMap:
        return trained(features, sample) if isinstance(features, Networks) else features

    @property
    def defaults(self) -> Iteration:
        """The solve goes on with the targets that the features were trained on."""
        basis = basis_of(self.layout)
        trace, gap = getattr(basis, "trace", choices.MOST_TRACE), getattr(basis, "gap", 0.0)
        return Iteration(damping=trace, gap=gap, multistep=True)

    @property
    def discount(self) -> float:
        return discount_for(self.gamma)

    @property
    def rows_solved(self) -> int:
        rows = self.layout.n_actions if isinstance(self.layout, SharedWeights) else 1
        return min(choices.ROWS_SOLVED, choices.ROWS_SCORED // rows)

    @property
    def penalised(self) -> Array:
        """The networks' own estimate is free."""
        features = self.layout.features
        return np.asarray(~np.asarray(features.start).reshape(-1, features.size).any(axis=0))

    def penalty_shares(self, projection: Projection) -> Callable[[], Vector]:
        """Successive multi-step errors are alike, so their noise averages out slowly."""
        alike = min(self.settings.damping or 0, _MOST_ALIKE) * bool(self.settings.multistep)
        share = self.noise * np.sqrt((1 + alike) / (1 - alike))
        return partial(np.full, self.layout.features.size, share)

    def explorer(self, greedy: Choose, exploring: Exploring) -> Choose:
        recurs = exploring.coordinates.levels.all() and not exploring.coordinates.action_rows
        if recurs and isinstance(exploring.actions, Actions):
            return LeastTried(greedy, exploring)
        noise = getattr(self.layout.features, "noise", 1.0)
        return straying(greedy, replace(exploring, share=noise * exploring.share), holds=False)
