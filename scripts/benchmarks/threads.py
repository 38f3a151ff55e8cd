"""What a second BLAS thread is worth. These are wall times, so the machine must be idle."""

from time import perf_counter

from benchmarks.jobs import agent_for, load_kernels, swinging
from threadpoolctl import threadpool_limits

from sparse_lspi.features import RBF


def threads(options):
    """Five iterations on 30,000 transitions with one thread allowed, and with two."""
    load_kernels()
    batch = swinging(30_000)
    for centres in (100, 400, 1000):
        agent, seconds = agent_for("Acrobot-v1", RBF(centres), iterations=5), {1: [], 2: []}
        for count in (1, 2, 1, 2):
            with threadpool_limits(count):
                started = perf_counter()
                agent.fit(batch)
                seconds[count].append(perf_counter() - started)
        one, two = min(seconds[1]), min(seconds[2])
        yield f"p = {agent.weights.size:,}: {one:.2f} s and {two:.2f} s, a gain of {one / two:.2f}"
