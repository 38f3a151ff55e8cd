"""Sparse products against dense ones, and what the projection does with sparse shared rows."""

import numpy as np
import pytest
from scipy import sparse

from sparse_lspi.bellman import sparse_products
from sparse_lspi.bellman.projection import Projection
from sparse_lspi.data.spaces import Coordinates
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.envs import NamedBox
from sparse_lspi.features import Dictionary, Sample
from sparse_lspi.features.layouts.layout import SharedWeights


@pytest.mark.parametrize("density", [0.0, 0.02, 0.5])
@pytest.mark.parametrize("symmetric", [True, False])
def test_the_product_is_added_whatever_the_chunks(density, symmetric, monkeypatch):
    monkeypatch.setattr(sparse_products, "_FEWEST_ENTRIES", 50)
    rng = np.random.default_rng(0)
    left, right = (sparse.random_array((200, 30), density=density, rng=rng).tocsr() for _ in "lr")
    right, weights = left if symmetric else right, rng.normal(size=200)
    out = np.ones((30, 30))
    sparse_products.add_product(out, left, right, weights)
    np.testing.assert_allclose(out, 1 + (left.toarray().T * weights) @ right.toarray(), atol=1e-12)


def projection_of(terms, *parts):
    coordinates = Coordinates.of(NamedBox(0, 9, (2,), "ab"))
    features = Dictionary(terms).fit(Sample(coordinates, parts[0], np.random.default_rng(0)))
    zeros = [np.zeros(len(x), int) for x in parts]
    batches = [Transitions(x, z, x[:, 0], x[::-1], z) for x, z in zip(parts, zeros, strict=True)]
    projection = Projection(SharedWeights(features, 1), batches[0], sum(map(len, parts)))
    for batch in batches:
        projection.append(batch, batch.actions)
    return projection


def test_a_feature_that_leaves_the_window_leaves_no_rounding_behind():
    rng = np.random.default_rng(0)
    early, later, last = 1 + rng.random((50, 2)), 1 + rng.random((50, 2)), rng.random((50, 2))
    projection = projection_of(("a[0:1] * b",), early, later, last)
    projection.follow(lambda segment, *_: (segment.actions, segment.batch.rewards))
    projection.drop_oldest(100)
    projection.follow(lambda s, *_: (s.actions, s.batch.rewards))
    equations = projection.equations(0.9)
    assert projection.moments.squares[0, 2] == equations.b[2] == 0
    assert not equations.a.whole()[2].any()
    assert equations.a.whole()[1, :2].all()


def test_indicators_keep_their_size_and_common_counts_are_standardised():
    x = np.column_stack([np.arange(20_000) == 7, 5 + np.arange(20_000) % 4]).astype(float)
    scale = projection_of(("a[0:1]", "b", "a * b"), x).moments.scale
    np.testing.assert_allclose(scale, [1, 1, 1, x[:, 1].std(), 8])
