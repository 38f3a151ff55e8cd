"""Says early on when a job is going to take hours."""

import time
import warnings

_HOUR = 3600.0
_TIMED_FOR = 10.0
"""Seconds. Before that, loading and compiling would pass for the job's own speed."""


class Pace:
    """Times a job that stands at `done` of `total` steps, episodes or runs, as `units` says."""

    def __init__(self, done: int, total: int, units: str, advice: str) -> None:
        self._began, self._first, self._total = time.monotonic(), done, total
        self._units, self._advice, self._warned = units, advice, False

    def note(self, done: float) -> None:
        """Warns, once, if the rest will take an hour or more at the speed so far."""
        seconds = time.monotonic() - self._began
        hours = seconds * (self._total - done) / max(1e-9, done - self._first) / _HOUR
        if seconds >= _TIMED_FOR and hours >= 1 and not self._warned:
            self._warned = True
            warnings.warn(
                f"at this pace the {self._total:,} {self._units} may take another {hours:,.1f} "
                f"hours; to shorten it, ask for {self._advice}",
                stacklevel=2,
            )
