"""An agent's settings together with its spaces: all that a fit needs besides data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparse_lspi.agent.settings import Iteration, Schedule
from sparse_lspi.bellman.system import require_discount
from sparse_lspi.data.actions import Actions
from sparse_lspi.data.spaces import Array, Coordinates, Space
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.evaluators.base import Evaluator
from sparse_lspi.features.base import Basis, FeatureMap, Sample
from sparse_lspi.features.layout import Layout, layout_for

_SAMPLE_ROWS = 20_000
_SAMPLE_NUMBERS = 2**23


@dataclass(frozen=True, eq=False)
class Problem:
    observation_space: Space
    action_space: Space
    action_grid: int
    features: Basis
    evaluator: Evaluator
    gamma: float
    iteration: Iteration
    schedule: Schedule | None
    seed: int

    def __post_init__(self) -> None:
        require_discount(self.gamma)
        if self.seed < 0:
            raise ValueError(f"seed must be 0 or more, not {self.seed}")
        if self.coordinates.action_rows not in (0, self.actions.size):
            raise ValueError(
                f"the observation has {self.coordinates.action_rows} rows, one per action, "
                f"but there are {self.actions.size} actions"
            )

    @cached_property
    def coordinates(self) -> Coordinates:
        return Coordinates.of(self.observation_space)

    @cached_property
    def actions(self) -> Actions:
        return Actions(self.action_space, self.action_grid)

    def rng(self, *purpose: int) -> np.random.Generator:
        """An independent stream for each purpose, so that resuming needs no generator's state."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=purpose))

    def check(self, batch: Transitions) -> None:
        """Refuse a batch that does not come from these spaces."""
        if not isinstance(batch, Transitions):
            raise TypeError(f"expected a batch of Transitions, not {type(batch).__name__}")
        self.coordinates.check(batch.observations, "observations")
        for name in ("action_masks", "next_action_masks"):
            masks = getattr(batch, name)
            if masks is not None and masks.shape[1] != self.actions.size:
                raise ValueError(
                    f"{name} has {masks.shape[1]} columns for {self.actions.size} actions"
                )

    def place_features(self, batches: Sequence[Transitions]) -> Layout:
        """Fit the basis to a sample of these transitions."""
        rng, total = self.rng(0), sum(map(len, batches))
        share = min(_SAMPLE_ROWS, max(1000, _SAMPLE_NUMBERS // self.coordinates.width)) / total
        if share < 1:
            batches = [
                b[np.sort(rng.choice(len(b), int(np.ceil(share * len(b))), replace=False))]
                for b in batches
            ]
        batch = Transitions.concatenate(batches)
        sample = Sample(self.coordinates, self._rows(batch, rng), rng, self.actions, batch)
        features = self.features.fit(sample)
        if not isinstance(features, FeatureMap):
            raise TypeError(
                f"{type(self.features).__name__}.fit must return a FeatureMap, "
                f"not {type(features).__name__}"
            )
        return layout_for(features, self.coordinates, self.actions.size)

    def _rows(self, batch: Transitions, rng: np.random.Generator) -> Array:
        x = batch.observations.reshape(len(batch), -1)
        if not self.coordinates.action_rows:
            return np.asarray(x, dtype=float)
        # The rows taken, and as many others: the policy will have to judge both kinds.
        rows, every = x.reshape(len(x), self.actions.size, -1), np.arange(len(x))
        chances = rng.random(rows.shape[:2]) + (
            0 if batch.action_masks is None else batch.action_masks
        )
        return np.vstack(
            [rows[every, self.actions.indices(batch.actions)], rows[every, chances.argmax(1)]]
        )
