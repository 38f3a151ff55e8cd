"""BLAS threads, which pay only in large products.

The wheels of numpy and scipy each bring their own pool, and an idle pool spins for a while. Calls
that alternate between the two therefore wait for each other, and two threads take longer than one.
So only numpy's pool, which does the large products, is ever left more than one.
"""

from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any

import scipy.linalg  # Loads scipy's BLAS, so that the controller finds it.
from threadpoolctl import ThreadpoolController

_LEAST_UNKNOWNS_FOR_THREADS = 800


def threads_for(unknowns: int) -> AbstractContextManager[Any]:
    """One thread for a small problem; for a large one, numpy keeps whatever the user has set."""
    pools = _pools() if unknowns < _LEAST_UNKNOWNS_FOR_THREADS else _scipy_pools()
    return pools.limit(limits=1)  # type: ignore[no-any-return]


def one_thread() -> AbstractContextManager[Any]:
    return threads_for(0)


@cache
def _pools() -> Any:
    return ThreadpoolController().select(user_api="blas")


@cache
def _scipy_pools() -> Any:
    """Those in scipy's folder or in `scipy.libs`. A BLAS that numpy shares is in neither."""
    home = str(Path(scipy.__file__).resolve().parent)
    paths = [pool["filepath"] for pool in _pools().info()]
    return _pools().select(filepath=[path for path in paths if path.startswith(home)])
