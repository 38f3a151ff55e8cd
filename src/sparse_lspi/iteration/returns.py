"""The targets that every method fits its values to."""

import numpy as np

from sparse_lspi.arrays import Array

_NEGLIGIBLE = 1e-6
AFTER_STRAYING = 0.35
EXCUSED = 0.5
_TIE = 1e-5  # Relative, as in single precision.


def lambda_targets(
    rewards: Array,
    following: Array,
    values: Array,
    next_values: Array,
    gamma: float,
    trace: float = 0.0,
    margins: Array | float = 0.0,
    gap: float = 0.0,
    amounts: bool = False,
) -> Array:
    """r + γ·V(s′) + γλ·(δ₁ + γλδ₂ + ...) + gap·margins, over the rest of each row's episode.

    That is the λ-return (Peng & Williams 1996) with λ = `trace` and δ = r + γV(s′) − V(s), plus the
    term of advantage learning, where `margins` are Q(s, a) − V(s). `following` gives each row's
    next row or −1, and `next_values` are 0 where an episode terminates.

    A later step that strayed says less about the greedy policy. After a wrong category, it and the
    rest count for about a third. Actions that are all `amounts` always stray, so there half of the
    margin is taken out of δ instead (all of it gives the Q(λ) of Harutyunyan et al. 2016).

    >>> rewards, following, zero = np.array([9.0, 2.0, 4.0]), np.array([1, 2, -1]), np.zeros(3)
    >>> lambda_targets(rewards, following, zero, zero, gamma=1.0, trace=0.5).tolist()
    [11.0, 4.0, 4.0]
    """
    targets, ahead = rewards + gamma * next_values, following
    if trace:
        strayed = not amounts and margins < -_TIE * np.abs(values)
        kept = np.where(strayed, AFTER_STRAYING, np.ones(len(ahead)))[ahead] * (ahead >= 0)
        weights = kept * gamma * trace
        totals = weights * (targets - values - amounts * EXCUSED * margins)[ahead]
        # Each pass doubles the number of steps that a total spans.
        while weights.max() > _NEGLIGIBLE:
            totals, weights = totals + weights * totals[ahead], weights * weights[ahead]
            ahead = ahead[ahead]
        targets += totals
    return np.asarray(targets + gap * margins)
