"""Whether the rewards depend on something lasting that the observation leaves out."""

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.transitions import Transitions

ROWS = 3000
_UNEXPLAINED = 0.1  # Of the variance of the rewards.
_ALIKE = 4 / ROWS**0.5  # Four standard errors of a correlation.


def hides_state(batch: Transitions, known: Array) -> bool:
    """Whether the columns `known` leave much of the rewards unexplained, and alike in two steps.

    What noise leaves is not alike, and what a slightly poor fit leaves is not much.
    """
    gram = known.T @ known + 1e-3 * np.eye(known.shape[1])
    rewards = batch.rewards - batch.rewards.mean()
    left = rewards - known @ np.linalg.solve(gram, known.T @ rewards)
    later = np.where(batch.following < 0, 0.0, left[batch.following])
    much = left @ left > _UNEXPLAINED * (rewards @ rewards)
    return bool(much and left @ later > _ALIKE * (left @ left))
