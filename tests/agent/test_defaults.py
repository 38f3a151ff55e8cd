"""The automatic choices, and the record of them."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from sparse_lspi import LSPI, Schedule, Transitions, collect
from sparse_lspi.features import Tabular
from sparse_lspi.features.bumps import BumpsAndLines
from sparse_lspi.features.layouts.layout import basis_of
from sparse_lspi.features.learned.basis import Units


def test_dense_one_hot_features_are_a_table_in_every_respect():
    batch = collect("sparse_lspi/ChainWalk50-v0", 4000, seed=0)
    dense, table = (
        LSPI("sparse_lspi/ChainWalk50-v0", features, gamma=0.9, seed=0).fit(batch)
        for features in (lambda state: np.eye(50)[state], Tabular())
    )
    assert dense.choices == table.choices and dense.choices.basis == "table"
    np.testing.assert_allclose(dense.weights, table.weights, atol=1e-8)


def test_an_environment_that_declines_bulk_play_is_an_ordinary_one():
    class Declining(gymnasium.Wrapper):
        def bulk(self, lanes):
            return None

    declining, plain = (
        LSPI(Declining(gymnasium.make("CartPole-v1")), seed=0),
        LSPI("CartPole-v1", seed=0),
    )
    assert declining.default_steps == plain.default_steps == 30_000
    np.testing.assert_array_equal(declining.learn(1200).weights, plain.learn(1200).weights)
    assert not declining.choices.bulk and declining.choices.schedule.exploration == 0.3


@pytest.mark.parametrize(
    ("env", "steps"),
    [("FrozenLake-v1", 30_000), ("Taxi-v4", 90_000), ("sparse_lspi/Tetris-v0", 6_000_000)],
)
def test_the_budget_suits_the_task(env, steps):
    assert LSPI(env).default_steps == steps


def test_what_the_user_sets_stands_and_the_record_is_saved(tmp_path):
    agent = LSPI("FrozenLake-v1", schedule=Schedule(checking=0.2), seed=0).learn(1500)
    agent.save(tmp_path / "agent.npz")
    choices = LSPI.load(tmp_path / "agent.npz").choices
    assert choices == agent.choices
    assert (choices.schedule.checking, choices.schedule.growth, choices.iteration.gap) == (
        0.2,
        0.15,
        0,
    )


@pytest.mark.parametrize(
    ("inputs", "relevant", "actions", "to_come", "kind"),
    [
        (10, 10, 2, 50_000, Units),
        (10, 10, 2, 0, BumpsAndLines),
        (30, 2, 2, 50_000, BumpsAndLines),
        (2, 2, 30, 0, Units),
    ],
)
def test_the_basis_is_learned_for_many_inputs_or_actions(inputs, relevant, actions, to_come, kind):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(601, inputs))
    rewards, taken = x[:-1, :relevant].sum(axis=1), rng.integers(actions, size=600)
    batch = Transitions(x[:-1], taken, rewards, x[1:], np.zeros(600, bool))
    problem = LSPI.from_spaces(Box(-9, 9, (inputs,)), Discrete(actions), seed=0).problem
    assert isinstance(basis_of(problem.place_features([batch], to_come)), kind)
