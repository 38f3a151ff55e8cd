"""Off-policy evaluation: a given policy's value, from data that another policy collected."""

import warnings
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparse_lspi.agent.iteration import PolicyIteration, Solve
from sparse_lspi.agent.lspi import LSPI
from sparse_lspi.agent.policy import QFunction
from sparse_lspi.bellman.segment import NOWHERE, Segment
from sparse_lspi.data.policies import PolicyLike, act_on_rows, as_policy
from sparse_lspi.data.spaces import Array, Coordinates, Space
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.evaluators.framework.base import Evaluator
from sparse_lspi.features.layout import Layout
from sparse_lspi.features.tabular import JointCode
from sparse_lspi.solvers.operators import Vector

_UNSEEN_ALLOWED = 0.01


@dataclass(frozen=True, eq=False)
class ValueEstimate:
    """`value` is the mean estimated discounted return from the batch's `starts` start states."""

    value: float
    starts: int
    solve: Solve
    q: QFunction
    coordinates: Coordinates

    def q_values(self, observation: Any) -> Array:
        """The estimated return of each action, with the policy followed afterwards."""
        return np.asarray(self.q.scores(self.coordinates.flatten(observation)[None])[0])


def estimate_value(
    policy: PolicyLike,
    batch: Transitions,
    observation_space: Space,
    action_space: Space,
    *,
    evaluator: Evaluator | str | None = None,
    starts: Any = None,
    **settings: Any,
) -> ValueEstimate:
    """Estimate a policy's Q-function with one solve. `settings` are those of `LSPI.from_spaces`.

    The default evaluator is LSTD: a penalty shrinks values, which control forgives and an estimate
    does not.

    The policy is asked once per next state, so a random one is fine. `starts` picks the rows whose
    observations are start states, by number or as booleans. By default they are the rows that begin
    an episode.
    """
    settings["evaluator"] = evaluator or "lstd"
    problem = LSPI.from_spaces(observation_space, action_space, **settings).problem
    problem = replace(problem, iteration=replace(problem.iteration, gap=0.0))
    batch = problem.read(batch)
    first = batch[_episode_starts(batch) if starts is None else _rows(starts, len(batch))]
    player, layout = as_policy(policy), problem.place_features([batch])
    needed = []

    def chosen(observations: Array, masks: Array | None) -> Array:
        actions = problem.actions.indices(
            act_on_rows(player, problem.coordinates, observations, masks)
        )
        needed.append(_cases(layout, observations, actions))
        return actions

    def follow(segment: Segment, *tables: object) -> tuple[Array, Vector]:
        actions, live = np.full(len(segment), NOWHERE), ~segment.batch.terminated
        if segment.batch.next_action_masks is not None:
            live &= segment.batch.next_action_masks.any(axis=1)
        if live.any():
            going_on = segment.batch[live]
            actions[live] = chosen(going_on.next_observations, going_on.next_action_masks)
        return actions, segment.batch.rewards

    loop = PolicyIteration(problem, layout, [batch], [])
    q = loop.solve(loop.projection.equations(follow, problem.gamma)[0]).q
    scores = q.scores(first.observations.reshape(len(first), -1))
    values = scores[np.arange(len(first)), chosen(first.observations, first.action_masks)]
    logged = _cases(layout, batch.observations, problem.actions.indices(batch.actions))
    if (unseen := np.isin(np.concatenate(needed), logged, invert=True).mean()) > _UNSEEN_ALLOWED:
        warnings.warn(
            f"in {unseen:.0%} of the log's states the policy takes an action for which the log has "
            f"no data, so the estimate may be far off; log with more randomness",
            stacklevel=2,
        )
    return ValueEstimate(float(values.mean()), len(first), loop.history[0], q, problem.coordinates)


def _cases(layout: Layout, observations: Array, actions: Array) -> Array:
    """A number for each row, equal where data on one row say something about the other."""
    if layout.blocks == 1:
        return np.zeros_like(actions)
    if not isinstance(layout.features, JointCode):
        return actions
    states = layout.features.states(observations.reshape(len(actions), -1))
    return np.asarray(states * layout.blocks + actions)


def _rows(starts: Any, count: int) -> Array:
    try:
        rows = np.arange(count)[np.ravel(starts)]
    except IndexError as error:
        raise ValueError(f"starts must pick some of the batch's {count} rows: {error}") from error
    if not len(rows):
        raise ValueError(f"starts must pick some of the batch's {count} rows, but picks none")
    return np.asarray(rows)


def _episode_starts(batch: Transitions) -> Array:
    ended = batch.terminated | batch.truncated
    here, there = (x.reshape(len(batch), -1) for x in (batch.observations, batch.next_observations))
    if (ended[:-1] | (here[1:] == there[:-1]).all(axis=1)).all():
        return np.flatnonzero(np.append(True, ended[:-1]))
    warnings.warn(
        "the log's rows are not one episode after another, so the start states were taken to be "
        "those that no step leads to; pass starts= to name them",
        stacklevel=3,
    )
    arrivals = Counter(row.tobytes() for row in there[~ended].astype(here.dtype))
    rows = []
    for number, row in enumerate(here):
        arrivals[key := row.tobytes()] -= 1
        if arrivals[key] < 0:
            rows.append(number)
    return np.array(rows or [0])
