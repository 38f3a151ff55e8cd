"""Whole numbers get a table only where the data can fill it."""

from dataclasses import replace

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete

from sparse_lspi import LSPI, Transitions
from sparse_lspi.data.spaces import Coordinates
from sparse_lspi.envs.labelled import Labels
from sparse_lspi.features import Sample, Tabular
from sparse_lspi.features.tabular import JointCode


def draws(space, n):
    space.seed(0)
    x = np.array([np.ravel(space.sample()) for _ in range(n)])
    actions = np.random.default_rng(0).integers(2, size=n)
    best = x[:, 0] > np.mean(x[:, 0])
    return Transitions(x, actions, 1.0 * (actions == best), x[::-1], np.ones(n, bool)), best


def is_table(space, batch, to_come=0):
    problem = LSPI.from_spaces(space, Discrete(2), seed=0).problem
    return isinstance(problem.place_features([batch], to_come).features, JointCode)


@pytest.mark.parametrize("space", [MultiBinary(12), Box(0, 2000, (1,), np.int64)])
def test_states_that_seldom_recur_are_generalised_across(space):
    batch, best = draws(space, 2000)
    agent = LSPI.from_spaces(space, Discrete(2), seed=0).fit(batch[:1500])
    assert np.mean(agent.act_many(batch.observations[1500:]) == best[1500:]) > 0.97


def test_a_table_waits_for_a_budget_that_can_fill_it():
    space = MultiDiscrete([20, 20])
    batch = draws(space, 500)[0]
    assert not is_table(space, batch) and is_table(space, batch, to_come=10_000)


def test_only_the_states_that_occur_need_filling():
    batch = draws(MultiDiscrete([12]), 500)[0]
    codes = np.eye(12, dtype=np.int8)[batch.observations[:, 0]]
    assert is_table(MultiBinary(12), replace(batch, observations=codes, next_observations=codes))


@pytest.mark.parametrize("space", [Discrete(9000), Dict(room=Discrete(9000))])
def test_a_lone_discrete_has_no_order_to_generalise_by(space):
    assert is_table(space, draws(Discrete(9000), 100)[0])


def test_a_maze_is_a_table_unless_its_rewards_show_the_way():
    rng = np.random.default_rng(0)
    actions = rng.integers(2, size=500)
    x = 1000 + np.cumsum([0, *(2 * actions - 1)])[:, None]
    batch = Transitions(x[:-1], actions, -np.ones(500), x[1:], np.zeros(500, bool))
    space = Box(0, 2000, (1,), np.int64)
    assert is_table(space, batch[:100])
    assert not is_table(space, replace(batch, rewards=x[1:, 0] / 2000)[:100])


def test_a_few_recurring_states_are_told_apart_without_a_table():
    rng = np.random.default_rng(0)
    x, actions = rng.integers(6, size=(1500, 2)).astype(float), rng.integers(2, size=1500)
    best = x.sum(axis=1) % 2
    batch = Transitions(x, actions, 1.0 * (actions == best), x[::-1], np.ones(1500, bool))
    agent = LSPI.from_spaces(Box(0, 5, (2,)), Discrete(2), seed=0).fit(batch)
    assert (agent.act_many(x) == best).all()


def test_a_table_names_a_category_by_its_label():
    space = Dict(site=Labels(["coast", "inland"]), stock=Discrete(2))
    code = Tabular().fit(Sample(Coordinates.of(space), np.zeros((1, 3)), np.random.default_rng(0)))
    assert code.names[code.states(np.array([[0, 1, 0]]))[0]] == "site=inland, stock=0"
