import numpy as np
import pytest
from gymnasium.spaces import (
    Box,
    Dict,
    Discrete,
    MultiBinary,
    MultiDiscrete,
    Sequence,
    Text,
    Tuple,
)
from gymnasium.vector.utils import concatenate, create_empty_array

from sparse_lspi.data.spaces import Coordinates, flatten
from sparse_lspi.envs import ActionRows, NamedBox

NESTED = Dict(
    [
        ("stock", Tuple([Discrete(3, start=-1), MultiBinary(2)])),
        ("place", NamedBox(-1, 2, (2,), ["east", "north"])),
    ]
)
SPACES = [
    Box(-1, 1, ()),
    Box(0, 9, (2, 3), np.uint8),
    Discrete(5, start=-2),
    MultiDiscrete([[2, 3], [4, 5]], start=[[0, 1], [2, 3]]),
    MultiBinary([2, 2]),
    Tuple([Discrete(2), Discrete(3)]),
    NESTED,
]


def test_columns_have_names_bounds_and_levels():
    columns = Coordinates.of(NESTED)
    assert columns.names == ("place.east", "place.north", "stock[0]", "stock[1][0]", "stock[1][1]")
    assert columns.low.tolist() == [-1, -1, -1, 0, 0]
    assert columns.high.tolist() == [2, 2, 1, 1, 1]
    assert columns.levels.tolist() == [0, 0, 3, 2, 2]
    assert flatten({"stock": (-1, [0, 1]), "place": [0.5, 2]}).tolist() == [0.5, 2, -1, 0, 1]


def test_only_bounded_whole_numbers_have_levels():
    assert Coordinates.of(Box(0, 255, (1,), np.uint8)).levels.tolist() == [256]
    assert Coordinates.of(Box(-np.inf, np.inf, (1,), np.int64)).levels.tolist() == [0]


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_rows_give_back_their_observations_and_stack_alike(space):
    space.seed(0)
    columns, seen = Coordinates.of(space), [space.sample() for _ in range(4)]
    rows = np.array([columns.flatten(one) for one in seen])
    for one, row in zip(seen, rows, strict=True):
        assert columns.unflatten(row) in space
        np.testing.assert_equal(columns.unflatten(row), one)
    stacked = concatenate(space, seen, create_empty_array(space, 4))
    np.testing.assert_array_equal(columns.rows(stacked), rows)
    assert columns.is_stacked(stacked) and not columns.is_stacked(seen[0])


def test_action_rows_have_the_columns_of_one_row():
    columns = Coordinates.of(ActionRows(0, 3, (5, 2), ["holes", "height"], np.uint8))
    assert (columns.names, columns.action_rows, columns.width) == (("holes", "height"), 5, 10)


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (Text(5), "Text.* is not supported"),
        (Dict(jobs=Sequence(Discrete(2))), "Sequence.* is not supported"),
        (Dict(), "holds no numbers"),
        (Box(0, 1, (0,)), "holds no numbers"),
    ],
)
def test_other_spaces_are_refused(space, message):
    with pytest.raises(ValueError, match=message):
        Coordinates.of(space)


def test_a_long_vector_of_precomputed_features_is_not_taken_for_an_image():
    assert Coordinates.of(Box(0, 1, (20_000,))).size == 20_000
