"""Which policy to act with, so that the agent never ends on one that has just collapsed.

Policy iteration with approximate values does not improve at every step. Later policies have seen
more data, so the latest is preferred unless an earlier one did clearly better. A lucky check must
not lead for ever, so a leader whose check has grown old is checked again.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.evidence import Lead
from sparse_lspi.iteration.loop import Iterate

_CLEARLY = 0.5, 1.0  # Standard errors, for paired episodes and for others.
_CHANGED, _EPISODES_TO_TELL = 5.0, 5


@dataclass(frozen=True, eq=False)
class Trial:
    """A policy's returns, `steps` into learning.

    The n-th episodes of `paired` trials began from the same seed. Of unpaired play `in_bulk`, only
    the mean and the number of episodes are known.
    """

    iterate: Iterate
    steps: int
    returns: Array
    paired: bool
    in_bulk: bool = True
    cut: bool = False

    def falls_short_of(self, other: "Trial", spread: float) -> bool:
        """`spread` is how much returns vary, which a few episodes cannot tell."""
        if self.paired and other.paired:
            shared = min(len(self.returns), len(other.returns))
            losses = other.returns[:shared] - self.returns[:shared]
            return Lead.paired(losses, spread).is_clear(_CLEARLY[0])
        return other._mean(spread).over(self._mean(spread)).is_clear(_CLEARLY[1])

    def contradicts(self, other: "Trial") -> bool:
        """Whether one policy scored so differently twice that the task must have changed."""
        if self.in_bulk or min(len(self.returns), len(other.returns)) < _EPISODES_TO_TELL:
            return False
        low, high = sorted((self.returns, other.returns), key=np.mean)
        lead = Lead.paired(high).over(Lead.paired(low))
        return bool(np.median(high) > low.max() and lead.is_clear(_CHANGED))

    def _mean(self, spread: float) -> Lead:
        """In bulk the spread is taken to equal the mean, as where any step may be the last."""
        mean = float(self.returns.mean())
        return Lead(mean, (mean if self.in_bulk else spread) / math.sqrt(len(self.returns)))


def best(trials: Sequence[Trial]) -> Trial:
    """The latest trial that no other clearly beats, or else the latest."""
    spread = float(np.concatenate([trial.returns for trial in trials]).std())
    unbeaten = (t for t in trials[::-1] if not any(t.falls_short_of(u, spread) for u in trials))
    return next(unbeaten, trials[-1])


def averaged(old: Iterate | None, new: Iterate, keep: float) -> Iterate:
    """A running average that keeps the share `keep` of the old weights, on the same features."""
    if old is None or not keep or old.q.layout is not new.q.layout:
        return new
    q = replace(new.q, weights=keep * old.q.weights + (1 - keep) * new.q.weights)
    return replace(new, q=q, values=keep * old.values + (1 - keep) * new.values)
