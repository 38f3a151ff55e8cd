"""Playing each new policy greedily, so that the agent never ends on one that has just collapsed.

Policy iteration with approximate values does not improve at every step. Later policies have seen
more data, so the latest is preferred unless an earlier one did clearly better.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparse_lspi.agent.iteration import Iterate
from sparse_lspi.data.collection import Collector
from sparse_lspi.data.policies import Policy
from sparse_lspi.data.spaces import Array

_CLEARLY = 0.5  # Standard errors.


@dataclass(frozen=True, eq=False)
class Trial:
    """A policy's returns, `steps` into learning.

    The n-th episodes of `paired` trials began from the same seed.
    """

    iterate: Iterate
    steps: int
    returns: Array
    paired: bool

    def falls_short_of(self, other: "Trial") -> bool:
        if not (len(self.returns) and len(other.returns)):
            return len(other.returns) > 0
        if self.paired and other.paired:
            shared = min(len(self.returns), len(other.returns))
            losses = other.returns[:shared] - self.returns[:shared]
            error = losses.std() / math.sqrt(max(1, shared - 1))
            return bool(losses.mean() > _CLEARLY * error)
        # The spread is taken to equal the mean, as it does where any step may be the last.
        errors = (trial.returns.mean() / math.sqrt(len(trial.returns)) for trial in (self, other))
        return bool(other.returns.mean() - self.returns.mean() > _CLEARLY * math.hypot(*errors))


def recent(trials: Sequence[Trial], steps: int) -> list[Trial]:
    """Those that had at least half the data. One lucky episode must not hold the lead for ever."""
    return [trial for trial in trials if 2 * trial.steps >= steps]


def best(trials: Sequence[Trial]) -> Trial:
    """The latest trial that no other clearly beats, or else the latest."""
    unbeaten = (t for t in reversed(trials) if not any(map(t.falls_short_of, trials)))
    return next(unbeaten, trials[-1])


def play_episodes(collector: Collector, policy: Policy, seed: int, wanted: int, most: int) -> Array:
    """The returns of whole episodes, begun until `wanted` steps are spent and cut at `most`."""
    began, ended = collector.steps, len(collector.returns)
    while (spent := collector.steps - began) < wanted:
        collector.restart(seed + len(collector.returns) - ended)
        collector.run(policy, most - spent, episodes=1)
    return np.array(collector.returns[ended:])


def play_lanes(collector: Collector, policy: Policy, steps: int) -> Array:
    """All the reward of `steps` steps, shared among the episodes that ended in them.

    Waiting for every lane to finish could take longer than all the learning.
    """
    collector.run(policy, steps)
    batch, ended = collector.take(), max(1, len(collector.returns))
    return np.full(ended, 0.0 if batch is None else batch.rewards.sum() / ended)
