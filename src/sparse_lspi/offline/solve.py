"""A given policy's Q-function from one solve, which is how evaluators are compared."""

from dataclasses import replace
from typing import Any

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.bellman.segment import NOWHERE, Segment
from sparse_lspi.data.play.policies import PolicyLike, act_on_rows, as_policy
from sparse_lspi.data.spaces import Space
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.iteration.loop import PolicyIteration, Solve
from sparse_lspi.iteration.policy import QFunction
from sparse_lspi.methods.problem import Problem, choose_actions


def grid_of(problem: Problem) -> int | None:
    """The `action_grid` on which values are predicted: a small `Box` has one, as fixed bases do."""
    return getattr(choose_actions(problem.action_space, problem.action_grid, None), "grid", None)


def solve_policy(
    policy: PolicyLike,
    batch: Transitions,
    observation_space: Space,
    action_space: Space,
    **settings: Any,
) -> tuple[QFunction, Solve]:
    """The evaluator's answer to the policy's Bellman system, and the record of that solve.

    `settings` are those of `LSPI.from_spaces`; a `Box` action of up to four components counts as
    its nearest grid point. The policy is asked once in each next state, so a random one is fine.
    """
    problem = Problem.of(observation_space, action_space, **settings)
    iteration = replace(problem.iteration, gap=0.0)
    problem = replace(problem, iteration=iteration, action_grid=grid_of(problem))
    batch, player = problem.read(batch), as_policy(policy)

    def follow(segment: Segment, *designs: object) -> tuple[Array, Array]:
        actions, live = np.full_like(segment.actions, NOWHERE), ~segment.batch.terminated
        if segment.batch.next_action_masks is not None:
            live &= segment.batch.next_action_masks.any(axis=1)
        if live.any():
            rows = segment.batch[live]
            states = rows.next_observations, rows.next_action_masks
            actions[live] = problem.actions.indices(
                act_on_rows(player, problem.coordinates, problem.actions.form, *states)
            )
        return actions, segment.batch.rewards

    loop = PolicyIteration(problem, problem.place_features([batch]), [batch], [])
    return loop.solve(follow, problem.gamma).q, loop.history[0]
