import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete, Text, Tuple

from sparse_lspi.data.actions import Actions
from sparse_lspi.data.play.policies import RandomPolicy, as_policy


@pytest.mark.parametrize(
    ("space", "table"),
    [
        (Discrete(1), [0]),
        (Discrete(3, start=-1), [-1, 0, 1]),
        (MultiDiscrete([2, 2], start=[5, 0]), [[5, 0], [5, 1], [6, 0], [6, 1]]),
        (Box(-2, 2, (1,)), [[-2], [0], [2]]),
        (Box(0, 1, ()), [0, 0.5, 1]),
        (Box(np.float32([0, 3]), np.float32([1, 3])), [[0, 3], [0.5, 3], [1, 3]]),
        (Box(0, 1, (1,), np.int64), [[0], [1]]),
    ],
    ids=str,
)
def test_actions_are_numbered_and_belong_to_their_space(space, table):
    actions = Actions(space)
    assert actions.table.tolist() == table
    assert all(space.contains(actions.action(i)) for i in range(actions.size))
    assert actions.indices(actions.table).tolist() == list(range(len(table)))


def test_an_environment_may_change_the_action_it_is_given():
    actions = Actions(Box(-2, 2, (1,)))
    actions.action(0)[:] = 9
    assert actions.action(0) == -2


def test_a_continuous_action_counts_as_its_nearest_grid_point():
    logged = np.array([[-2.5], [-1.6], [0.4], [0.6], [2.5]])
    assert Actions(Box(-2, 2, (1,)), grid=5).indices(logged).tolist() == [0, 0, 2, 3, 4]


@pytest.mark.parametrize(
    ("logged", "message"),
    [([1, 0], "row 1 is 0"), ([3], "row 0 is 3"), ([1.5], "row 0 is 1.5"), ([[1, 2]], "shape")],
)
def test_an_action_outside_the_space_is_named(logged, message):
    with pytest.raises(ValueError, match=message):
        Actions(Discrete(2, start=1)).indices(np.array(logged))


@pytest.mark.parametrize("mask", [([0, 1], [1, 0, 1]), [0, 1, 1, 0, 1], [0, 0, 0, 1, 0, 1]])
def test_masks_by_component_or_by_action_agree(mask):
    actions = Actions(MultiDiscrete([2, 3]))
    assert actions.table[actions.mask(mask)].tolist() == [[1, 0], [1, 2]]


def test_a_mask_is_not_read_twice_where_both_forms_have_one_length():
    actions = Actions(MultiDiscrete([2, 2]))
    assert actions.mask(actions.mask([0, 1, 0, 1])).tolist() == [False, False, False, True]


def test_a_mask_of_another_length_is_refused():
    with pytest.raises(ValueError, match="2 entries, but there are 3 actions"):
        Actions(Discrete(3)).mask([1, 0])


@pytest.mark.parametrize(
    ("space", "grid", "message"),
    [
        (Box(-np.inf, np.inf, (1,)), 3, "finite bounds"),
        (Box(-1, 1, (17,)), 3, "leave action_grid unset"),
        (Box(-1, 1, (1,)), 1, "action_grid"),
        (Box(-1, 1, (1,)), 2.5, "action_grid"),
        (Box(-1, 1, (4,)), 1000, "1,000,000,000,000 actions"),
        (MultiDiscrete([10] * 30), 3, "at most 8,192"),
        (Tuple([Text(2)]), 3, "not supported"),
    ],
)
def test_what_cannot_be_listed_is_refused(space, grid, message):
    with pytest.raises(ValueError, match=message):
        Actions(space, grid)


def test_random_play_is_uniform_over_the_legal_actions():
    policy = RandomPolicy(Actions(Discrete(3, start=1)), np.random.default_rng(0))
    masks = np.tile([True, False, True], (2000, 1))
    for played in (policy.act_many(masks, masks), [policy.act(0, mask) for mask in masks]):
        assert np.bincount(played) / 2000 == pytest.approx([0, 0.5, 0, 0.5], abs=0.04)
        assert 2 not in played


def test_what_is_not_a_policy_is_refused():
    with pytest.raises(TypeError, match=r"a policy is .* not str"):
        as_policy("agent.npz")
