import json
import sys
from collections import Counter
from dataclasses import dataclass, field, is_dataclass
from pathlib import Path

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from sparse_lspi import LSPI, Iteration
from sparse_lspi.envs import ActionRows, NamedBox
from sparse_lspi.features import RBF, StateFunction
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


def test_no_two_stored_classes_share_a_name():
    assert LSPI.__module__ in sys.modules
    names = Counter(
        (name.split(".")[1], kind.__name__)
        for name, module in list(sys.modules.items())
        if name.startswith("sparse_lspi.")
        for kind in set(filter(lambda one: isinstance(one, type), vars(module).values()))
        if is_dataclass(kind) and kind.__module__ == name
    )
    assert [name for name, uses in names.items() if uses > 1] == []
