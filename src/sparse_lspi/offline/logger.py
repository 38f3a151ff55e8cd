"""Learning a log's support from its states and actions."""

import math
from dataclasses import replace

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import Actions
from sparse_lspi.data.factored import FactoredActions
from sparse_lspi.data.pieces import in_pieces
from sparse_lspi.data.spaces import Coordinates
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.placing.scaling import Scaling
from sparse_lspi.methods.problem import Problem
from sparse_lspi.offline.choices import NEIGHBOURHOOD, OUTSIDE_RANGE, USUAL, WITHIN_REACH
from sparse_lspi.offline.cloning import Layers, imitate, outputs
from sparse_lspi.offline.fingerprint import row_hashes
from sparse_lspi.offline.support import (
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
_MOST_ROWS, _SCALED_NUMBERS = 100_000, 2**21
_CLUSTERS, _CLUSTERED_ROWS, _CLUSTERING_ROUNDS = 64, 4000, 5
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


def support_of(problem: Problem, batch: Transitions) -> AnySupport | None:
    """Where the log has data for each action. None if the logger tries them all everywhere."""
    if not (problem.actions.mask_size or problem.coordinates.action_rows):
        taken = problem.actions.indices(batch.actions)
        with one_thread():
            return range_support(batch.flat_observations, taken, problem.rng(0, 1))
    if isinstance(problem.actions, FactoredActions) and problem.actions.ordered.any():
        return mixed_support(problem, batch, batch.flat_observations)
    support, restricts = _support(
        problem, batch, is_numbered(problem.coordinates, batch.observations)
    )
    return support if restricts else None


def mixed_support(
    problem: Problem, batch: Transitions, x: Array, outside: float = OUTSIDE_RANGE
) -> RangeSupport:
    """For actions with categories and amounts. The amounts' range depends on `x`."""
    actions = FactoredActions(problem.action_space)
    amounts = actions.indices(batch.actions)[:, actions.ordered]
    with one_thread():
        ranges = range_support(x, amounts, problem.rng(0, 1), outside)
    if ranges is None:
        zeros = np.zeros(amounts.shape[1])
        scaling = Scaling.of(x[:_MOST_ROWS].astype(float))
        ranges = RangeSupport(scaling, _constant(scaling.apply(x[:1]), zeros), zeros, zeros + 1)
    categories = _support(problem, batch, is_numbered(problem.coordinates, batch.observations))[0]
    return replace(
        ranges, categories=categories if isinstance(categories, ComponentSupport) else None
    )


def logger_of(problem: Problem, batch: Transitions) -> AnySupport | None:
    """A model of the logger's propensities, for actions that are not amounts.

    It counts only where the state is one number, since a network learns across several.
    """
    numbered = problem.coordinates.size == 1 and is_numbered(
        problem.coordinates, batch.observations
    )
    support, varies = _support(problem, batch, numbered)
    if isinstance(support, Support) and isinstance(own := support.evidence, Counted) and not varies:
        support = Support(replace(own, counts=own.counts.sum(1, keepdims=True) * own.counts[-1]))
    return support


def _support(
    problem: Problem, batch: Transitions, numbered: bool
) -> tuple[AnySupport | None, bool]:
    """The support, and whether the logger avoids any action anywhere."""
    if problem.coordinates.action_rows:  # There one action's data speak for the others.
        return None, False
    actions, rng = problem.actions, problem.rng(0, 1)
    taken, x = actions.indices(batch.actions), batch.flat_observations
    levels = problem.coordinates.levels if numbered else None
    legal = np.ones((len(batch), actions.mask_size), bool)
    if batch.action_masks is not None:
        legal &= batch.action_masks
    with one_thread():
        if isinstance(actions, Actions):
            return _listed_support(levels, x, taken, legal, rng)
        flags = np.split(legal, actions.offsets[1:], axis=1)
        parts = [
            _listed_support(levels, x, column, own, rng)
            for column, own in zip(taken.T[actions.categories].astype(int), flags, strict=True)
        ]
    support = ComponentSupport(
        tuple(part for part, _ in parts), tuple(actions.levels[actions.categories].tolist())
    )
    return support, any(restricts for _, restricts in parts)


def _listed_support(
    levels: Array | None, x: Array, taken: Array, legal: Array, rng: np.random.Generator
) -> tuple[Support, bool]:
    """`_support` for actions numbered `taken`. States are counted if their `levels` are given."""
    legal[np.arange(len(x)), taken] = True
    exposure = (legal / np.maximum(legal.sum(axis=1, keepdims=True), 1)).sum(axis=0)
    odds = np.bincount(taken, minlength=legal.shape[1]) / np.maximum(exposure, 1e-9)
    logits = np.log(np.maximum(odds, 1e-9))
    even = odds[exposure > 0].min() >= USUAL * odds.max()
    if levels is not None:
        evidence, varies = _count(levels, x, taken, chances(logits[None], legal))
        return Support(evidence), varies or not even
    count, rows = len(x), rng.permutation(len(x))[:_MOST_ROWS]
    (scaling, u), taken, legal = _scaled(x, rows), taken[rows], legal[rows]
    masked = not legal.all()

    def surprise(guess: Array, rows: Array) -> tuple[Array, Array]:
        error = chances(guess, legal[rows] if masked else None)
        chosen = np.arange(len(rows)), taken[rows]
        losses = -np.log(error[chosen])
        error[chosen] -= 1
        return losses, error

    layers = imitate(u, logits, surprise, rng)
    density = _density(u[:_CLUSTERED_ROWS].astype(float), count)
    model = Modelled(scaling, layers or _constant(u, logits), *density)
    return Support(model), layers is not None or not even


def range_support(
    x: Array, taken: Array, rng: np.random.Generator, outside: float = OUTSIDE_RANGE
) -> RangeSupport | None:
    """The support of `Box` actions, given as positions; None if the logger spans them everywhere.

    On each side, the share `outside` of the logged actions lie beyond the range.
    """
    rows = rng.permutation(len(x))[:_MOST_ROWS]
    (scaling, u), taken = _scaled(x, rows), taken[rows].reshape(len(rows), -1).astype(float)
    middle, spread = np.median(taken, axis=0), taken.std(axis=0) + 1e-12
    wanted = (taken - middle) / spread

    def distance(guess: Array, rows: Array) -> tuple[Array, Array]:
        error = guess - wanted[rows]
        size = np.hypot(error, 0.1)  # Nearly the absolute error, which ignores random actions.
        return size.sum(axis=1), error / size

    if learned := imitate(u, np.zeros(len(middle)), distance, rng):
        layers = *learned[:-1], (learned[-1][0] * spread, learned[-1][1] * spread + middle)
    else:
        layers = _constant(u, middle)
    if not learned and (np.abs(np.quantile(taken, _EVEN, axis=0).T - _EVEN) < _NEARLY).all():
        return None
    below, above = np.quantile(taken - outputs(u, layers), [outside, 1 - outside], axis=0)
    return RangeSupport(scaling, layers, below, above)


def _scaled(x: Array, rows: Array) -> tuple[Scaling, Array]:
    """These rows of `x`, scaled, in single precision and with no other copy of them all."""
    scaling = Scaling.of(x[rows[: max(1000, _SCALED_NUMBERS // x.shape[1])]].astype(float))
    return scaling, in_pieces(
        lambda at: scaling.apply(x[at].astype(float)).astype(np.float32), rows
    )


def _count(levels: Array, x: Array, taken: Array, usual: Array) -> tuple[Counted, bool]:
    """The counts, and whether they differ from the `usual` chances by more than luck (Pearson)."""
    strides = np.cumprod([1, *levels[:-1]])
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
        if typical >= count**WITHIN_REACH:
            break
    return places, sizes * count**NEIGHBOURHOOD / typical, reach
