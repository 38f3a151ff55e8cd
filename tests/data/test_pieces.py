import numpy as np
import pytest

from sparse_lspi import Transitions
from sparse_lspi.data.pieces import in_pieces, on_both_sides


def score(x, legal):
    return x * (1 if legal is None else 2 + legal)


@pytest.mark.parametrize("count", [0, 1, 512, 513, 1300])
def test_pieces_give_what_one_call_would(count):
    rng = np.random.default_rng(0)
    x, legal = rng.random((count, 2)), rng.random((count, 2)) < 0.5
    np.testing.assert_array_equal(in_pieces(score, x, legal), score(x, legal), strict=True)


@pytest.mark.parametrize("masked", [(), ("action_masks",), ("action_masks", "next_action_masks")])
def test_a_next_state_takes_its_answer_only_from_a_row_that_is_alike(masked):
    rng = np.random.default_rng(0)
    x, ends = rng.random((701, 2)), rng.random(700) < 0.1
    there = np.where(rng.random((700, 1)) < 0.05, -1.0, x[1:])
    batch = Transitions(x[:-1], [0] * 700, [0] * 700, there, ends, episode_ids=ends.cumsum() - ends)
    batch = batch.with_arrays(**{name: rng.random((700, 2)) < 0.8 for name in masked})
    wanted = score(x[:-1], batch.action_masks), score(there, batch.next_action_masks)
    np.testing.assert_array_equal(on_both_sides(score, batch), wanted)
