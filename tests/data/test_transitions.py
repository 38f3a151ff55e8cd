import numpy as np
import pytest

from sparse_lspi import Transitions

GIVEN = {
    "observations": [[0.0], [1.0], [2.0]],
    "actions": [0, 1, 0],
    "rewards": [[1], [2], [3]],
    "next_observations": [[1.0], [2.0], [3.0]],
    "terminated": [0, 0, 1],
}


def test_lists_and_columns_become_arrays():
    batch = Transitions(**GIVEN)
    assert len(batch) == 3
    assert batch.rewards.tolist() == [1, 2, 3] and batch.rewards.dtype == float
    assert (~batch.terminated).tolist() == [True, True, False]
    assert not batch.truncated.any() and batch.action_masks is None


def test_dicts_and_tuples_are_flattened():
    seen = [{"b": (1, 2), "a": np.array([0.5])}]
    assert Transitions(seen, [0], [0], seen, [0]).observations.tolist() == [[0.5, 1, 2]]


def test_a_slice_shares_memory_and_a_selection_keeps_rows_together():
    batch = Transitions(**GIVEN)
    assert np.shares_memory(batch[1:].observations, batch.observations)
    last = batch[batch.terminated]
    assert (last.observations.item(), last.rewards.item()) == (2, 3)


def test_a_batch_without_masks_allows_everything_when_joined():
    masked = Transitions(**GIVEN, next_action_masks=[[1, 0]] * 3)
    joined = Transitions.concatenate([Transitions(**GIVEN), masked])
    assert joined.next_action_masks.tolist() == [[True, True]] * 3 + [[True, False]] * 3
    assert joined.action_masks is None and len(joined) == 6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"observations": [[0], [np.nan], [0]]}, "observations holds NaN in row 1"),
        ({"rewards": [0, 0, -np.inf]}, "rewards holds an infinite value in row 2"),
        ({"actions": [0, 1]}, "actions has 2 rows, but observations has 3"),
        ({"rewards": ["1"] * 3}, "rewards must be an array of numbers"),
        ({"rewards": [1, None, 3]}, "rewards holds NaN in row 1"),
        ({"rewards": 1.0}, "rewards must be an array of numbers"),
        ({"rewards": np.ones((3, 2))}, "rewards must hold one value a row"),
        ({"next_observations": np.ones((3, 2))}, r"next_observations has shape \(3, 2\)"),
        ({"observations": [[0], [0, 1], [0]]}, "rows of observations differ in shape"),
        ({"action_masks": [1, 1, 1]}, r"action_masks must have shape \(rows, actions\)"),
        ({name: [] for name in GIVEN}, "at least one transition"),
    ],
)
def test_a_bad_array_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        Transitions(**GIVEN | change)
