"""BLAS threads, which make small problems slower."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from sparse_lspi.features.layout import Layout

_LEAST_WEIGHTS_FOR_THREADS = 1400


def threads_for(layout: Layout) -> AbstractContextManager[Any]:
    """One thread for a small system; for a large one, whatever the user has set."""
    if layout.blocks * layout.features.size >= _LEAST_WEIGHTS_FOR_THREADS:
        return nullcontext()
    return _controller().limit(limits=1, user_api="blas")  # type: ignore[no-any-return]


@cache
def _controller() -> Any:
    return ThreadpoolController()
