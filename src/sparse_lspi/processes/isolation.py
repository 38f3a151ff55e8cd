"""Runs each job in a child process, which it can hang or crash without harm to other jobs."""

import faulthandler
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor

# One thread a child: cores are not oversubscribed, and sums do not depend on the number of cores.
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")} | {
    "VECLIB_MAXIMUM_THREADS": "1"
}
# Loky would take a large job for a memory leak, and warn.
_ENVIRONMENT = _ONE_THREAD | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
_IDLE_SECONDS = 60


@dataclass(frozen=True)
class Failure:
    reason: str
    died: bool = False


def failure_from(error: BaseException) -> Failure:
    return Failure(f"{type(error).__name__}: {error}")


class Children:
    """One child process for each thread that calls `run`, or for each `slot` that it names.

    A child is kept from one job to the next, until it has been `idle` for so many seconds.
    """

    def __init__(self, idle: float | None = _IDLE_SECONDS) -> None:
        self._idle = idle
        self._children: dict[int, Any] = {}
        self._lock = threading.Lock()
        self._closed = False
        self._lifeline = multiprocessing.Pipe(duplex=False)

    def run(
        self,
        time_limit: float | None,
        job: Callable[..., Any],
        *arguments: Any,
        slot: int | None = None,
    ) -> Any:
        """What `job(*arguments)` returns, or a `Failure`."""
        thread, began = threading.get_ident() if slot is None else slot, time.monotonic()
        with self._lock:
            if self._closed:
                return Failure("cancelled")
            if thread not in self._children:
                self._children[thread] = ProcessPoolExecutor(
                    1,
                    timeout=self._idle,
                    env=_ENVIRONMENT,
                    initializer=_prepare,
                    initargs=self._lifeline[:1],
                )
            child = self._children[thread]
        try:
            # A child may also have died while it had no job.
            return child.submit(_guarded, time_limit, job, *arguments).result()
        except BrokenProcessPool:
            with self._lock:
                self._children.pop(thread).shutdown()
            if time_limit and time.monotonic() - began >= time_limit:
                return Failure(f"stopped at the time limit of {time_limit:g} s")
            return Failure("its process died: it crashed, or ran out of memory", died=True)

    def close(self) -> None:
        """Ends the children, and any job that they are running."""
        with self._lock:
            self._closed = True
            children = list(self._children.values())
        for child in children:
            child.shutdown(kill_workers=True)


def _prepare(lifeline: Any) -> None:
    # Ctrl-C is for the parent. A job that it broke off would be recorded as a failure.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(lifeline,), daemon=True).start()


def _end_with(lifeline: Any) -> None:
    """Only the parent holds the pipe's other end, so on any system it closes when that dies."""
    with suppress(EOFError, OSError):
        lifeline.recv()
    os._exit(1)


def _guarded(time_limit: float | None, job: Callable[..., Any], *arguments: Any) -> Any:
    with Path(os.devnull).open("w") as nowhere:
        # This watchdog needs no GIL and no parent, so it also ends compiled loops and orphans.
        if time_limit:
            faulthandler.dump_traceback_later(time_limit, exit=True, file=nowhere)
        try:
            return job(*arguments)
        except (Exception, SystemExit) as error:
            return failure_from(error)
        finally:
            faulthandler.cancel_dump_traceback_later()
