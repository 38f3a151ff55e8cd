"""An agent's settings together with its spaces: all that a fit needs besides data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from sparse_lspi.arrays import Array
from sparse_lspi.bellman.system import require_discount
from sparse_lspi.data.actions import GRID, Actions, AnyActions, actions_for
from sparse_lspi.data.environments import AnyEnv
from sparse_lspi.data.logs import read_batch
from sparse_lspi.data.spaces import Coordinates, Space
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.evaluators.base import Evaluator
from sparse_lspi.evaluators.catalogue import as_evaluator
from sparse_lspi.features.automatic import Automatic
from sparse_lspi.features.base import Basis, FeatureMap, Sample
from sparse_lspi.features.function import ActionFunction, as_basis
from sparse_lspi.features.identity import Identity
from sparse_lspi.features.layouts.layout import Layout, basis_of, layout_for
from sparse_lspi.features.memory import Memory, Recall
from sparse_lspi.iteration.policy import QFunction
from sparse_lspi.iteration.settings import Iteration, Schedule
from sparse_lspi.limits import as_count, as_seed
from sparse_lspi.methods.admission.attention import Attention, Watch
from sparse_lspi.methods.admission.choices import LOG_ROWS
from sparse_lspi.methods.base import Method
from sparse_lspi.methods.catalogue import METHODS, method_for, trained
from sparse_lspi.methods.default_basis import resolved
from sparse_lspi.solvers.threads import one_thread

GAMMA = 0.99
_SAMPLE_ROWS = 20_000
_SAMPLE_NUMBERS = 2**22
_MOST_GRID_DIMENSIONS = 4


def choose_actions(space: Space, grid: int | None, basis: Any) -> AnyActions:
    """A basis with one set of weights for each action has a small `Box` on a grid."""
    small = isinstance(space, Box) and math.prod(space.shape) <= _MOST_GRID_DIMENSIONS
    listed = isinstance(basis, ActionFunction) or (small and not hasattr(basis, "factors_actions"))
    return actions_for(space, GRID if grid is None and listed else grid)


@dataclass(frozen=True, eq=False)
class Problem:
    observation_space: Space
    action_space: Space
    action_grid: int | None
    features: Basis
    evaluator: Evaluator
    gamma: float
    iteration: Iteration
    schedule: Schedule | None
    seed: int
    memory: bool | None = None

    def __post_init__(self) -> None:
        require_discount(self.gamma)
        as_count(self.seed, "seed", least=0)
        if not isinstance(self.iteration, Iteration):
            raise TypeError(f"iteration must be an Iteration, not {self.iteration!r}")
        if not isinstance(self.schedule, Schedule | None):
            raise TypeError(f"schedule must be a Schedule, not {self.schedule!r}")
        if not isinstance(self.memory, bool | None):
            raise TypeError(f"memory must be True, False or None, not {self.memory!r}")
        if self.coordinates.action_rows not in (0, self.actions.mask_size):
            raise ValueError(
                f"the observation has {self.coordinates.action_rows} rows, one per action, "
                f"but there are {self.actions.mask_size} actions"
            )

    @classmethod
    def of(
        cls,
        observation_space: Space,
        action_space: Space,
        features: Any = None,
        evaluator: Evaluator | str | None = None,
        gamma: float = GAMMA,
        iteration: Iteration | None = None,
        seed: int | None = None,
        schedule: Schedule | None = None,
        action_grid: int | None = None,
        memory: bool | None = None,
    ) -> "Problem":
        """From the settings as a user gives them, with None for a default."""
        return cls(
            observation_space,
            action_space,
            action_grid,
            Automatic() if features is None else as_basis(features),
            as_evaluator(evaluator),
            gamma,
            Iteration() if iteration is None else iteration,
            schedule,
            as_seed(seed),
            memory,
        )

    @cached_property
    def coordinates(self) -> Coordinates:
        return replace(Coordinates.of(self.observation_space), actions=self.actions)

    @cached_property
    def actions(self) -> AnyActions:
        if Coordinates.of(self.observation_space).action_rows:
            return Actions(self.action_space, self.action_grid)
        return choose_actions(self.action_space, self.action_grid, self.features)

    def rng(self, *purpose: int) -> np.random.Generator:
        """An independent stream for each purpose, so that resuming needs no generator's state."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=purpose))

    def require_spaces(self, observation_space: Space, action_space: Space) -> None:
        """Refuse other spaces. A `Box` may have other bounds, as a board of another size does."""
        if not (self.coordinates.reads(observation_space) and self.actions.fits(action_space)):
            raise ValueError(
                f"the agent was made for the spaces {self.observation_space} and "
                f"{self.action_space}, but the environment has {observation_space} and "
                f"{action_space}"
            )

    def read(self, batch: Transitions) -> Transitions:
        """The batch with its masks read as live ones are. Refuses one from other spaces."""
        return read_batch(batch, self.coordinates, self.actions)

    def in_env(self, env: AnyEnv, steps: float, held: Layout | None = None) -> "Problem":
        """With any basis that a method claims as the default for so many steps there.

        Such a method has its own schedule. `held` are the features so far.
        """
        free = isinstance(self.features, Automatic) and self.schedule is None
        claims = (method.basis_for(env, steps, held) for method in METHODS if free)
        return replace(self, features=next(filter(None, claims), self.features))

    @property
    def expected(self) -> type[Method]:
        """The method, as far as it is known before any data."""
        return next((method for method in METHODS if method.expects(self.features)), Method)

    def rules_for(self, layout: Layout, batches: Sequence[Transitions]) -> Method:
        bootstraps = self.gamma > 0 and not all(batch.terminated.all() for batch in batches)
        return method_for(layout, batches)(layout, self.gamma, self.iteration, bootstraps)

    def attention(
        self, remembers: bool, q: QFunction | None = None, patient: bool = False
    ) -> Attention:
        """What to look at, beginning with what `q` does. Only some bases leave that open."""
        selects = getattr(self.features, "admits_inputs", False)
        spaces = self.coordinates, self.actions
        return Attention(Watch(*spaces, self.evaluator, self.gamma, selects, remembers), q, patient)

    def with_memory(self, memory: Memory | None) -> "Problem":
        """The problem whose observations end with this memory."""
        if not memory:
            return self
        return replace(self, observation_space=memory.space(self.observation_space), memory=False)

    def recalled(self, batch: Transitions, memory: Memory | None) -> Transitions:
        """A batch of whole episodes, with this memory in its rows."""
        return Recall(memory, self.actions)(batch) if memory else batch

    def place_features(self, batches: Sequence[Transitions], to_come: int = 0) -> Layout:
        """Fit the basis to these transitions, which `to_come` more will join, and train it."""
        attention = self.attention(remembers=False)
        attention.look(batches, LOG_ROWS, None, self.rng(0, 4))
        sample = self.sample(batches, to_come, admitted=attention.columns)
        return self.train(self.place(sample), sample)

    def place(self, sample: Sample) -> Layout:
        """The features before any training."""
        with one_thread():
            features = resolved(self.features, sample).fit(sample)
        if not isinstance(features, FeatureMap):
            raise TypeError(
                f"{type(self.features).__name__}.fit must return a FeatureMap, "
                f"not {type(features).__name__}"
            )
        return layout_for(features, self.coordinates, self.actions)

    def train(self, layout: Layout, sample: Sample) -> Layout:
        with one_thread():
            return layout_for(trained(basis_of(layout), sample), self.coordinates, self.actions)

    def sample(
        self,
        batches: Sequence[Transitions],
        to_come: int = 0,
        previous: Layout | None = None,
        fresh: int = 0,
        spent: float = 0.0,
        admitted: Array | None = None,
    ) -> Sample:
        """The last `fresh` transitions have come since the `previous` features were fitted."""
        every, total = batches, sum(map(len, batches))
        before = basis_of(previous) if previous else None
        # Placed features keep their random draws, and so their places. Training needs new ones.
        goes_on = previous is not None and previous.features.start is not None
        rng = self.rng(0, 3, total, to_come) if goes_on else self.rng(0)
        most = min(_SAMPLE_ROWS, max(1000, _SAMPLE_NUMBERS // self.coordinates.width))
        # `Identity` does not depend on the data, so one row will do.
        share = (1 if isinstance(self.features, Identity) else most) / total
        if share < 1:
            batches = [
                b[np.sort(rng.choice(len(b), int(np.ceil(share * len(b))), replace=False))]
                for b in batches
            ]
        batch = Transitions.concatenate(batches)
        return Sample(
            self.coordinates,
            self._rows(batch, rng),
            rng,
            self.actions,
            batch,
            total + to_come,
            every,
            self.gamma,
            before,
            fresh,
            spent,
            admitted,
        )

    def _rows(self, batch: Transitions, rng: np.random.Generator) -> Array:
        x = batch.flat_observations
        if not self.coordinates.action_rows:
            return np.asarray(x, dtype=float)
        # The rows taken, and as many others: the policy will have to judge both kinds.
        rows, every = x.reshape(len(x), self.coordinates.action_rows, -1), np.arange(len(x))
        chances = rng.random(rows.shape[:2]) + (
            0 if batch.action_masks is None else batch.action_masks
        )
        return np.vstack(
            [rows[every, self.actions.indices(batch.actions)], rows[every, chances.argmax(1)]]
        )
