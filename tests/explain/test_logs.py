"""Explanations of agents that were fitted on tables."""

import numpy as np
import pandas as pd
import pytest

from sparse_lspi import LSPI, read_table, simplify
from sparse_lspi.digits import distinct_numbers
from sparse_lspi.explain.formula import without_dead_branches
from sparse_lspi.explain.summary import Axis, action_shares, policy_over


def fitted(table, **settings):
    data = read_table(table)
    spaces = data.observation_space, data.action_space
    return LSPI.from_spaces(*spaces, seed=0, **settings).fit(data.transitions)


@pytest.fixture(scope="module")
def shop():
    """Everyone buys men's or women's clothes, and the letter works on those who buy just one."""
    rng, n = np.random.default_rng(0), 2000
    kind, action = rng.integers(1, 4, size=n), rng.integers(2, size=n)
    table = pd.DataFrame({"mens": kind % 2, "womens": kind // 2, "x": rng.normal(size=n)})
    return table.assign(action=action, reward=action * (1 - 2 * (kind == 3)) + rng.normal(0, 1, n))


def test_a_formula_ignores_an_offset_and_reads_flags_as_flags(shop):
    plain, raised = (
        simplify(fitted(shop.assign(reward=shop.reward + offset)), seed=0) for offset in (0, 100)
    )
    assert plain.formula == raised.formula and "[mens = " in plain.formula
    assert (plain.agent.act_many(shop) == (shop.mens != shop.womens)).all()


def test_an_action_that_never_wins_is_dropped():
    values, everything = np.array([[1.0, 0.0], [1.0, 1.0]]), np.ones(3, bool)
    weights = np.array([[0.0, -0.5, -1.0], [0.0, 1.0, 0.5]])
    kept, needed = without_dead_branches(weights, everything, values, None)
    assert needed.tolist() == [True, True, False] and not kept[:, 2].any()
    constant, _ = without_dead_branches(-np.abs(weights), everything, values, None)
    assert constant.tolist() == [[1, 0, 0], [0, 0, 0]]


def test_a_picture_holds_only_states_that_the_log_has(shop):
    agent = fitted(shop)
    states = agent.typical_states()
    sides = [Axis.of(name, agent.problem.coordinates, states) for name in ("mens", "womens")]
    assert [side.labels for side in sides] == [("0", "1")] * 2
    assert policy_over(agent, states, sides)[1].tolist() == [False, True, True, True]


def test_printed_bounds_differ(shop):
    prices = np.random.default_rng(0).uniform(1000, 1001, len(shop))
    shares = action_shares(fitted(shop.assign(action=prices)[:300]))
    assert len(shares) == 3 and "action from 1000.3 to 1000.7" in shares
    assert distinct_numbers([2.0, 2.0, 2.5]) == ["2", "2", "2.5"]
