"""The settings with which the solvers' inner loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Flags: TypeAlias = NDArray[np.bool_]
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile once and cache. Sums may be reordered, so that they run on vector registers."""
    compiler = numba.njit(cache=True, fastmath={"contract", "reassoc"}, error_model="numpy")
    return cast(Function, compiler(function))
