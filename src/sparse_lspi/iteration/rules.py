"""How policy iteration treats some features. Each method changes what it must."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from sparse_lspi.arrays import Array, Vector
from sparse_lspi.bellman.overlap import PenaltyShares
from sparse_lspi.bellman.projection import Projection
from sparse_lspi.data.returns import value_bounds
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.layouts.layout import Layout
from sparse_lspi.iteration.policy import QFunction
from sparse_lspi.iteration.settings import Iteration, filled


@dataclass(frozen=True, eq=False)
class Rules:
    """For a `layout`, with the user's discount `gamma` and the settings as they were `given`.

    `bootstraps` is whether any target depends on a next state's value.
    """

    name: ClassVar[str]
    one_hot: ClassVar[bool] = False

    layout: Layout
    gamma: float
    given: Iteration
    bootstraps: bool

    @property
    def defaults(self) -> Iteration:
        return Iteration(damping=0.0, gap=0.0, multistep=False)

    @cached_property
    def settings(self) -> Iteration:
        return filled(self.given, self.defaults)

    @property
    def discount(self) -> float:
        return self.gamma

    @property
    def penalised(self) -> Array:
        """Which features may bear a penalty."""
        return np.ones(self.layout.features.size, bool)

    def penalty_shares(self, projection: Projection) -> Callable[[], Vector]:
        """Gives how much of a penalty at the noise level each feature bears."""
        return PenaltyShares(projection)

    def read(self, batch: Transitions) -> Transitions:
        """The batch with the rewards that the values add up."""
        return batch

    def first_guess(self, projection: Projection, q: QFunction | None) -> QFunction | None:
        """The values whose greedy policy is evaluated first, where `q` are the latest."""
        return q

    def bounds(self, projection: Projection, previous: QFunction | None) -> tuple[float, float]:
        """The least and the greatest value that may be bootstrapped from."""
        return value_bounds((segment.batch for segment in projection.segments), self.discount)

    def distrust_unseen(
        self, projection: Projection, weights: Vector
    ) -> tuple[Vector, Array | None]:
        """The weights and the actions tried, if not all: a weight of 0 may look like the best."""
        tried = np.asarray((projection.moments.squares > 0).any(axis=1))
        return weights, None if tried.all() or not tried.any() else tried
