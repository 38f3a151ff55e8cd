"""Each layout against the plain way: one long row φ(s, a) for every state and action."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from sparse_lspi.data.actions import Actions
from sparse_lspi.data.spaces import Coordinates
from sparse_lspi.envs import ActionRows
from sparse_lspi.features import ActionFunction, FeatureMap, Polynomial, Sample, TileCoding
from sparse_lspi.features.layouts.layout import PerAction, layout_for
from sparse_lspi.solvers.operators import dense

N, ACTIONS = 7, 3
PLAIN, ROWS = Box(0, 1, (2,), float), ActionRows(0, 1, (ACTIONS, 2), ["a", "b"], float)


class Squares(FeatureMap):
    compact, names = True, ("a²", "b²")

    def transform(self, x):
        return x**2


def with_action(seen, action):
    return [*seen, action * seen[0]]


def long_row(layout, observation, action):
    features = layout.features
    if observation.ndim == 2:
        return dense(features.transform(observation[action, None]))[0]
    if layout.blocks == 1:
        return with_action(observation, action)
    return np.kron(np.eye(ACTIONS)[action], dense(features.transform(observation[None]))[0])


@pytest.mark.parametrize(
    ("space", "basis", "blocks"),
    [
        (PLAIN, Polynomial(2), ACTIONS),
        (PLAIN, TileCoding(2, 2), ACTIONS),
        (PLAIN, ActionFunction(with_action), 1),
        (ROWS, Polynomial(2), 1),
        (ROWS, TileCoding(2, 2), 1),
        (ROWS, Squares(), 1),
    ],
)
def test_values_and_rows_are_those_of_the_long_rows(space, basis, blocks):
    rng, columns = np.random.default_rng(0), Coordinates.of(space)
    seen = rng.random((N, *space.shape))
    features = basis.fit(Sample(columns, seen.reshape(-1, 2), rng, Actions(Discrete(ACTIONS))))
    layout = layout_for(features, columns, Actions(Discrete(ACTIONS)))
    assert layout.blocks == blocks
    phi = np.array([[long_row(layout, one, a) for a in range(ACTIONS)] for one in seen])
    weights, design = rng.normal(size=phi.shape[2]), layout.design(seen)
    q = phi @ weights
    np.testing.assert_allclose(design.q_values(weights), q)
    np.testing.assert_allclose(design.every(3).q_values(weights), q[::3])
    flat, arranged = seen.reshape(N, -1), layout.arrange(weights)
    np.testing.assert_allclose(layout.q_values(flat, arranged, None), q)
    index, actions = np.array([5, 1]), np.array([2, 0])
    expected = phi[index, actions].reshape(2, blocks, -1).sum(axis=1)
    np.testing.assert_allclose(dense(design.rows(index, actions)), expected)


def test_features_of_the_wrong_shape_are_explained():
    with pytest.raises(ValueError, match=r"Squares.transform returned shape \(4, 3\) .* 2 names"):
        PerAction(Squares(), 2).design(np.ones((4, 3)))
