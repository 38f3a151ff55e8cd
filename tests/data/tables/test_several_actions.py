"""An action whose parts stand in columns of their own."""

import numpy as np
import pandas as pd
import pytest

from sparse_lspi import LSPI, judge, read_table

ROWS = 1000


@pytest.fixture
def log():
    """A call earns x, an advert earns z, and the best price and size are 6 + x and 1."""
    rng = np.random.default_rng(0)
    x, z, price, size = rng.uniform([[-1], [-1], [2], [0]], [[1], [1], [8], [3]], (4, ROWS))
    offer, advert = rng.choice(["call", "mail"], ROWS), rng.random(ROWS) < 0.5
    return pd.DataFrame(
        {"x": x, "z": z, "offer": offer, "advert": advert, "price": price, "size": size}
    )


def earned(log, actions):
    parts = {
        "offer": lambda offer: log.x * (np.asarray(offer) == "call"),
        "advert": lambda advert: log.z * np.asarray(advert),
        "price": lambda price: -((price - 6 - log.x) ** 2) / 10,
        "size": lambda size: -((size - 1) ** 2) / 4,
    }
    return sum(parts[name](actions[name]) for name in actions)


@pytest.mark.parametrize("names", [["offer", "advert"], ["size", "price"], ["price", "offer"]])
def test_several_columns_are_one_action(log, names):
    table = log[["x", "z", *names]].assign(reward=earned(log, log[names]))
    data = read_table(table, action=names)
    spaces = data.observation_space, data.action_space
    assert (
        list(spaces[0]) == ["x", "z"]
        and read_table(table, action=",".join(names)).action_space == spaces[1]
    )
    agent = LSPI.from_spaces(*spaces, seed=0).fit(data.transitions)
    assert agent.act({"x": 0.5, "z": 0.5}) in spaces[1]
    gain = (earned(log, agent.act_many(table)) - table.reward).mean()
    verdict = judge(agent, read_table(table, like=agent).transitions, *spaces)
    assert gain > 0.45 and verdict.clear and verdict.gain.value == pytest.approx(gain, abs=0.1)


def test_an_amount_that_never_went_with_its_category_is_no_clear_gain(log):
    price = np.where(log.offer == "call", 2 + log["size"] / 3, 7 + log["size"] / 3)
    table = log[["x", "offer"]].assign(
        price=price, reward=log.z / 10 + (log.offer == "call") + price / 10
    )
    data = read_table(table, action=["offer", "price"])
    spaces = data.observation_space, data.action_space
    assert judge(lambda _: {"offer": "call", "price": 2.5}, data.transitions, *spaces).clear
    verdict = judge(lambda _: {"offer": "call", "price": 7.5}, data.transitions, *spaces)
    assert not verdict.clear and verdict.policy.supported < 0.1
