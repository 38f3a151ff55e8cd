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
    designs, live = shared_designs(layout, batch), ~batch.terminated
    for design, x in zip(designs, (batch.observations, changed), strict=True):
        plain = layout.design(x)
        for w in (weights, -weights):
            np.testing.assert_allclose(design.q_values(w)[live], plain.q_values(w)[live])
        np.testing.assert_allclose(design.rows(some, batch.actions[some]), plain.matrix[some])
        thirds = (one.every(3).at(batch.actions[::3], weights) for one in (design, plain))
        np.testing.assert_allclose(*(values[live[::3]] for values in thirds))
    assert len(designs[1].matrix) <= len(batch) + lanes + 1
