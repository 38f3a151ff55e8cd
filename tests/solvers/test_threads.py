from threadpoolctl import threadpool_info, threadpool_limits

from sparse_lspi.solvers.threads import threads_for


def counts():
    bundled = (pool for pool in threadpool_info() if "scipy_openblas" in pool["prefix"])
    return {pool["num_threads"] for pool in bundled}


def test_only_small_problems_are_held_to_one_thread_and_only_meanwhile():
    with threadpool_limits(2):
        allowed = counts()
        with threads_for(100):
            assert counts() <= {1}
        with threads_for(10_000):
            assert counts() == allowed
