"""A column that gives the action away is no input, and a state that the logger follows is one."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from sparse_lspi import read_table

ROWS = 2000
X, Z = np.random.default_rng(0).uniform(-1, 1, (2, ROWS))
LOGGERS = {
    "biased coin": np.tile([0.7, 0.3], (ROWS, 1)),
    "softmax": softmax(np.column_stack([X, -X, Z]), axis=1),
    "epsilon-greedy": 0.1 + 0.7 * np.eye(3)[np.digitize(X, [-0.3, 0.3])],
    "logistic": softmax(np.column_stack([X, 0 * X]), axis=1),
}


def logged(chances):
    """The log, and the chance of each row's own action."""
    taken = (np.random.default_rng(1).random((ROWS, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    table = pd.DataFrame({"x": X, "z": Z, "action": np.array(["call", "mail", "none"])[taken]})
    return table.assign(reward=np.arange(ROWS)), chances[np.arange(ROWS), taken]


@pytest.mark.parametrize("logger", LOGGERS)
@pytest.mark.parametrize("name", ["propensity", "prob", "c7"])
def test_the_actions_probability_is_found_under_any_name(logger, name):
    table, own = logged(LOGGERS[logger])
    data = read_table(table.assign(**{name: own})[::-1])
    assert list(data.observation_space) == ["x", "z"]
    np.testing.assert_array_equal(data.transitions.propensities, own)


def test_a_score_of_the_treatment_becomes_that_of_the_action():
    table, own = logged(chances := LOGGERS["logistic"])
    for score in chances.T:
        data = read_table(table.assign(propensity_score=score))
        np.testing.assert_allclose(data.transitions.propensities, own)


def test_a_column_that_cannot_be_the_probability_is_not_used_as_one():
    table, own = logged(LOGGERS["softmax"])
    data = read_table(table.assign(pscore=own / 3))
    assert data.transitions.propensities is None and list(data.observation_space) == ["x", "z"]
    with pytest.raises(
        ValueError, match=r"column 'p'.*is not the probability of the logged action"
    ):
        read_table(table.assign(p=100 * own), propensity="p")


def test_the_action_in_another_form_is_left_out():
    table = logged(LOGGERS["softmax"])[0]
    forms = {
        "c7": table.action.map({"call": 2.5, "mail": 0.1, "none": 0}),
        "mail": table.action == "mail",
    }
    forms["action_code"] = table.action.factorize()[0]
    assert list(read_table(table.assign(**forms)).observation_space) == ["x", "z"]
    for prefix in ("action_", ""):
        flags = pd.get_dummies(table, prefix=prefix, prefix_sep="")
        assert list(read_table(flags, action=f"{prefix}mail").observation_space) == ["x", "z"]


def test_a_flag_that_may_come_before_or_after_the_action_is_asked_about():
    table = logged(LOGGERS["logistic"])[0]
    table["alarm"] = table.action == "call"
    with pytest.raises(ValueError, match=r"'alarm' has one value for each action.*observations="):
        read_table(table)
    assert "alarm" in read_table(table, observations=["x", "alarm"]).observation_space.spaces


@pytest.mark.parametrize("seed", range(5))
def test_a_state_that_the_logger_follows_stays(seed):
    rng = np.random.default_rng(seed)
    risk, stock, site = (
        rng.beta(3, 2, ROWS),
        rng.integers(10, size=ROWS),
        rng.choice([*"uvw"], ROWS),
    )
    share = rng.uniform(0.3, 0.75, ROWS)  # Its inverse has a mean of 2, as a coin's chance has.
    states = pd.DataFrame({"risk": risk, "stock": stock, "site": site, "share": share, "reward": X})
    for action in (risk > 0.6, rng.random(ROWS) < risk, Z > 0, site == "u", 10 - stock, 2 * risk):
        data = read_table(states.assign(action=action))
        assert list(data.observation_space) == ["risk", "share", "site", "stock"]
