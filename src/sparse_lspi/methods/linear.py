"""LSPI on a fixed basis. The evaluator picks the features, on a projection that is cached."""

import numpy as np

from sparse_lspi.iteration.settings import Iteration
from sparse_lspi.methods.base import Method

DAMPING = 0.2
GAP = 0.85
FEATURES_FOR_GAP = 20, 80
"""The gap puts a kink in the targets, and multiplies the error of a basis too small for it. It
rises from nothing to `GAP` between these sizes."""


class Linear(Method):
    name = "fixed"

    @property
    def defaults(self) -> Iteration:
        gap = float(np.interp(self.layout.features.size, FEATURES_FOR_GAP, (0.0, GAP)))
        return Iteration(
            DAMPING, gap * (self.bootstraps and self.layout.blocks > 1), multistep=False
        )
