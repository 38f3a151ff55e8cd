"""How many BLAS threads an agent's work gets."""

from contextlib import AbstractContextManager
from typing import Any

from sparse_lspi.features.layout import Layout
from sparse_lspi.solvers import threads


def threads_for(layout: Layout) -> AbstractContextManager[Any]:
    return threads.threads_for(layout.blocks * layout.features.size)
