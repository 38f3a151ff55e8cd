"""Off-policy evaluation: a given policy's value, from data that another policy collected."""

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
from sparse_lspi.solvers.operators import Vector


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
    **settings: Any,
) -> ValueEstimate:
    """Estimate a policy's Q-function with one solve. `settings` are those of `LSPI.from_spaces`.

    The policy is asked once per next state, so a random one is fine. Start states are the first
    row and each row after an episode's end.
    """
    problem = LSPI.from_spaces(observation_space, action_space, **settings).problem
    problem = replace(problem, iteration=replace(problem.iteration, gap=0.0))
    problem.check(batch)
    player = as_policy(policy)

    def chosen(observations: Array, masks: Array | None) -> Array:
        return problem.actions.indices(
            act_on_rows(player, problem.coordinates, observations, masks)
        )

    def follow(segment: Segment, *tables: object) -> tuple[Array, Vector]:
        actions, live = np.full(len(segment), NOWHERE), ~segment.batch.terminated
        if live.any():
            going_on = segment.batch[live]
            actions[live] = chosen(going_on.next_observations, going_on.next_action_masks)
        return actions, segment.batch.rewards

    loop = PolicyIteration(problem, problem.place_features([batch]), [batch], [])
    q = loop.solve(loop.projection.equations(follow, problem.gamma)[0]).q
    first = batch[np.append(True, (batch.terminated | batch.truncated)[:-1])]
    scores = q.scores(first.observations.reshape(len(first), -1))
    values = scores[np.arange(len(first)), chosen(first.observations, first.action_masks)]
    return ValueEstimate(float(values.mean()), len(first), loop.history[0], q, problem.coordinates)
