"""The default basis for a fixed log, where no more data will come to correct an error."""

from dataclasses import dataclass
from typing import ClassVar

from sparse_lspi.data.actions import Actions
from sparse_lspi.features.base import FeatureMap, Sample
from sparse_lspi.features.bumps import Bumps
from sparse_lspi.features.learned.basis import Learned
from sparse_lspi.methods.default_basis import default_basis

_LEAST_BUMPS, _ROWS_PER_BUMP = 25, 25
_WIDE_BUMPS, _MOST_ACTIONS, _ENOUGH_TO_LEARN = 60, 30, 50_000
_UNITS, _UPDATES = 64, 0.15


@dataclass(frozen=True)
class ForLogs:
    """`Automatic`'s choice, made smaller so that it does not learn the log's noise.

    Only the rows in which the logger did something unusual tell actions apart. If there are only
    `unusual` of them for each action, the Gaussians are fewer, and so wider.
    """

    factors_actions: ClassVar[bool] = True

    unusual: int | None = None

    def fit(self, sample: Sample) -> FeatureMap:
        basis = default_basis(sample)
        if isinstance(basis, Learned) and _suits_gaussians(sample):
            basis = Bumps(_WIDE_BUMPS)
        elif isinstance(basis, Learned) and basis.units > _UNITS:
            basis = Learned(_UNITS, updates=_UPDATES)
        if isinstance(basis, Bumps) and self.unusual is not None:
            basis = Bumps(min(basis.count, max(_LEAST_BUMPS, self.unusual // _ROWS_PER_BUMP)))
        return basis.fit(sample)


def _suits_gaussians(sample: Sample) -> bool:
    """Whether the actions are few, and a network would have too few rows to see past noise."""
    actions, batch = sample.actions, sample.batch
    if not isinstance(actions, Actions) or actions.size > _MOST_ACTIONS:
        return False
    one_step = not sample.gamma or (batch is not None and bool(batch.terminated.all()))
    grid = len(sample.coordinates.space.shape or ()) > 1
    return not grid and (one_step or sample.budget < _ENOUGH_TO_LEARN)
