"""The names of array types in annotations."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Vector: TypeAlias = NDArray[np.float64]
Index: TypeAlias = NDArray[np.intp]
Matrix: TypeAlias = Any
"""A two-dimensional numpy array or a scipy sparse array."""
