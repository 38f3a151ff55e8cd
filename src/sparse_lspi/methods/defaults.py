"""Every setting that the user left to the agent, chosen in one place.

The default basis is `features.Automatic`, and the default penalty is the evaluator's own.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from gymnasium.spaces import Box

from sparse_lspi.data.actions import GRID, Actions, AnyActions, actions_for
from sparse_lspi.data.environments import AnyEnv
from sparse_lspi.data.play.interface import FOR_TRAINING, bulk_of
from sparse_lspi.data.spaces import Coordinates, Space
from sparse_lspi.features.automatic import Automatic, may_be_learned
from sparse_lspi.features.base import Basis
from sparse_lspi.features.function import ActionFunction
from sparse_lspi.features.layouts.layout import Layout, basis_of
from sparse_lspi.features.learned.basis import Units
from sparse_lspi.features.learned.survival import Risk, Survival
from sparse_lspi.iteration.settings import BULK, SURVIVAL, Iteration, Schedule

Settings = TypeVar("Settings", Iteration, Schedule)

DAMPING = 0.2
GAP = 0.85
_FEATURES_FOR_GAP = 20, 80
_MOST_GRID_DIMENSIONS = 4
_STEPS, _LEARNED_STEPS, _MOST_TABLE_STEPS, _BULK_STEPS = 30_000, 100_000, 200_000, 500_000
_SURVIVAL_STEPS = 6_000_000
_STEPS_AN_ENTRY = 30


@dataclass(frozen=True)
class Choices:
    """What the agent settled on for its latest solve.

    Attributes:
        basis: `table` (one feature a state), `learned`, `survival`, or `fixed` for any other.
        factored: Whether each component of the action is chosen by itself.
        bulk: Whether the environment was played in bulk.
        schedule: None after `fit`.
    """

    basis: str
    factored: bool
    iteration: Iteration
    bulk: bool = False
    schedule: Schedule | None = None


def choose_actions(space: Space, grid: int | None, basis: Any) -> AnyActions:
    """A basis with one set of weights for each action has a small `Box` on a grid."""
    small = isinstance(space, Box) and math.prod(space.shape) <= _MOST_GRID_DIMENSIONS
    listed = isinstance(basis, ActionFunction) or (small and not hasattr(basis, "factors_actions"))
    return actions_for(space, GRID if grid is None and listed else grid)


def choose_basis(
    given: Basis, schedule: Schedule | None, env: AnyEnv, steps: float, held: Layout | None = None
) -> Basis:
    """`Survival` where the environment says that nothing else counts, if `steps` are enough for it.

    It needs its own schedule. An agent whose features so far, `held`, are of that kind keeps it.
    """
    enough = steps >= _BULK_STEPS or (held is not None and isinstance(basis_of(held), Risk))
    free = isinstance(given, Automatic) and schedule is None
    return Survival() if free and enough and bulk_of(env, 1, ["bulk_survival"]) else given


def choose_iteration(given: Iteration, layout: Layout, one_hot: bool, bootstraps: bool) -> Choices:
    """`bootstraps` is whether any target depends on a next state's value."""
    basis, factored = basis_of(layout), not layout.n_actions
    if one_hot:  # A table has no approximation error for the stabilisers to contain.
        return Choices("table", factored, _filled(given, damping=0.0, gap=0.0, multistep=False))
    if isinstance(basis, Units):  # The solve goes on with the network's own targets.
        iteration = _filled(given, damping=basis.trace, gap=basis.gap, multistep=True)
        return Choices("learned", factored, iteration)
    if isinstance(basis, Risk):
        return Choices("survival", factored, _filled(given, damping=0.8, gap=0.0, multistep=False))
    # The gap puts a kink in the targets, and multiplies the error of a basis too small for it.
    gap = float(np.interp(basis.size, _FEATURES_FOR_GAP, (0.0, GAP)))
    gap *= bootstraps and layout.blocks > 1
    return Choices("fixed", factored, _filled(given, damping=DAMPING, gap=gap, multistep=False))


def choose_schedule(given: Schedule | None, bulk: bool, basis: str) -> Schedule:
    """For a `basis` as `Choices` names it."""
    schedule = given or ((SURVIVAL if basis == "survival" else BULK) if bulk else Schedule())
    if basis == "survival":  # It learns the risk of the policy that plays, whose episodes are long.
        schedule = _filled(schedule, growth=0.0, iterations=1, exploration=0.0, checking=0.0)
    if basis == "learned":
        schedule = _filled(schedule, growth=0.05, iterations=1, exploration=0.2, checking=0.3)
    if basis == "table":
        schedule = _filled(schedule, checking=0.03)
    return _filled(schedule, growth=0.15, iterations=4, exploration=0.3, checking=0.15)


def choose_steps(coordinates: Coordinates, actions: AnyActions, basis: Basis, env: AnyEnv) -> int:
    """The budget of `learn`, before any data."""
    if offers_bulk(env):
        return _SURVIVAL_STEPS if isinstance(basis, Survival) else _BULK_STEPS
    if may_be_learned(coordinates, actions) and coordinates.size > 1:
        return _LEARNED_STEPS
    entries = math.prod(coordinates.levels.tolist()) * (
        isinstance(actions, Actions) and actions.size
    )
    return min(max(_STEPS_AN_ENTRY * entries, _STEPS), _MOST_TABLE_STEPS)


def offers_bulk(env: AnyEnv) -> bool:
    """Whether the environment has compiled bulk play, and does not decline it."""
    return bulk_of(env, 1, FOR_TRAINING) is not None


def _filled(settings: Settings, **defaults: Any) -> Settings:
    return replace(settings, **{k: v for k, v in defaults.items() if getattr(settings, k) is None})
