"""Clocks and memory gauges. Times are CPU seconds, so other work on the machine matters little."""

import multiprocessing
import resource
import signal
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool


def timed(work, repeats=1, clock=time.process_time):
    """The result, and the least time of some runs."""
    best = float("inf")
    for _ in range(repeats):
        started = clock()
        result = work()
        best = min(best, clock() - started)
    return result, best


def peak_megabytes():
    """This process's peak resident memory, libraries and input included (Linux)."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def isolated(work, *arguments):
    """Run in a fresh interpreter, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def capped(seconds, work, *arguments):
    """Run in a copy of this process; None if it takes longer than `seconds`."""
    alarm = signal.ITIMER_PROF, seconds
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("fork"), signal.setitimer, alarm
    ) as pool:
        try:
            return pool.submit(work, *arguments).result()
        except BrokenProcessPool:
            return None


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
