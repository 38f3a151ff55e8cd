"""Learning a log's support from its states and actions."""

import math

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import Actions
from sparse_lspi.data.spaces import Coordinates
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.placing.scaling import Scaling
from sparse_lspi.methods.problem import Problem
from sparse_lspi.offline.cloning import Layers, imitate, outputs
from sparse_lspi.offline.fingerprint import row_hashes
from sparse_lspi.offline.support import (
    USUAL,
    AnySupport,
    ComponentSupport,
    Counted,
    Modelled,
    RangeSupport,
    Support,
    chances,
    rows_near,
)
from sparse_lspi.solvers.threads import one_thread

_SEEN_ONCE = 0.01
_MOST_ROWS = 100_000
_CLUSTERS, _CLUSTERED_ROWS, _CLUSTERING_ROUNDS = 64, 4000, 5
_NEIGHBOURHOOD, _WITHIN_REACH = 0.75, 0.6
"""In a log of n rows, n to the first power bear on a typical state. The kernel is narrower, and
holds n to the second, so that the count falls quickly where the log ends."""
_OUTSIDE_RANGE = 0.1
_EVEN, _NEARLY = np.array([0.05, 0.95]), 0.1
"""Positions span their range if these quantiles are as a uniform logger's, or nearly."""


def is_numbered(coordinates: Coordinates, observations: Array) -> bool:
    """Whether the states can be counted one by one: they have no order, or they recur."""
    if not 0 < math.prod(coordinates.levels.tolist()) < 2**62:
        return False
    if coordinates.size == 1:
        return True
    visits = np.unique(row_hashes(observations), return_counts=True)[1]
    return bool(np.count_nonzero(visits == 1) <= _SEEN_ONCE * len(observations))


def support_of(problem: Problem, batch: Transitions, always: bool = False) -> AnySupport | None:
    """Where the log has data for each action.

    It is None if the logger tries them all everywhere. For listed actions, `always` asks for one
    even then, which still tells where the log's states end.
    """
    if problem.coordinates.action_rows:  # There one action's data speak for the others.
        return None
    actions, rng = problem.actions, problem.rng(0, 1)
    taken, x = actions.indices(batch.actions), batch.flat_observations
    with one_thread():
        if not actions.mask_size:
            return range_support(x, taken, rng)
        legal = np.ones((len(batch), actions.mask_size), bool)
        if batch.action_masks is not None:
            legal &= batch.action_masks
        if isinstance(actions, Actions):
            support, restricts = _listed_support(problem.coordinates, x, taken, legal, rng)
            return support if restricts or always else None
        flags = np.split(legal, actions.offsets[1:], axis=1)
        parts = [
            _listed_support(problem.coordinates, x, column, own, rng)
            for column, own in zip(taken.T.astype(int), flags, strict=True)
        ]
    if not any(restricts for _, restricts in parts):
        return None
    return ComponentSupport(tuple(part for part, _ in parts), tuple(actions.levels.tolist()))


def _listed_support(
    coordinates: Coordinates, x: Array, taken: Array, legal: Array, rng: np.random.Generator
) -> tuple[Support, bool]:
    """The support of actions numbered `taken`, and whether the logger avoids any."""
    legal[np.arange(len(x)), taken] = True
    exposure = (legal / np.maximum(legal.sum(axis=1, keepdims=True), 1)).sum(axis=0)
    odds = np.bincount(taken, minlength=legal.shape[1]) / np.maximum(exposure, 1e-9)
    logits = np.log(np.maximum(odds, 1e-9))
    even = odds[exposure > 0].min() >= USUAL * odds.max()
    if is_numbered(coordinates, x):
        evidence, varies = _count(coordinates, x, taken, chances(logits[None], legal))
        return Support(evidence), varies or not even
    count, rows = len(x), rng.permutation(len(x))[:_MOST_ROWS]
    x, taken, legal = x[rows].astype(float), taken[rows], legal[rows]
    masked = not legal.all()

    def surprise(guess: Array, rows: Array) -> tuple[Array, Array]:
        error = chances(guess, legal[rows] if masked else None)
        chosen = np.arange(len(rows)), taken[rows]
        losses = -np.log(error[chosen])
        error[chosen] -= 1
        return losses, error

    scaling = Scaling.of(x)
    u = scaling.apply(x)
    layers = imitate(u, logits, surprise, rng)
    density = _density(u[:_CLUSTERED_ROWS], count)
    model = Modelled(scaling, layers or _constant(u, logits), *density)
    return Support(model), layers is not None or not even


def range_support(
    x: Array, taken: Array, rng: np.random.Generator, outside: float = _OUTSIDE_RANGE
) -> RangeSupport | None:
    """The support of `Box` actions, given as positions; None if the logger spans them everywhere.

    On each side, the share `outside` of the logged actions lie beyond the range.
    """
    rows = rng.permutation(len(x))[:_MOST_ROWS]
    x, taken = x[rows].astype(float), taken[rows].reshape(len(rows), -1).astype(float)
    middle, spread = np.median(taken, axis=0), taken.std(axis=0) + 1e-12
    wanted = (taken - middle) / spread

    def distance(guess: Array, rows: Array) -> tuple[Array, Array]:
        error = guess - wanted[rows]
        size = np.hypot(error, 0.1)  # Nearly the absolute error, which ignores random actions.
        return size.sum(axis=1), error / size

    scaling = Scaling.of(x)
    u = scaling.apply(x)
    if learned := imitate(u, np.zeros(len(middle)), distance, rng):
        layers = *learned[:-1], (learned[-1][0] * spread, learned[-1][1] * spread + middle)
    else:
        layers = _constant(u, middle)
    if not learned and (np.abs(np.quantile(taken, _EVEN, axis=0).T - _EVEN) < _NEARLY).all():
        return None
    below, above = np.quantile(taken - outputs(u, layers), [outside, 1 - outside], axis=0)
    return RangeSupport(scaling, layers, below, above)


def _count(coordinates: Coordinates, x: Array, taken: Array, usual: Array) -> tuple[Counted, bool]:
    """The counts, and whether they differ from the `usual` chances by more than luck (Pearson)."""
    strides = np.cumprod([1, *coordinates.levels[:-1]])
    states, state = np.unique(x.astype(np.int64) @ strides, return_inverse=True)
    counts, expected = np.zeros((2, len(states), usual.shape[1]))
    np.add.at(counts, (state, taken), 1)
    np.add.at(expected, state, usual)
    possible = expected > 1e-6
    misfit = ((counts - expected)[possible] ** 2 / expected[possible]).sum()
    freedom = possible.sum() - len(states)
    varies = misfit > freedom + 4 * np.sqrt(2 * freedom) + 1e-6
    anywhere = counts.sum(axis=0) / len(x)  # Under one row of evidence, so only the usual pass.
    return Counted(strides, states, np.vstack([counts, anywhere]).astype(np.float32)), bool(varies)


def _constant(u: Array, values: Array) -> Layers:
    return ((np.zeros((u.shape[1], len(values))), values),)


def _density(u: Array, count: int) -> tuple[Array, Array, float]:
    """Clusters of a shuffled sample, the rows of the log in each, and the kernel's reach."""
    places = u[: min(_CLUSTERS, 1 + len(u) // 20)]
    for _ in range(_CLUSTERING_ROUNDS):
        nearest = ((places**2).sum(axis=1) - 2 * u @ places.T).argmin(axis=1)
        members = np.unique(nearest)[:, None] == nearest
        members = members[members.sum(axis=1) >= min(3, members.sum(axis=1).max())]  # No one's row.
        places = members @ u / members.sum(axis=1, keepdims=True)
    sizes = members.sum(axis=1) * count / len(u)
    for reach in np.geomspace(0.05, 100, 80).tolist():
        typical = np.median(rows_near(u[:500], places, sizes, reach))
        if typical >= count**_WITHIN_REACH:
            break
    return places, sizes * count**_NEIGHBOURHOOD / typical, reach
