"""Each input's share in a policy's decisions.

An input is given another state's value, the policy decides again, and the new decision is charged
what the policy itself thinks it loses in the true state. So an input that only moves every action's
value alike counts for nothing, and one that only breaks near-ties counts for little.
"""

import numpy as np

from sparse_lspi.agent.inspection.states import States
from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import Actions
from sparse_lspi.data.factored import FactoredActions
from sparse_lspi.features.layouts.layout import basis_of
from sparse_lspi.iteration.policy import GreedyPolicy
from sparse_lspi.solvers.threads import one_thread

_DECISIONS, _MOST_REPEATS = 30_000, 8


def input_importance(policy: GreedyPolicy, states: States) -> dict[str, float]:
    """Shares that add up to 1, largest first. They are equal if no input changes any decision."""
    coordinates, rng = policy.coordinates, np.random.default_rng(0)
    read = coordinates.owners(basis_of(policy.q.layout).columns_read)
    repeats = np.clip(_DECISIONS // (len(states) * max(len(read), 1)), 1, _MOST_REPEATS)
    states = states[np.tile(np.arange(len(states)), repeats)]
    rows = states.observations.reshape(-1, coordinates.size)
    real = np.arange(len(rows))
    if coordinates.action_rows and states.masks is not None:
        real = np.flatnonzero(states.masks)
    donors, losses = rng.choice(real, len(rows)), dict.fromkeys(coordinates.inputs, 0.0)
    with one_thread():
        charge = Charge(policy, states)
        for name, columns in ((name, coordinates.inputs[name]) for name in read):
            values = rows[donors[:, None], columns].reshape(len(states), -1, len(columns))
            own = rows[:, columns].reshape(values.shape)
            moved = np.flatnonzero((values != own).any(axis=(1, 2)))
            changed = states[moved]
            changed.observations.reshape(-1, values.shape[1], coordinates.size)[..., columns] = (
                values[moved]
            )
            losses[name] = charge(moved, indices_in(policy, changed)) if len(moved) else 0.0
    total = sum(losses.values())
    ranked = sorted(losses, key=lambda name: -losses[name])
    return {name: losses[name] / total if total else 1 / len(ranked) for name in ranked}


def indices_in(policy: GreedyPolicy, states: States) -> Array:
    """What the policy chooses in each state, as `Actions` or `FactoredActions` counts it."""
    return policy.actions.indices(policy.act_many(states.observations, states.masks))


def regrets(policy: GreedyPolicy, states: States) -> Array:
    """How far each listed action's score lies below the chosen one's; 0 for an illegal action.

    Factored categories have a column each, as in their mask, for a switch to that one alone.
    A legal action that the policy rules out, for want of data, has no score to trust. It is
    charged as much as a clearly bad one.
    """
    q, x = policy.q, states.observations
    scores = q.scores(x, states.masks)
    if isinstance(actions := policy.actions, FactoredActions):
        chosen, losses = indices_in(policy, states), np.zeros((len(x), actions.mask_size))
        top, flag = q.at(scores, chosen), 0
        for component in np.flatnonzero(~actions.ordered):
            for category in range(actions.levels[component]):
                other = np.where(np.arange(actions.components) == component, category, chosen)
                losses[:, flag], flag = np.abs(top - q.at(scores, other)), flag + 1
        return np.asarray(losses if states.masks is None else losses * states.masks)
    scores = q.restrict(scores, q.supported(x, scores, states.masks))
    losses = scores.max(axis=1, keepdims=True) - scores
    known = losses[np.isfinite(losses) & (losses > 0)]
    losses[np.isinf(losses)] = np.quantile(known, 0.75) if len(known) else 1.0
    return np.asarray(losses if states.masks is None else losses * states.masks)


class Charge:
    """The total loss from making other choices than `policy` in some of the `states`."""

    def __init__(self, policy: GreedyPolicy, states: States) -> None:
        self._q, self._listed = policy.q, isinstance(policy.actions, Actions)
        if self._listed:
            self._regrets = regrets(policy, states)
        else:
            self._scores = policy.q.scores(states.observations, states.masks)
            self._best = policy.q.at(self._scores, indices_in(policy, states))

    def __call__(self, rows: Array, other: Array) -> float:
        if self._listed:
            return float(self._regrets[rows, other].sum())
        # A choice that a log's support rules out may score higher than the one that was made.
        return float(np.abs(self._best[rows] - self._q.at(self._scores[rows], other)).sum())
