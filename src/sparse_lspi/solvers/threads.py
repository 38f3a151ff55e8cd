"""BLAS threads, which make small problems slower.

numpy and scipy each bring their own pool, and an idle pool spins for a while. Short calls that
alternate between the two therefore wait for each other.
"""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  # Loads scipy's BLAS, so that the controller finds it.
from threadpoolctl import ThreadpoolController

_LEAST_UNKNOWNS_FOR_THREADS = 1400


def threads_for(unknowns: int) -> AbstractContextManager[Any]:
    """One thread for a small problem; for a large one, whatever the user has set."""
    return one_thread() if unknowns < _LEAST_UNKNOWNS_FOR_THREADS else nullcontext()


def one_thread() -> AbstractContextManager[Any]:
    return _pools().limit(limits=1)  # type: ignore[no-any-return]


@cache
def _pools() -> Any:
    return ThreadpoolController().select(user_api="blas")
