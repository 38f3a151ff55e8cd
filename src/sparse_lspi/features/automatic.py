"""The default basis, chosen from the spaces and the data."""

from dataclasses import dataclass
from typing import ClassVar

from sparse_lspi.data.actions import Actions, AnyActions
from sparse_lspi.data.spaces import Coordinates
from sparse_lspi.features.base import Basis, FeatureMap, Sample
from sparse_lspi.features.bumps import Bumps
from sparse_lspi.features.dictionary.basis import Dictionary
from sparse_lspi.features.learned.basis import Learned, Units
from sparse_lspi.features.tabular import Tabular, suits_table
from sparse_lspi.limits import require_memory

_FEW_INPUTS, _FEW_ACTIONS = 6, 10
_ENOUGH_TO_LEARN = 10_000
_LEAST_BUMPS = 40
_USUAL_ROWS = 30_000


@dataclass(frozen=True)
class Automatic:
    """`Dictionary` for one row per action, `Tabular` where it suits, else `Bumps` or `Learned`.

    Gaussians need fewer steps where a few inputs and actions matter, and cannot cover more.

    >>> from sparse_lspi import LSPI
    >>> LSPI("CliffWalking-v1", Automatic(), seed=0).learn(300).choices.basis
    'table'
    """

    factors_actions: ClassVar[bool] = True

    def fit(self, sample: Sample) -> FeatureMap:
        return self.choose(sample).fit(sample)

    def choose(self, sample: Sample) -> Basis:
        coordinates, actions = sample.coordinates, sample.actions
        if coordinates.action_rows:
            return Dictionary()
        listed = 1 if actions is None else actions.size if isinstance(actions, Actions) else 0
        if listed and suits_table(sample):
            return Tabular()
        learned = not 0 < listed <= _FEW_ACTIONS or _has_many_inputs(sample)
        # Judged on a usual run, so that the refusal does not come hours into one.
        d = coordinates.size
        require_memory(
            16.0 * (d * (2 if learned else listed)) ** 2 + 32.0 * _USUAL_ROWS * d,
            f"the default features for an observation of {d:,} numbers",
            "reduce it (an image?) to a few measurements with a wrapper, or choose the features",
        )
        if learned:
            small = (
                len(coordinates.inputs) <= _FEW_INPUTS and getattr(actions, "components", 1) == 1
            )
            return Learned(48, updates=0.5) if small else Learned()
        # Each action has its own weights, and a solve costs the cube of their number.
        return Bumps(max(round(Bumps.count * (2 / max(2, listed)) ** 0.75), _LEAST_BUMPS))


def may_be_learned(coordinates: Coordinates, actions: AnyActions) -> bool:
    """Whether these spaces are too large for Gaussians, unless most inputs prove irrelevant."""
    few_actions = isinstance(actions, Actions) and actions.size <= _FEW_ACTIONS
    return not few_actions or len(coordinates.inputs) > _FEW_INPUTS


def _has_many_inputs(sample: Sample) -> bool:
    """Whether many matter, and the data will be enough to learn a basis from."""
    coordinates = sample.coordinates
    if isinstance(sample.previous, Units) and sample.previous.scaled_on >= _ENOUGH_TO_LEARN:
        return True
    if len(coordinates.inputs) <= _FEW_INPUTS or sample.budget < _ENOUGH_TO_LEARN:
        return False
    if len(coordinates.space.shape or ()) > 1:  # In a grid, which cells matter keeps changing.
        return True
    return len(sample.relevant_columns) > min(_FEW_INPUTS, coordinates.size / 3)
