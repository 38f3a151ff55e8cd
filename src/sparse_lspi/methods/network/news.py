"""What the errors δ = r + γV(s′) − V(s) have to teach, which sets λ and the noise of exploration.

An error is partly the advantage A = Q(s, a) − V(s) of the action taken, which the networks foresee,
and the rest is news about the values.
"""

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.methods.network import choices


def trace_for(errors: Array, advantages: Array, rewards: Array, kept: float) -> float:
    """The λ that passes the news back to earlier steps, unless that does more harm than good.

    It passes back the share `kept` of what a straying action cost at once too, and charges that to
    steps that had no part in it. Where actions pay only at once, there is nothing to pass back.

    >>> cost = -np.random.default_rng(0).exponential(size=100)
    >>> trace_for(cost, cost, cost, 1.0), trace_for(cost, cost, 0 * cost, 1.0)
    (0.0, 0.8)
    """
    at_once = float(np.mean((advantages - advantages.mean()) * rewards))
    if at_once <= 0:
        return choices.MOST_TRACE
    news = np.var(errors - advantages)
    worth = np.interp(news / (news + kept**2 * at_once), choices.NEWS_FOR_TRACE, (0, 1))
    lasting = np.interp(at_once / advantages.var(), choices.AT_ONCE_FOR_TRACE, (1, 0))
    return float(choices.MOST_TRACE * min(worth, lasting))


def noise_for(errors: Array, advantages: Array) -> float:
    """Where the cost of straying is foreseen, there is more to learn close to the policy."""
    news, cost = np.var(errors - advantages), advantages.var()
    return max(float(news / (news + cost)) ** 0.5, choices.LEAST_NOISE) if cost else 1.0
