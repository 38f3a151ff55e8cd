import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

import sparse_lspi.agent.saving.schema  # noqa: F401
from sparse_lspi import Iteration
from sparse_lspi.envs import ActionRows, NamedBox
from sparse_lspi.envs.labelled import Labels, Number
from sparse_lspi.features import RBF, Concatenate, StateFunction
from sparse_lspi.storage.trees import Decoder, Encoder, Missing, find_missing, same_tree


@dataclass
class Own:
    size: int
    cache: object = field(default=None, compare=False)


def through_json(tree, supplied=None):
    encoder = Encoder()
    text = json.dumps(encoder.encode(tree))
    return Decoder(encoder.arrays, supplied, ()).decode(json.loads(text))


@pytest.mark.parametrize(
    "tree",
    [
        [None, True, 2**70, np.inf, "é", (1, [2]), Path("maps/été.txt")],
        {(0, 1): {"array": "not one"}, 3: np.float32(0.5)},
        Iteration.textbook(),
        RBF(3, widths=(1, 2), columns=["east"]),
        Dict(b=Tuple([Discrete(3, start=-1), MultiBinary([2, 2])]), a=Box(0, 9, (2,), np.uint8)),
        MultiDiscrete([2, 3], np.int8, start=[1, 0]),
        Box(-np.inf, np.inf, ()),
        Dict(
            {
                "a b": Labels(["é", None, 2]),
                "wear": Number(0, fill=0.5),
                "n": Number(0, 9, None, int),
            }
        ),
    ],
)
def test_a_tree_comes_back_equal(tree):
    assert through_json(tree) == tree


@pytest.mark.parametrize("kind", [NamedBox, ActionRows])
def test_a_space_keeps_its_names_and_its_kind(kind):
    space = through_json(kind(0, 1, (3, 2), ["holes", "height"]))
    assert (type(space), space.names) == (kind, ("holes", "height"))


def test_a_range_of_columns_is_stored():
    assert through_json(RBF(columns=range(2))).columns == (0, 1)


def test_the_users_code_is_missing_until_it_is_supplied():
    tree = [StateFunction(np.tanh), Own(2), Iteration()]
    assert through_json(tree) == [Missing("tanh"), Missing("Own"), Iteration()]
    assert find_missing({"deep": through_json(tree)}) == Missing("tanh")
    assert through_json(tree, supplied=[np.tanh, Own(0)]) == tree


def test_trees_are_the_same_when_their_compared_fields_are():
    assert same_tree(Own(np.arange(3), cache=1), Own(np.arange(3), cache=2))
    assert not same_tree(Own(np.arange(3)), Own(np.arange(1, 4)))
    assert not same_tree(Own(1), Own(2))
    assert not same_tree(Own({"f": np.sin}), Own({"f": np.cos}))


def test_what_is_held_twice_is_stored_once_and_stays_one_object():
    widths, encoder = np.ones(2), Encoder()
    own = Own(widths)
    encoder.encode({"first": own, "a/b": [own, widths, np.ones(2)]})
    assert list(encoder.arrays) == ["first.size", "1.2"]
    first, second, array = through_json([own, own, widths], supplied=Own(0))
    assert first is second and first.size is array


def test_a_part_that_is_shared_many_times_over_is_read_once():
    basis = RBF()
    for _ in range(50):
        basis = Concatenate([basis, basis])
    first, second = through_json(basis).parts
    assert first is second


def test_text_arrays_and_a_discrete_spaces_dtype_come_back():
    labels, space = through_json([np.array(["été", "a"]), Discrete(3, dtype=np.int8)])
    assert (labels.tolist(), space.dtype) == (["été", "a"], np.int8)
