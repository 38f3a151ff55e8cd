import numpy as np
import pytest

from sparse_lspi.offline.stitching import _series


@pytest.mark.parametrize("jumps", [0.0, 0.02, 0.5])
@pytest.mark.parametrize("size", [1e-20, 1.0])
def test_a_series_sums_to_the_solution_of_its_system(jumps, size):
    rng, ring = np.random.default_rng(0), np.eye(400)
    moves = 0.99 * ((1 - jumps) * np.roll(ring, 1, axis=1) + jumps * rng.permutation(ring))
    rewards = size * rng.random(400)
    exact = np.linalg.solve(ring - moves, rewards)
    np.testing.assert_allclose(_series(lambda x: moves @ x, rewards), exact, rtol=1e-4)


def test_an_unending_series_stays_finite():
    ring = np.roll(np.eye(50), 1, axis=1)
    assert 30 < _series(lambda x: ring @ x, np.eye(50)[0]).max() < 50
