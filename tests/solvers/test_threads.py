from pathlib import Path

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from sparse_lspi.solvers.threads import threads_for


def counts():
    pools = {Path(pool["filepath"]).parent.name: pool["num_threads"] for pool in threadpool_info()}
    if not {"numpy.libs", "scipy.libs"} <= set(pools):
        pytest.skip("numpy and scipy do not each bring their own BLAS here")
    return pools["numpy.libs"], pools["scipy.libs"]


def test_only_numpy_has_threads_and_only_in_large_problems():
    with threadpool_limits(2):
        assert counts() == (2, 2)
        with threads_for(100):
            assert counts() == (1, 1)
        with threads_for(10_000):
            assert counts() == (2, 1)
        assert counts() == (2, 2)
