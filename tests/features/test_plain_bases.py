"""Identity, Tabular and the user's own functions."""

import functools

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete

from sparse_lspi.data.actions import Actions
from sparse_lspi.data.spaces import Coordinates
from sparse_lspi.envs import NamedBox
from sparse_lspi.features import ActionFunction, Identity, Sample, StateFunction, Tabular
from sparse_lspi.features.function import as_basis

SHOP = Dict(stock=Discrete(3, start=-1), open=Discrete(2))
STATES = np.array([[0, -1], [0, 0], [0, 1], [1, -1], [1, 0], [1, 1]])


def fitted(basis, space=SHOP, x=STATES, action_space=None):
    actions = Actions(action_space or Discrete(2, start=5))
    return basis.fit(Sample(Coordinates.of(space), x * 1.0, np.random.default_rng(0), actions))


def test_identity_adds_nothing_and_keeps_the_names():
    features = fitted(Identity(), NamedBox(0, 255, (2,), ["a", "b"], np.uint8))
    assert features.names == ("a", "b")
    assert (features.transform(np.uint8([[200, 1]])) * 2).tolist() == [[400, 2]]


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.float32])
def test_a_table_has_one_named_indicator_for_each_state(dtype):
    table, x = fitted(Tabular(), x=STATES[:1]), STATES.astype(dtype)
    np.testing.assert_array_equal(table.transform(x).toarray(), np.eye(6))
    assert table.names == [f"open={a}, stock={b}" for a, b in STATES]
    weights = np.arange(12.0).reshape(6, 2)
    np.testing.assert_array_equal(table.values(x, weights), weights)


def test_a_table_may_have_any_number_of_columns_that_never_vary():
    table = fitted(Tabular(), MultiDiscrete([1] * 80 + [2]))
    assert table.states(np.eye(81)[-1:]).tolist() == [1] and len(table.names) == 2


@pytest.mark.parametrize("stock", [2, -2, 0.5, np.nan, np.inf])
def test_a_state_outside_the_table_is_named(stock):
    with pytest.raises(ValueError, match=f"stock = {stock}, .* from -1 to 1"):
        fitted(Tabular()).transform(np.array([[0, 0], [0, stock]]))


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (Dict(a=Discrete(2), speed=Box(0, 1, ())), "speed is not one"),
        (MultiBinary(30), r"1,073,741,824 features would need .* GB"),
        (MultiBinary(15_000), r"over .* features would need"),
    ],
    ids=["continuous", "large", "past counting"],
)
def test_what_cannot_be_tabulated_is_refused(space, message):
    with pytest.raises(ValueError, match=message):
        fitted(Tabular(), space)


def test_a_function_sees_observations_as_the_environment_gives_them():
    def phi(seen):
        assert seen in SHOP
        return 1, seen["stock"] * seen["open"]

    features = fitted(StateFunction(phi, np.array(["one", "on sale"])))
    assert features.names == ("one", "on sale")
    assert features.transform(STATES[2:4]).tolist() == [[1, 0], [1, -1]]


@pytest.mark.parametrize(
    ("space", "second"), [(Discrete(2, start=5), 6), (Box(0, 1, (1,)), 0.5), (Box(0, 1, ()), 0.5)]
)
def test_a_function_sees_actions_in_their_own_space(space, second):
    features = fitted(ActionFunction(lambda seen, action: action), action_space=space)
    assert features.transform(np.array([[0, 0, 1]])).item() == second


@pytest.mark.parametrize(
    ("basis", "message"),
    [
        (StateFunction(lambda s: [1.0] * (1 + s["open"])), "1 finite numbers every time"),
        (StateFunction(lambda s: [np.nan if s["open"] else 0]), r"'open': 1.* returned \[nan\]"),
        (StateFunction(lambda s: None), r"returned \[None\]"),
        (StateFunction(lambda s: []), "at least one number"),
        (StateFunction(lambda s: [1, 2], ["one"]), "1 names were given"),
    ],
)
def test_a_faulty_function_is_explained(basis, message):
    with pytest.raises(ValueError, match=message):
        fitted(basis).transform(STATES)


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        (lambda s: s, StateFunction),
        (lambda s, scale=2: s, StateFunction),
        (np.tanh, StateFunction),
        (functools.partial(lambda scale, s: s, 2), StateFunction),
        (lambda s, a: s, ActionFunction),
    ],
)
def test_the_required_arguments_tell_the_kind_of_function(function, kind):
    assert as_basis(function) == kind(function)


@pytest.mark.parametrize("features", [Tabular, "tabular", 3])
def test_what_is_not_a_basis_is_refused(features):
    with pytest.raises(TypeError, match="features must be a basis"):
        as_basis(features)
