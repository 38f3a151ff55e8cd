"""The default basis, chosen from the spaces and the data."""

from dataclasses import dataclass
from typing import ClassVar

from sparse_lspi.features.base import FeatureMap, Sample
from sparse_lspi.features.bumps import Bumps


@dataclass(frozen=True)
class Automatic:
    """Leaves the basis to the agent, which chooses it by the spaces and the data.

    >>> from sparse_lspi import LSPI
    >>> LSPI("CliffWalking-v1", Automatic(), seed=0).learn(300).choices.basis
    'table'
    """

    factors_actions: ClassVar[bool] = True
    admits_inputs: ClassVar[bool] = True

    def fit(self, sample: Sample) -> FeatureMap:
        """With no agent to choose, Gaussians."""
        return Bumps().fit(sample)
