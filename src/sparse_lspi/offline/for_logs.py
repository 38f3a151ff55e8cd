"""The default basis for a fixed log, where no more data will come to correct an error."""

from dataclasses import dataclass
from typing import ClassVar

from sparse_lspi.data.actions import Actions
from sparse_lspi.features.base import FeatureMap, Sample
from sparse_lspi.features.bumps import Bumps
from sparse_lspi.features.learned.basis import Learned
from sparse_lspi.methods.default_basis import default_basis
from sparse_lspi.offline.choices import (
    BUMPED_ACTIONS,
    ENOUGH_TO_LEARN,
    LEAST_BUMPS,
    ROWS_PER_BUMP,
    UNITS,
    UPDATES,
    WIDE,
    WIDE_BUMPS,
)


@dataclass(frozen=True)
class ForLogs:
    """`Automatic`'s choice, made smaller so that it does not learn the log's noise.

    Only the rows in which the logger did something unusual tell actions apart. If there are only
    `unusual` of them for each action, the Gaussians are fewer, and so wider.
    """

    factors_actions: ClassVar[bool] = True
    admits_inputs: ClassVar[bool] = True

    unusual: int | None = None

    def fit(self, sample: Sample) -> FeatureMap:
        basis = default_basis(sample)
        if isinstance(basis, Learned) and _suits_gaussians(sample):
            basis = Bumps(WIDE_BUMPS)
        elif isinstance(basis, Learned) and basis.units > UNITS:
            basis = Learned(UNITS, updates=UPDATES)
        elif isinstance(basis, Bumps) and len(sample.columns) > WIDE:
            basis = Bumps(max(WIDE_BUMPS * WIDE // len(sample.columns), LEAST_BUMPS))
        if isinstance(basis, Bumps) and self.unusual is not None:
            basis = Bumps(min(basis.count, max(LEAST_BUMPS, self.unusual // ROWS_PER_BUMP)))
        return basis.fit(sample)


def _suits_gaussians(sample: Sample) -> bool:
    """Whether the actions are few, and a network would have too few rows to see past noise."""
    actions, batch = sample.actions, sample.batch
    if not isinstance(actions, Actions) or actions.size > BUMPED_ACTIONS:
        return False
    one_step = not sample.gamma or (batch is not None and bool(batch.terminated.all()))
    grid = len(sample.coordinates.space.shape or ()) > 1
    return not grid and (one_step or sample.budget < ENOUGH_TO_LEARN)
