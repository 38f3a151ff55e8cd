"""The bounds of what rewards can add up to."""

from collections.abc import Iterable

import numpy as np

from sparse_lspi.data.transitions import Transitions


def value_bounds(batches: Iterable[Transitions], gamma: float) -> tuple[float, float]:
    """The least and greatest discounted return that the rewards seen can add up to.

    A return is a weighted mean of the last reward and of the others kept up for ever.
    """
    ends = []
    for batch in batches:
        for chosen, last in ((batch.terminated, True), (~batch.terminated, False)):
            if chosen.any():
                rewards = batch.rewards[chosen]
                ends += [r if last else _for_ever(r, gamma) for r in (rewards.min(), rewards.max())]
    low, high = float(min(ends)), float(max(ends))
    # Undiscounted and unending, every return is infinite: no finite value is out of bounds.
    return (-np.inf if low == np.inf else low), (np.inf if high == -np.inf else high)


def _for_ever(reward: float, gamma: float) -> float:
    return reward / (1 - gamma) if gamma < 1 else reward and float(np.copysign(np.inf, reward))
