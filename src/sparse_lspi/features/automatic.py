"""The default basis, chosen from the observation space and the data."""

from dataclasses import dataclass

from sparse_lspi.features.base import FeatureMap, Sample
from sparse_lspi.features.bumps import Bumps
from sparse_lspi.features.dictionary import Dictionary
from sparse_lspi.features.tabular import Tabular, suits_table
from sparse_lspi.limits import require_memory

_LEAST_BUMPS = 40
_USUAL_ROWS = 30_000


@dataclass(frozen=True)
class Automatic:
    """`Dictionary` for one row per action, `Tabular` where it suits, else `Bumps`."""

    def fit(self, sample: Sample) -> FeatureMap:
        coordinates = sample.coordinates
        if coordinates.action_rows:
            return Dictionary().fit(sample)
        if suits_table(sample):
            return Tabular().fit(sample)
        d, actions = coordinates.size, 1 if sample.actions is None else sample.actions.size
        # Judged on a usual run, so that the refusal does not come hours into one.
        require_memory(
            16.0 * (d * actions) ** 2 + 32.0 * _USUAL_ROWS * d,
            f"the default features for an observation of {d:,} numbers",
            "reduce it (an image?) to a few measurements with a wrapper, or choose the features",
        )
        # Each action has its own weights, and a solve costs the cube of their number.
        count = round(Bumps.count * (2 / max(2, actions)) ** 0.75)
        return Bumps(max(count, _LEAST_BUMPS)).fit(sample)
