"""Known controllers that an environment offers by name, in a mapping called `baselines`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from sparse_lspi.compiling import compiled


@dataclass(frozen=True)
class Baseline:
    """Greedy on `weights` · row, over the `ActionRows` that `view(env)` observes."""

    view: Callable[[gymnasium.Env[Any, Any]], gymnasium.Env[Any, Any]]
    weights: tuple[float, ...]

    def act(self, observation: Any, mask: Any = None) -> Any:
        """The first best legal action; one for each, given a stack of observations and masks."""
        rows = np.asarray(observation)
        legal = np.ones(rows.shape[:-1], bool) if mask is None else np.asarray(mask, bool)
        if rows.shape != (*legal.shape, len(self.weights)):
            raise ValueError(
                f"expected a row of {len(self.weights)} numbers for each entry of the mask, but "
                f"the observation has the shape {rows.shape} and the mask {legal.shape}"
            )
        stack = rows.reshape(-1, *rows.shape[-2:])
        weights = tuple(np.array(self.weights, np.result_type(rows, np.float32)))
        indices = _first_best(stack, legal.reshape(stack.shape[:2]), weights)
        return indices.reshape(legal.shape[:-1])[()]

    act_many = act


@compiled(nogil=True)
def _first_best(rows: Any, legal: Any, weights: Any) -> Any:
    """A tuple of weights has a known length, so the compiler unrolls the sum."""
    indices = np.zeros(len(rows), np.int64)
    for lane in range(len(rows)):
        best, index = -np.inf, 0
        for action in range(rows.shape[1]):
            if legal[lane, action]:
                score = weights[0] * rows[lane, action, 0]
                for k in range(1, len(weights)):
                    score += weights[k] * rows[lane, action, k]
                if score > best:
                    best, index = score, action
        indices[lane] = index
    return indices
