import os
from unittest.mock import Mock

import pytest

# The suite runs one process a core, so more threads would only compete.
for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")


@pytest.fixture
def factorisations(monkeypatch):
    """Counts how often any projection has been factorised."""
    from sparse_lspi.bellman import projection  # Loads BLAS, so not before the above.

    spies = [Mock(wraps=getattr(projection, name)) for name in ("whitener", "wide_whitener")]
    monkeypatch.setattr(projection, "whitener", spies[0])
    monkeypatch.setattr(projection, "wide_whitener", spies[1])
    return lambda: sum(spy.call_count for spy in spies)
