"""What rewards add up to: multi-step returns, and the bounds of any return."""

from collections.abc import Iterable

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.transitions import Transitions

_NEGLIGIBLE = 1e-6
_AFTER_STRAYING = 0.35


def later_errors(
    batch: Transitions,
    values: Array,
    next_values: Array,
    gamma: float,
    trace: float,
    strayed: Array | bool = False,
) -> Array:
    """For each row, the λ-return from its next state less that state's value, with λ = `trace`.

    That is δ₁ + γλδ₂ + (γλ)²δ₃ + ... over the rest of the episode, where δ = r + γV(s′) − V(s)
    (Peng & Williams 1996). `next_values` are 0 where an episode terminates. A row whose action
    `strayed` from the policy says less about it, so it and the rest count for about a third.

    >>> batch, zero = Transitions([0, 1, 2], [0] * 3, [9, 2, 4], None, [0, 0, 1]), np.zeros(3)
    >>> later_errors(batch, zero, zero, gamma=1.0, trace=0.5).tolist()
    [4.0, 4.0, 0.0]
    """
    errors, ahead = batch.rewards + gamma * next_values - values, batch.following
    kept = np.where(ahead < 0, 0.0, np.where(strayed, _AFTER_STRAYING, np.ones(len(ahead)))[ahead])
    totals, weights = kept * errors[ahead], kept * gamma * trace
    # Each pass doubles the number of steps that a total spans.
    while weights.max() > _NEGLIGIBLE:
        totals, weights = totals + weights * totals[ahead], weights * weights[ahead]
        ahead = ahead[ahead]
    return np.asarray(totals)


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
