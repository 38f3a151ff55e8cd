import gymnasium
import numpy as np
import pytest

from sparse_lspi import LSPI, collect
from sparse_lspi.bellman.next_states import shared_designs
from sparse_lspi.features import RBF


@pytest.mark.parametrize("lanes", [1, 4])
def test_next_states_have_their_own_features_without_a_second_copy(lanes):
    batch = collect(gymnasium.make_vec("CartPole-v1", lanes), 400, seed=0)
    changed = batch.next_observations.copy()
    changed[0] += 1  # A log's next observation need not be the following row's.
    batch = batch.with_arrays(next_observations=changed)
    layout = LSPI("CartPole-v1", RBF(10), seed=0).problem.place_features([batch])
    weights, some = np.random.default_rng(0).normal(size=22), np.array([0, 7, len(batch) - 1])
    designs = shared_designs(layout, batch)
    for design, x in zip(designs, (batch.observations, changed), strict=True):
        plain = layout.design(x)
        np.testing.assert_allclose(design.q_values(weights), plain.q_values(weights))
        np.testing.assert_allclose(design.rows(some, batch.actions[some]), plain.matrix[some])
        np.testing.assert_allclose(*(one.at(batch.actions, weights) for one in (design, plain)))
        np.testing.assert_allclose(design.every(3).matrix, plain.matrix[::3])
    assert len(designs[1].matrix) < 1.1 * len(batch)
