"""Which policy to act with, so that the agent never ends on one that has just collapsed.

Policy iteration with approximate values does not improve at every step. Later policies have seen
more data, so the latest is preferred unless an earlier one did clearly better.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.iteration.loop import Iterate

_CLEARLY = 0.5, 1.0  # Standard errors, for paired episodes and for others.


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

    def falls_short_of(self, other: "Trial", spread: float) -> bool:
        """`spread` is how much returns vary, which a few episodes cannot tell."""
        if not (len(self.returns) and len(other.returns)):
            return len(other.returns) > 0
        if self.paired and other.paired:
            shared = min(len(self.returns), len(other.returns))
            losses = other.returns[:shared] - self.returns[:shared]
            error = losses.std() / math.sqrt(shared - 1) if shared > 1 else spread
            return bool(losses.mean() > _CLEARLY[0] * error)
        # In bulk the spread is taken to equal the mean, as it does where any step may be the last.
        errors = (
            (trial.returns.mean() if trial.in_bulk else spread) / math.sqrt(len(trial.returns))
            for trial in (self, other)
        )
        return bool(other.returns.mean() - self.returns.mean() > _CLEARLY[1] * math.hypot(*errors))


def recent(trials: Sequence[Trial], steps: int, share: float = 0.5) -> list[Trial]:
    """Those that had at least this share of the data. A lucky episode must not lead for ever."""
    return [trial for trial in trials if trial.steps >= share * steps]


def best(trials: Sequence[Trial]) -> Trial:
    """The latest trial that no other clearly beats, or else the latest."""
    returns = np.concatenate([trial.returns for trial in trials])
    spread = float(returns.std()) if len(returns) else 0.0
    unbeaten = (t for t in trials[::-1] if not any(t.falls_short_of(u, spread) for u in trials))
    return next(unbeaten, trials[-1])


def averaged(old: Iterate | None, new: Iterate, keep: float) -> Iterate:
    """A running average that keeps the share `keep` of the old weights, on the same features."""
    if old is None or not keep or old.q.layout is not new.q.layout:
        return new
    q = replace(new.q, weights=keep * old.q.weights + (1 - keep) * new.q.weights)
    return replace(new, q=q, values=keep * old.values + (1 - keep) * new.values)
