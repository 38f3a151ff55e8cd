"""The settings with which the solvers' inner loops are compiled."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from sparse_lspi.compiling import compiled

Flags: TypeAlias = NDArray[np.bool_]

kernel = compiled(fastmath={"contract", "reassoc"}, error_model="numpy")
"""Sums may be reordered, so that they run on vector registers."""
