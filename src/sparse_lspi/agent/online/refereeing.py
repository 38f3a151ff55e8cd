"""Keeping the checks of policies, and the policy that the agent acts with."""

import math
from collections.abc import Callable

import numpy as np

from sparse_lspi.agent.online.selecting import Trial, best
from sparse_lspi.agent.progress import Progress
from sparse_lspi.arrays import Array
from sparse_lspi.iteration.loop import Iterate

Check = Callable[[Iterate, bool], Trial]
"""Plays a policy. The flag asks for starts that no earlier check had."""


class Referee:
    """Keeps `progress.chosen` and `progress.trials` for one call of `learn`.

    Checks of earlier calls may be of another environment, so they count as old, and are never
    reported.
    """

    def __init__(self, progress: Progress) -> None:
        self._progress, self._begin = progress, progress.steps
        progress.trials = [trial for trial in progress.trials if len(trial.returns)]
        progress.inherited &= progress.chosen is not None

    @property
    def returns(self) -> Array:
        """Those of the agent's policy, if it has been checked in this call."""
        trial = self._leader
        return np.zeros(0) if trial is None or trial.steps <= self._begin else trial.returns

    @property
    def cut(self) -> bool:
        """Whether some of those episodes were cut."""
        return bool(len(self.returns) and self._leader and self._leader.cut)

    def check_inherited(self, check: Check) -> bool:
        """Check a policy that came from a log or a file, and say whether the task has changed."""
        progress, old = self._progress, self._leader
        assert progress.chosen is not None
        if not len((new := check(progress.chosen, False)).returns):
            return False
        progress.trials, progress.inherited = [new], False
        return old is not None and new.contradicts(old)

    def consider(self, check: Check | None, recent: float) -> None:
        """Weigh the newest policy, by a `check` if this round has one.

        A check counts while it had the share `recent` of the steps, and only reports if that is
        infinite.
        """
        progress, played, leader = self._progress, self._progress.played, self._leader
        assert played is not None
        outweighed = not progress.logged or progress.steps >= progress.history[0].samples
        if progress.inherited and not outweighed and recent < math.inf:
            return  # With no check to go by, a log's policy stays until the log is outweighed.
        progress.inherited = False
        since = max(recent * progress.steps, self._begin + 1)
        leader = leader if recent < math.inf else None
        doubted = leader is not None and leader.steps < since and leader is not progress.trials[-1]
        if check is not None or leader is None:
            progress.trials = [t for t in progress.trials if t.steps >= since or t is leader]
        if check is not None:
            trial = check(leader.iterate if leader and doubted else played, doubted)
            # A check that ran out of steps has outlasted the old ones, which it must not lose to.
            if doubted or not len(trial.returns):
                progress.trials = [t for t in progress.trials if t.steps >= since]
            if len(trial.returns):
                progress.trials.insert(0 if doubted else len(progress.trials), trial)
        progress.chosen = best(progress.trials).iterate if progress.trials else played

    @property
    def _leader(self) -> Trial | None:
        progress = self._progress
        return next((t for t in progress.trials if t.iterate is progress.chosen), None)
