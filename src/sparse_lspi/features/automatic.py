"""The default basis, chosen from the observation space and the data."""

import math
from dataclasses import dataclass

from sparse_lspi.features.base import FeatureMap, Sample
from sparse_lspi.features.bumps import Bumps
from sparse_lspi.features.dictionary import Dictionary
from sparse_lspi.features.tabular import Tabular

_MOST_STATES = 5000
_MOST_ACTIONS_AT_FULL_SIZE = 6
_LEAST_SHARE = 0.2


@dataclass(frozen=True)
class Automatic:
    """`Dictionary` for one row per action, `Tabular` for few or numbered states, else `Bumps`."""

    def fit(self, sample: Sample) -> FeatureMap:
        coordinates = sample.coordinates
        if coordinates.action_rows:
            return Dictionary().fit(sample)
        if coordinates.levels.all() and (
            coordinates.size == 1 or math.prod(coordinates.levels.tolist()) <= _MOST_STATES
        ):
            return Tabular().fit(sample)
        # Each action has its own weights, and a solve costs the cube of their number.
        actions = 1 if sample.actions is None else sample.actions.size
        share = min(1.0, max(_LEAST_SHARE, _MOST_ACTIONS_AT_FULL_SIZE / actions))
        return Bumps(round(share * Bumps.local), round(share * Bumps.broad)).fit(sample)
