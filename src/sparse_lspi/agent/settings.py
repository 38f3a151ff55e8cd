"""The schedule and the budget of `learn`, where the user leaves them to the agent."""

import math

from sparse_lspi.data.actions import Actions
from sparse_lspi.data.environments import AnyEnv
from sparse_lspi.data.play.interface import FOR_TRAINING, bulk_of
from sparse_lspi.iteration.settings import Schedule, filled
from sparse_lspi.methods.base import Method
from sparse_lspi.methods.default_basis import is_large
from sparse_lspi.methods.problem import Problem

BULK = Schedule(
    first_round=20_000,
    largest_round=50_000,
    window=250_000,
    iterations=2,
    exploration=0.0,
    averaging=0.5,
)
"""The default where the environment offers compiled bulk play, which makes steps cheap."""

_STEPS, _LARGE_STEPS, _MOST_COUNTED_STEPS = 30_000, 100_000, 200_000
_STEPS_AN_ENTRY = 30


def choose_schedule(given: Schedule | None, bulk: bool, method: type[Method]) -> Schedule:
    usual = (method.bulk_schedule or BULK) if bulk else Schedule()
    return filled(given or usual, method.schedule)


def choose_steps(problem: Problem, env: AnyEnv) -> int:
    """The budget, before any data."""
    coordinates, actions = problem.coordinates, problem.actions
    if offers_bulk(env):
        return problem.in_env(env, math.inf).expected.bulk_steps
    if is_large(coordinates, actions) and coordinates.size > 1:
        return _LARGE_STEPS
    listed = actions.size if isinstance(actions, Actions) else 0
    entries = math.prod(coordinates.levels.tolist()) * listed
    return min(max(_STEPS_AN_ENTRY * entries, _STEPS), _MOST_COUNTED_STEPS)


def offers_bulk(env: AnyEnv) -> bool:
    """Whether the environment has compiled bulk play, and does not decline it."""
    return bulk_of(env, 1, FOR_TRAINING) is not None
