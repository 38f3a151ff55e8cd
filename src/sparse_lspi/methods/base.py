"""A method: all that differs between the ways of learning. The defaults suit a fixed basis."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from sparse_lspi.bellman.projection import Projection
from sparse_lspi.data.environments import AnyEnv
from sparse_lspi.data.play.interface import FOR_TRAINING
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.base import Basis, FeatureMap, Sample
from sparse_lspi.features.layouts.layout import Layout
from sparse_lspi.iteration.policy import QFunction
from sparse_lspi.iteration.rules import Rules
from sparse_lspi.iteration.settings import Schedule
from sparse_lspi.methods.exploring import Choose, Exploring, straying


class Method(Rules):
    """An instance serves one layout. What is needed before there is one is asked of the class."""

    schedule: ClassVar = Schedule(growth=0.15, iterations=4, exploration=0.3, checking=0.15)
    """The values of the settings that a schedule leaves at None."""
    bulk_schedule: ClassVar[Schedule | None] = None
    bulk_steps: ClassVar = 500_000
    bulk_hooks: ClassVar[Sequence[str]] = FOR_TRAINING
    learns_features: ClassVar = False
    """Whether the features change with every round, and carry on from the last ones."""
    keeps_sums: ClassVar = True
    """Whether new transitions are added to the projection, or else it is made anew."""
    needs_rewards: ClassVar = True
    seeks_novelty: ClassVar = True
    """Whether it explores by a reward for novelty while the real ones say nothing."""
    exploration_scales: ClassVar[tuple[float, ...]] = (1.0,)
    """A round is played in parts, with `exploration` times each of these."""
    replays_starts: ClassVar = True
    """Whether all checks begin alike. That sharpens them, but can be learned by heart."""
    recent: ClassVar = 0.5
    """The share of the steps after which a check still counts. Infinite if checks only report."""

    @classmethod
    def suits(cls, layout: Layout, batches: Sequence[Transitions]) -> bool:
        return True

    @classmethod
    def expects(cls, basis: Basis) -> bool:
        """Whether the basis alone, before any data, settles that this is the method."""
        return False

    @classmethod
    def basis_for(cls, env: AnyEnv, steps: float, held: Layout | None) -> Basis | None:
        """Its basis, if that should be the default for so many steps in `env`."""
        return None

    @classmethod
    def train(cls, features: FeatureMap, sample: Sample) -> FeatureMap:
        """The features after learning from the sample's batches, if they are of its own kind."""
        return features

    @property
    def rows_solved(self) -> int | None:
        """How many of the latest transitions the evaluator is given online, if not all."""
        return None

    def iterations(self, scheduled: int) -> int:
        """The most in one round."""
        return scheduled

    def guide(self, q: QFunction, projection: Projection | None) -> QFunction:
        """What to explore with: `q` with no bias against the actions that it has no data for."""
        return replace(q, tried=None)

    def explorer(self, greedy: Choose, exploring: Exploring) -> Choose:
        return straying(greedy, exploring, holds=True)
