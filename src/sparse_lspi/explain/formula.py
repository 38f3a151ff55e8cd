"""A formula as an ordinary agent, and such an agent as text."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparse_lspi.agent.inspection.states import States
from sparse_lspi.agent.lspi import LSPI
from sparse_lspi.arrays import Array
from sparse_lspi.bellman.variables import EVERY_ACTION
from sparse_lspi.data.actions import Actions
from sparse_lspi.data.factored import FactoredActions
from sparse_lspi.features.layouts.layout import basis_of, layout_for
from sparse_lspi.features.terms import CONSTANT, Terms
from sparse_lspi.iteration.loop import Iterate
from sparse_lspi.iteration.policy import QFunction

_DIGITS = 3
_Sums = dict[int, list[tuple[float, str]]]
"""The weights and names of each output's terms."""


def formula_agent(
    teacher: LSPI, terms: Terms, weights: Array, needed: Array | None, states: States
) -> LSPI:
    """The agent with these weights, of shape (terms, outputs), rounded as they will be printed.

    The first term must be the constant. The agent takes an action that is not `needed` only where
    a mask leaves it no other.
    """
    coordinates, actions = teacher.seen.coordinates, teacher.actions
    kept = np.union1d(np.flatnonzero(weights.any(axis=1)), [0])
    terms, weights = terms.only(kept), weights[kept]
    values = terms.transform(states.observations.reshape(-1, coordinates.size))
    spreads = values.std(axis=0)
    amounts = 0 if isinstance(actions, Actions) else int(actions.ordered.sum())
    if (scores := weights[:, amounts:]).size:  # They have no unit.
        effects = np.abs(scores) * (spreads[:, None] + 1e-300)
        weights[:, amounts:] /= abs(scores.flat[effects.argmax()]) or 1.0
    weights = _rounded(weights, values)
    used, outputs = np.nonzero(weights)
    table, features, grid = weights, used, teacher.problem.action_grid
    if isinstance(actions, FactoredActions):
        entries = 1 + outputs + amounts * (outputs >= amounts)  # Past the amounts' squares.
        table, features = _coded(weights, actions), used + terms.size * entries
    elif actions.form.has_amounts:
        grid = actions.grid
    q = QFunction(
        layout_for(terms, coordinates, actions),
        table.T.ravel(),
        tried=needed,
        memory=teacher.iterate.q.memory,
    )
    owners = np.full(len(outputs), EVERY_ACTION) if coordinates.action_rows else outputs
    iterate = Iterate(q, weights[used, outputs], features, owners, spreads[used])
    problem = replace(teacher.problem, features=terms, action_grid=grid)
    return teacher.acting_by(problem, iterate, states)


def without_dead_branches(
    weights: Array, needed: Array | None, values: Array, masks: Array | None
) -> tuple[Array, Array | None]:
    """Drop the `needed` actions that never win in the states whose terms have these values."""
    if needed is None:
        return weights, needed
    allowed = needed & (True if masks is None else masks)
    scores = np.where(allowed, values @ weights, -np.inf)
    winners = scores.argmax(axis=1)[np.isfinite(scores).any(axis=1)]
    alive = np.isin(np.arange(len(needed)), winners)
    if alive.sum() == 1:  # A constant.
        return np.outer(np.eye(len(weights))[0], alive), needed
    return (weights * alive, alive) if alive.any() else (weights, needed)


def _coded(weights: Array, actions: FactoredActions) -> Array:
    """The weights of an `ActionCode`. An amount's are a parabola whose top is the formula."""
    low, high = actions.low[actions.ordered], actions.high[actions.ordered]
    constant, half = np.eye(len(weights), 1), (high - low) / 2
    slopes = (weights[:, : len(low)] - constant * (low + half)) / np.where(half > 0, half, 1.0)
    curves = np.repeat(-constant / 2, len(low), axis=1)
    return np.hstack([0 * constant, slopes, curves, weights[:, len(low) :]])


def _rounded(weights: Array, values: Array) -> Array:
    """To three digits, or more where large terms nearly cancel."""
    sizes, spread = np.sqrt((values**2).mean(axis=0)), (values @ weights).std(axis=0).max()
    rounded = np.zeros_like(weights)
    for term, output in np.argwhere(weights):
        size = abs(weights[term, output]) * sizes[term]
        excess = size / (10 * spread) if spread > 1e-9 * size else 0.0
        digits = _DIGITS + math.ceil(math.log10(max(excess, 1.0)))
        rounded[term, output] = float(f"{weights[term, output]:.{digits}g}")
    return rounded


def formula_text(agent: LSPI) -> str | None:
    """The whole policy of an agent that `simplify` made, or None for any other agent."""
    iterate, actions = agent.iterate, agent.actions
    if not isinstance(terms := basis_of(iterate.q.layout), Terms) or agent.history:
        return None
    sums: _Sums = {}
    for at in np.argsort(-np.abs(iterate.values) * iterate.spreads, kind="stable"):
        term = float(iterate.values[at]), terms.names[iterate.features[at] % terms.size]
        sums.setdefault(int(iterate.actions[at]), []).append(term)
    if agent.seen.coordinates.action_rows:
        lines = [f"action = the one whose row has the highest {_sum(sums.get(EVERY_ACTION, []))}"]
    elif isinstance(actions, Actions):
        tried = iterate.q.tried
        used = range(actions.size) if tried is None else np.flatnonzero(tried).tolist()
        lines = _choice("action", {action: actions.name(action) for action in used}, sums)
    else:
        lines = [line for i in range(actions.components) for line in _component(i, actions, sums)]
    return "\n".join(map(printable, lines))


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _component(i: int, actions: FactoredActions, sums: _Sums) -> list[str]:
    name, low, high = actions.names[i], actions.low[i], actions.high[i]
    if not actions.ordered[i]:
        first = int(actions.ordered.sum() + actions.offsets[np.sum(~actions.ordered[:i])])
        return _choice(name, dict(enumerate(actions.category_names(i), first)), sums)
    ends = [f"{end:.{7 if high - low > 1e-4 * abs(high) else 15}g}" for end in (low, high)]
    amount = f"clip({_sum(sums.get(int(actions.ordered[:i].sum()), []))}, {ends[0]}, {ends[1]})"
    return [f"{name} = round({amount})" if actions.levels[i] else f"{name} = {amount}"]


def _choice(name: str, options: dict[int, str], sums: _Sums) -> list[str]:
    """The option with the highest sum. Where there are two, that is a comparison."""
    scored = [option for option in options if option in sums]
    if all(term == CONSTANT for option in scored for _, term in sums[option]):
        return [f"{name} = {options[max(options, key=lambda k: sums.get(k, [(0.0,)])[0][0])]}"]
    if len(options) == 2 and len(scored) == 1:
        [own], [other] = scored, options.keys() - scored
        test = _comparison(sums[own], wins_ties=own < other)
        return [f"{name} = {options[own]} if {test} else {options[other]}"]
    scores = [f"  {label}: {_sum(sums.get(option, []))}" for option, label in options.items()]
    return [f"{name} = the first of these with the highest score", *scores]


def _comparison(parts: Sequence[tuple[float, str]], wins_ties: bool) -> str:
    """Whether the sum is positive, with its first term positive and its constant on the right."""
    varying = [part for part in parts if part[1] != CONSTANT]
    sign = math.copysign(1.0, varying[0][0])
    bound = -sign * sum(part[0] for part in parts if part not in varying) + 0.0
    relation = (">" if sign > 0 else "<") + "=" * wins_ties
    return f"{_sum([(sign * weight, name) for weight, name in varying])} {relation} {bound:.12g}"


def _sum(parts: Sequence[tuple[float, str]]) -> str:
    text = ""
    for weight, name in parts:
        size = f"{abs(weight):.12g}"
        term = size if name == CONSTANT else name if size == "1" else f"{size} * {name}"
        text += f" {'-' if weight < 0 else '+'} {term}" if text else "-" * (weight < 0) + term
    return text or "0"
