"""The default basis, chosen from the observation space and the data."""

import math
from dataclasses import dataclass

from sparse_lspi.features.base import FeatureMap, Sample
from sparse_lspi.features.dictionary import Dictionary
from sparse_lspi.features.rbf import RBF
from sparse_lspi.features.tabular import Tabular


@dataclass(frozen=True)
class Automatic:
    def fit(self, sample: Sample) -> FeatureMap:
        coordinates = sample.coordinates
        if coordinates.action_rows:
            return Dictionary().fit(sample)
        if coordinates.levels.all() and (
            coordinates.size == 1 or math.prod(coordinates.levels.tolist()) <= 5000
        ):
            return Tabular().fit(sample)
        return RBF().fit(sample)
