"""The default basis, chosen from the spaces and the data."""

import math

import numpy as np
from gymnasium.spaces import Dict, Discrete, Tuple

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import Actions, AnyActions
from sparse_lspi.data.spaces import Coordinates, Space, WithPast
from sparse_lspi.features.automatic import Automatic
from sparse_lspi.features.base import Basis, Sample
from sparse_lspi.features.bumps import Bumps
from sparse_lspi.features.concatenate import Concatenate
from sparse_lspi.features.dictionary.basis import Dictionary
from sparse_lspi.features.learned.basis import Learned
from sparse_lspi.features.learned.units import Units
from sparse_lspi.features.tabular import Tabular
from sparse_lspi.limits import require_memory

# Gaussians need fewer steps than networks where few inputs and actions matter, but cover no more.
_FEW_INPUTS, _FEW_ACTIONS = 6, 10
_ENOUGH_TO_LEARN = 10_000
_LEAST_BUMPS = 40
_SMALL_NETWORKS = Learned(48, updates=0.5)
_USUAL_ROWS = 30_000

# Tables.
_MOST_STATES = 5000
_VISITS = 10  # For each state and action, on average.
_SEEN_ONCE = 0.02  # With no greater share of the states seen once, few others can be reached.
_USUAL_REWARD = 0.9  # Rewards are sparse where this share of the steps earn the same.
_REPEATED_MOVES = 0.3


def resolved(basis: Basis, sample: Sample) -> Basis:
    """The basis, with our choice in place of `Automatic`."""
    if isinstance(basis, Concatenate):
        return Concatenate([resolved(part, sample) for part in basis.parts])
    return default_basis(sample) if isinstance(basis, Automatic) else basis


def default_basis(sample: Sample) -> Basis:
    """`Dictionary` for one row per action, `Tabular` where it suits, else `Bumps` or `Learned`."""
    coordinates, actions = sample.coordinates, sample.actions
    if coordinates.action_rows:
        return Dictionary()
    listed = 1 if actions is None else actions.size if isinstance(actions, Actions) else 0
    if listed and suits_table(sample):
        return Tabular()
    learned = not 0 < listed <= _FEW_ACTIONS or _has_many_inputs(sample)
    # Judged on a usual run, so that the refusal does not come hours into one.
    d = len(sample.columns)
    require_memory(
        16.0 * (d * (2 if learned else listed)) ** 2 + 32.0 * _USUAL_ROWS * coordinates.size,
        f"the default features for an observation of {coordinates.size:,} numbers",
        "reduce it (an image?) to a few measurements with a wrapper, or choose the features",
    )
    if learned:
        small = _inputs(sample) <= _FEW_INPUTS and getattr(actions, "components", 1) == 1
        return (
            _SMALL_NETWORKS if small and not isinstance(coordinates.space, WithPast) else Learned()
        )
    # Each action has its own weights, and a solve costs the cube of their number.
    return Bumps(max(round(Bumps.count * (2 / max(2, listed)) ** 0.75), _LEAST_BUMPS))


def is_large(coordinates: Coordinates, actions: AnyActions) -> bool:
    """Whether these spaces are too large for Gaussians, unless most inputs prove irrelevant."""
    few_actions = isinstance(actions, Actions) and actions.size <= _FEW_ACTIONS
    return not few_actions or len(coordinates.inputs) > _FEW_INPUTS


def _has_many_inputs(sample: Sample) -> bool:
    """Whether many matter, and the data will be enough to learn a basis from."""
    if isinstance(sample.previous, Units) and sample.previous.scaled_on >= _ENOUGH_TO_LEARN:
        return True
    return _inputs(sample) > _FEW_INPUTS and sample.budget >= _ENOUGH_TO_LEARN


def _inputs(sample: Sample) -> int:
    return len(sample.coordinates.owners(sample.columns))


def may_be_table(coordinates: Coordinates) -> bool:
    counted = coordinates.levels.all() and math.prod(coordinates.levels.tolist()) <= _MOST_STATES
    return bool(counted or _is_lone_discrete(coordinates.space))


def suits_table(sample: Sample) -> bool:
    """Whether to give each state its own weights, rather than features that generalise.

    The numbers of a lone `Discrete` have no order, so nothing can generalise across them. Other
    whole numbers get a table if the budget can fill it. So does a maze, where sparse rewards leave
    nothing to generalise from and moves repeat, so that exploration can plan its way to the rest.
    """
    batch = sample.batch
    if _is_lone_discrete(sample.coordinates.space):
        return True
    if not may_be_table(sample.coordinates):
        return False
    if batch is None or not isinstance(sample.actions, Actions):
        return True
    code = Tabular().fit(sample)
    states, following = map(code.states, (batch.flat_observations, batch.flat_next_observations))
    masks = batch.action_masks
    actions = sample.actions.size if masks is None else masks.sum(axis=1).mean()
    visits = _counts(states)
    reachable = len(visits) if np.mean(visits == 1) <= _SEEN_ONCE else code.size
    if max(sample.budget, len(batch)) >= _VISITS * reachable * actions:
        return True
    moves = _counts((states * code.size + following)[(states != following) & ~batch.terminated])
    sparse_rewards = _counts(batch.rewards).max() >= _USUAL_REWARD * len(batch)
    return bool(sparse_rewards and moves[moves > 1].sum() >= _REPEATED_MOVES * len(batch))


def _is_lone_discrete(space: Space) -> bool:
    while isinstance(space, Dict | Tuple) and len(space) == 1:
        (space,) = space.values() if isinstance(space, Dict) else space
    return isinstance(space, Discrete)


def _counts(values: Array) -> Array:
    return np.unique(values, return_counts=True)[1]
