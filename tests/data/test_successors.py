import pickle
import tracemalloc
from dataclasses import replace

import gymnasium
import numpy as np
import pytest

from sparse_lspi import Transitions, collect
from sparse_lspi.data.datasets import Dataset, read_dataset, write_dataset


def lanes(seed):
    return collect(gymnasium.make_vec("CartPole-v1", 4), 200, seed=seed)


def assert_same(batch, plain):
    for name, array in vars(plain).items():
        np.testing.assert_array_equal(getattr(batch, name), array, strict=True)


@pytest.mark.parametrize(
    "rows",
    [slice(None), slice(7, 90), slice(-30, None), slice(5, 5), slice(None, None, -3), [9, 5, 5]],
)
def test_a_packed_batch_reads_as_the_plain_one(rows):
    plain = lanes(0)
    assert_same(plain.packed()[rows], plain[rows])


def test_packed_batches_join_each_other_and_plain_ones():
    first, second = lanes(0), lanes(1)
    plain = Transitions.concatenate([first[20:], second])
    assert_same(Transitions.concatenate([first.packed()[20:], second.packed()]), plain)
    assert_same(Transitions.concatenate([first.packed()[20:], second]), plain)


def test_a_next_observation_that_differs_from_the_following_row_is_kept():
    batch = Transitions([0, 1, 2], [0] * 3, [0] * 3, [1, 1.5, 3], [0] * 3, episode_ids=[0] * 3)
    assert batch.packed().next_observations.tolist() == [1, 1.5, 3]


def test_new_observations_leave_the_next_ones_alone():
    plain = lanes(0)
    doubled = 2 * plain.observations
    wanted = replace(plain, observations=doubled)
    assert_same(plain.packed().with_arrays(observations=doubled)[3:50], wanted[3:50])
    assert_same(replace(plain.packed(), observations=doubled), wanted)


def test_a_packed_batch_is_stored_as_the_plain_one(tmp_path):
    plain, env = lanes(0), gymnasium.make("CartPole-v1")
    write_dataset(
        tmp_path / "a.npz", Dataset(plain.packed(), env.observation_space, env.action_space)
    )
    assert_same(read_dataset(tmp_path / "a.npz").transitions, plain)
    assert_same(pickle.loads(pickle.dumps(plain.packed())), plain)


def test_packing_halves_the_memory_of_wide_observations():
    tracemalloc.start()
    x = np.random.default_rng(0).random((1001, 500))
    batch = Transitions(x[:-1].copy(), [0] * 1000, [0] * 1000, x[1:].copy(), [0] * 1000).packed()
    del x
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 1.1 * batch.observations.nbytes
