"""The names of array types in annotations."""

from abc import ABC, abstractmethod
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Vector: TypeAlias = NDArray[np.float64]
Index: TypeAlias = NDArray[np.intp]
Matrix: TypeAlias = Any
"""A two-dimensional numpy array or a scipy sparse array."""


class LazyArray(ABC):
    """Stands for an array that is made only when numpy asks for it. A file holds that array."""

    @abstractmethod
    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array: ...
