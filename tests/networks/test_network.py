"""The fused training kernels against the plain forward pass."""

from functools import partial

import numpy as np
from scipy.special import huber

from sparse_lspi.methods.network.regression import Regression, changes
from sparse_lspi.networks.kernels import error_slopes
from sparse_lspi.networks.network import (
    compiled_outputs,
    find_gradients,
    outputs,
    random_layers,
)


def test_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    layers = random_layers([3, 6, 5, 6], rng)
    layers[-1][:] = rng.normal(size=layers[-1].shape)
    z, codes, targets = (rng.normal(size=s).astype(np.float32) for s in ((9, 3), (9, 2), (9, 3)))
    found = [np.zeros_like(layer) for layer in layers]
    inputs, *wanted = (np.stack([part, part]) for part in (z, codes, targets))
    find_gradients(layers, found, inputs, partial(error_slopes, *wanted, np.float32(0.4)))

    def loss(exact):
        errors = np.vecdot(outputs(z, exact).reshape(2, 9, 3, 2), codes[:, None]) - targets
        losses = errors[..., 0] ** 2 / 2 + 0.4 * huber(1, errors[..., 1:]).sum(axis=2)
        return losses.mean(axis=1).sum()

    exact = [layer.astype(float) for layer in layers]
    for layer, gradient in zip(exact, found, strict=True):
        for at in np.ndindex(layer.shape):
            before = loss(exact)
            layer[at] += 1e-7
            assert abs((loss(exact) - before) / 1e-7 - gradient[at]) < 1e-3
            layer[at] -= 1e-7


def test_targets_in_any_units_are_fitted():
    rng = np.random.default_rng(0)
    z = rng.uniform(-1, 1, (500, 2)).astype(np.float32)
    targets = 5000 + 300 * np.abs(z[:, 0])
    layers = random_layers([2, 32, 1], rng)
    layers[-1][:, -1] = 5000
    moved = 3 * z[:, ::-1] ** 2 - 1
    regression = Regression(layers, np.zeros(0), 2, 5000.0, 100.0, 1.0)
    samples = rng.integers(500, size=(1500, 2, 32))
    list(regression.steps(z, np.ones((500, 1)), targets, moved, 0.02, samples))
    layers, predictor = regression.fitted
    assert np.abs(outputs(z, layers)[..., 0] - targets).mean() < 15
    assert np.abs(outputs(z, [*layers[:-1], predictor]) - moved).mean() < 0.3
    np.testing.assert_allclose(compiled_outputs(z, layers), outputs(z, layers), rtol=1e-5)


def test_many_changes_are_mixed_into_few_and_alike_each_time():
    here, there = np.random.default_rng(0).normal(size=(2, 1000, 300))
    first, second = (changes(here, there, np.ones(1000, bool), 16) for _ in range(2))
    assert first.shape == (1000, 10) and (first == second).all() and 0.9 < first.std() < 1.1
