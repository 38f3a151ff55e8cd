"""Known controllers that an environment offers by name, in a mapping called `baselines`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np


@dataclass(frozen=True)
class Baseline:
    """Greedy on `weights` · row, over the `ActionRows` that `view(env)` observes."""

    view: Callable[[gymnasium.Env[Any, Any]], gymnasium.Env[Any, Any]]
    weights: tuple[float, ...]

    def act(self, observation: Any, mask: Any = None) -> Any:
        """The first best legal action; one for each, given a stack of observations and masks."""
        rows = np.asarray(observation)
        weights = np.array(self.weights, np.result_type(rows, np.float32))
        scores = (rows.reshape(-1, rows.shape[-1]) @ weights).reshape(rows.shape[:-1])
        return (scores if mask is None else np.where(mask, scores, -np.inf)).argmax(axis=-1)

    act_many = act
