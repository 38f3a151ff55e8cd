"""Planning on a table's counts, against value iteration on the transitions themselves."""

import numpy as np
import pytest
from gymnasium.spaces import Discrete

from sparse_lspi import LSPI, Transitions, evaluate
from sparse_lspi.bellman.projection import Projection
from sparse_lspi.iteration.policy import QFunction
from sparse_lspi.methods.table.optimism import optimistic_values
from sparse_lspi.methods.table.planning import planned


def projected(batch, states, actions):
    layout = LSPI.from_spaces(Discrete(states), Discrete(actions)).problem.place_features([batch])
    projection = Projection(layout, batch, len(batch))
    for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :]):
        projection.append(half, half.actions)
    return projection


def corridor(length, reward=1.0):
    """Action 0 waits, 1 goes back and 2 goes on. Only leaving at the far end is rewarded."""
    states, actions = np.divmod(np.arange(3 * length), 3)
    following = np.maximum(states + np.array([0, -1, 1])[actions], 0)
    ends = following == length
    return Transitions(states, actions, reward * ends, np.minimum(following, length - 1), ends)


@pytest.mark.parametrize("states", [20, 500])
def test_the_plan_is_optimal_under_masks_that_vary_within_a_state(states):
    rng, n = np.random.default_rng(0), 12 * states
    entries, following = np.arange(n) % (3 * states), rng.integers(states, size=n)
    legal, ends, rewards = rng.random((n, 3)) < 0.7, rng.random(n) < 0.05, rng.normal(size=n)
    actions, here = np.divmod(entries, states)
    batch = Transitions(
        here,
        actions,
        rewards,
        following,
        ends,
        action_masks=np.ones_like(legal),
        next_action_masks=legal,
    )
    q, live = np.zeros(3 * states), ~ends & legal.any(axis=1)
    for _ in range(200):
        values = np.where(legal, q.reshape(3, -1).T[following], -np.inf).max(axis=1)
        q = np.bincount(entries, rewards + 0.9 * np.where(live, values, 0.0)) / 4
    plan = planned(projected(batch, states, 3), None, 0.9)
    np.testing.assert_allclose(plan.weights, q, atol=1e-8)


def test_optimism_leads_to_a_far_untried_action_and_leaves_the_projection_alone():
    projection = projected(corridor(300)[:-1], 300, 3)
    q = optimistic_values(projection, planned(projection, None, 1.0), 1.0)
    assert (q.weights.reshape(3, -1).argmax(axis=0) == 2).all()
    assert all((segment.follow == -1).all() for segment in projection.segments)


@pytest.mark.parametrize("evaluator", ["l1-pbr", "lstd"])
@pytest.mark.parametrize("reward", [1.0, 1e-6, 1e6])
def test_undiscounted_loops_lose_to_progress_in_one_solve(reward, evaluator):
    agent = LSPI.from_spaces(Discrete(500), Discrete(3), None, evaluator, gamma=1.0)
    agent.fit(corridor(500, reward))
    assert (agent.act_many(np.arange(500)) == 2).all() and len(agent.history) == 1
    assert agent.q_values(0).max() == pytest.approx(reward, rel=1e-3)


def test_undiscounted_frozen_lake_reaches_the_goal():
    agent = LSPI("FrozenLake-v1", gamma=1.0, seed=0).learn(15_000)
    assert evaluate(agent, "FrozenLake-v1", 200, seed=0).mean > 0.6


def test_an_undiscounted_table_explores_before_any_episode_has_ended():
    settings = {"max_episode_steps": 200}
    agent = LSPI("CliffWalking-v1", gamma=1, seed=3, env_kwargs=settings).learn(6000)
    assert agent.q_values(36).max() == pytest.approx(-13, abs=0.01)


def test_a_warm_start_below_every_return_does_not_linger_in_dead_ends():
    batch = Transitions([0, 1], [0, 0], [-1.0, -1.0], [1, 2], [False, False])
    projection = projected(batch, 3, 2)
    low = QFunction(projection.layout, np.full(projection.size, -1000.0))
    np.testing.assert_allclose(planned(projection, low, 0.99).weights[:2], -100)
