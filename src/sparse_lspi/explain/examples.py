"""What a formula is fitted to: an agent's decisions, each weighted by what a mistake costs."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import block_diag

from sparse_lspi.agent.inspection.importance import indices_in, regrets
from sparse_lspi.agent.inspection.states import States
from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import Actions
from sparse_lspi.data.factored import FactoredActions
from sparse_lspi.explain.sparse_fit import Examples
from sparse_lspi.features.terms import Terms
from sparse_lspi.iteration.policy import GreedyPolicy

_Loss = Callable[[Array], tuple[float, Array, Array]]
_MOST_EXAMPLES, _MOST_ROW_PAIRS = 12_000, 3000
_MOST_SIGNS = 2**22
_LARGE = 1e300
_AT_BOUND, _NEAR = 1e-3, 0.1  # Shares of an amount's range.


def needed_actions(teacher: GreedyPolicy, states: States, loss: float) -> Array | None:
    """Flags for few actions that lose at most this share of what the best single one would.

    None unless the actions are listed, and each has a score of its own.
    """
    if not isinstance(teacher.actions, Actions) or teacher.coordinates.action_rows:
        return None
    costs = regrets(teacher, states)
    if states.masks is not None:
        costs = np.where(states.masks, costs, costs.max(axis=1, keepdims=True))
    needed = np.arange(costs.shape[1]) == costs.sum(axis=0).argmin()
    enough = loss * (least := costs[:, needed]).sum()
    while needed.sum() < min(2, len(needed)) or least.sum() > enough:
        added = np.where(needed, np.inf, np.minimum(costs, least).sum(axis=0)).argmin()
        needed[added], least = True, np.minimum(least, costs[:, [added]])
    return np.asarray(needed)


def examples_of(
    teacher: GreedyPolicy,
    states: States,
    terms: Terms,
    needed: Array | None,
    stress: float,
    rng: np.random.Generator,
) -> Examples | None:
    """The problem of deciding as `teacher` does in these states, or None if it has no choice.

    The outputs are the scores of the actions, of a component's categories or of an action's row,
    after any amounts that the action has. Only `needed` actions take part, and a mistake weighs
    its cost to the power of `stress`.
    """
    actions = teacher.actions
    if isinstance(actions, Actions) or not actions.ordered.any():
        return _choices(teacher, states, terms, needed, stress, rng)
    positions = indices_in(teacher, states)[:, actions.ordered]
    amounts = _amounts(terms.transform(states.observations), positions, actions)
    choices = _choices(teacher, states, terms, needed, stress, rng) if actions.mask_size else None
    if choices is None:
        return replace(amounts, signs=np.pad(amounts.signs, [(0, 0), (0, actions.mask_size)]))
    loss = partial(_both, amounts.loss, choices.loss, len(amounts.states))
    signs = block_diag(amounts.signs, choices.signs)
    return Examples(amounts.values, np.append(amounts.states, choices.states), signs, loss)


def _choices(
    teacher: GreedyPolicy,
    states: States,
    terms: Terms,
    needed: Array | None,
    stress: float,
    rng: np.random.Generator,
) -> Examples | None:
    actions, x = teacher.actions, states.observations
    legal = True if states.masks is None else states.masks
    if isinstance(actions, Actions):
        legal = legal & (True if needed is None else needed)
        costs = np.where(legal, regrets(teacher, states), _LARGE)
        best = np.broadcast_to(costs.argmin(axis=1, keepdims=True), costs.shape)
        costs = (costs - costs.min(axis=1, keepdims=True)) * legal
    else:
        flags = indices_in(teacher, states)[:, actions.categories].astype(int) + actions.offsets
        best = np.repeat(flags, actions.levels[actions.categories], axis=1)
        costs = regrets(teacher, states)
    by_row = teacher.coordinates.action_rows
    most = _MOST_ROW_PAIRS if by_row else min(_MOST_EXAMPLES, _MOST_SIGNS // costs.shape[1])
    at, rivals = rng.permutation(np.argwhere(costs > 0))[:most].T
    if not len(at):
        return None
    winners, costs = best[at, rivals], costs[at, rivals]
    weights = np.minimum(costs, np.quantile(costs, 0.95)) ** stress
    loss, every = partial(_logistic, weights / weights.sum()), np.arange(len(at))
    if by_row:
        rows = x.reshape(len(x), by_row, -1)
        leads = terms.transform(rows[at, winners]) - terms.transform(rows[at, rivals])
        return Examples(leads, every, np.ones((len(at), 1)), loss)
    signs = np.zeros((len(at), best.shape[1]))
    signs[every, winners], signs[every, rivals] = 1.0, -1.0
    if needed is not None and needed.sum() == 2:  # One score is enough for two actions.
        signs[:, needed.argmax()] = 0.0
    return Examples(terms.transform(x), at, signs, loss)


def _amounts(values: Array, positions: Array, actions: FactoredActions) -> Examples:
    """Errors are measured in each component's range, and predictions in its own units."""
    low, high = actions.low[actions.ordered], actions.high[actions.ordered]
    n, span = len(positions), np.where(high > low, high - low, 1.0)
    positions = positions.ravel()
    beyond = (positions > 1 - _AT_BOUND).astype(int) - (positions < _AT_BOUND)
    loss = partial(_distance, positions + np.tile(low / span, n), beyond)
    states = np.repeat(np.arange(n), len(span))
    return Examples(values, states, np.tile(np.diag(1 / span), (n, 1)), loss)


def _both(first: _Loss, second: _Loss, count: int, values: Array) -> tuple[float, Array, Array]:
    """The `first` loss on so many examples, and the `second` on the rest."""
    one, other = first(values[:count]), second(values[count:])
    return one[0] + other[0], np.append(one[1], other[1]), np.append(one[2], other[2])


def _logistic(weights: Array, leads: Array) -> tuple[float, Array, Array]:
    small = np.exp(-np.minimum(np.abs(leads), 50.0))
    wrong = np.where(leads > 0, small, 1.0) / (1 + small)
    total = weights @ (np.log1p(small) + np.maximum(-leads, 0.0))
    return float(total), -weights * wrong, weights * wrong * (1 - wrong)


def _distance(targets: Array, beyond: Array, values: Array) -> tuple[float, Array, Array]:
    """Squared for small errors and linear for large ones, so that a jump is not averaged away.

    Going past a bound that the target lies on costs nothing, since actions are clipped.
    """
    errors = (values - targets) / _NEAR
    weights, roots = (errors * beyond <= 0) / len(errors), np.sqrt(1 + errors**2)
    bends = weights / roots  # Above the true curvature, which makes every step a safe one.
    return float(weights @ (roots - 1)), bends * errors / _NEAR, bends / _NEAR**2
