"""Says early on when a job is going to take hours."""

import time
import warnings

_HOUR = 3600.0
_TIMED_FOR = 5.0
_LONGEST_START = 120.0
"""Seconds that loading and compiling may take."""


class Pace:
    """Times a job that stands at `done` of `total` steps, episodes or runs, as `units` says."""

    def __init__(self, done: float, total: int, units: str, advice: str) -> None:
        self._began, self._first, self._total = time.monotonic(), done, total
        self._units, self._advice = units, advice
        self._started = self._warned = False

    def note(self, done: float) -> None:
        """Warns, once, if the rest will take an hour or more at the speed so far."""
        seconds = time.monotonic() - self._began
        if self._warned or seconds < _TIMED_FOR or done <= self._first:
            return
        if not self._started and seconds < _LONGEST_START:
            # The first stretch may have gone on compiling, so the timing begins again.
            self._began, self._first, self._started = self._began + seconds, done, True
        elif (hours := seconds * (self._total - done) / (done - self._first) / _HOUR) >= 1:
            self._warned = True
            warnings.warn(
                f"at this pace the {self._total:,} {self._units} may take another {hours:,.1f} "
                f"hours; to shorten it, ask for {self._advice}",
                stacklevel=2,
            )
