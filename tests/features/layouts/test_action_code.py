"""Greedy factored actions against a search over all of them."""

import itertools

import numpy as np
import pytest

from sparse_lspi.features.layouts.action_code import ActionCode


def searched(code, outputs, candidates):
    return (outputs @ code.encode(np.array(candidates)).T).max(axis=1)


@pytest.mark.parametrize(("low", "high"), [(0.0, 1.0), (0.6, 0.9), (0.0, 0.2)])
def test_each_components_best_position_is_the_best_of_all(low, high):
    code, outputs = ActionCode((0, 0)), np.random.default_rng(0).normal(size=(200, 5))
    ranges = None if high - low == 1 else np.tile([low, low, high, high], (200, 1))
    best = code.best(outputs, ranges)
    grid = list(itertools.product(np.linspace(low, high, 101), repeat=2))
    assert ((low <= best) & (best <= high)).all()
    np.testing.assert_allclose(code.value(outputs, best), searched(code, outputs, grid), atol=1e-3)


def test_each_components_best_category_is_the_best_of_all_legal_ones():
    code, outputs = ActionCode((2, 3, 4)), np.random.default_rng(0).normal(size=(50, 10))
    legal = np.tile([1, 1, 1, 0, 1, 0, 1, 1, 1], (50, 1)).astype(bool)
    allowed = list(itertools.product([0, 1], [0, 2], [1, 2, 3]))
    found = code.value(outputs, code.best(outputs, legal))
    np.testing.assert_allclose(found, searched(code, outputs, allowed))


def test_a_flat_output_chooses_the_middle():
    assert ActionCode((0,)).best(np.zeros((1, 3)), None).tolist() == [[0.5]]
