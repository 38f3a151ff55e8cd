"""The fused training kernels against the plain forward pass."""

from functools import partial

import numpy as np

from sparse_lspi.features.learned.network import (
    Trainer,
    find_gradients,
    outputs,
    random_layers,
    squared_error_slopes,
)


def test_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    layers = random_layers([3, 6, 5, 2], rng)
    layers[-1][:] = rng.normal(size=layers[-1].shape)
    z, codes, targets = (rng.normal(size=s).astype(np.float32) for s in ((9, 3), (9, 2), 9))
    found = [np.zeros_like(layer) for layer in layers]
    inputs, *wanted = (np.stack([part, part]) for part in (z, codes, targets))
    find_gradients(layers, found, inputs, partial(squared_error_slopes, *wanted))

    def loss(exact):
        return ((np.vecdot(outputs(z, exact), codes) - targets) ** 2).mean(axis=1).sum() / 2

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
    trainer = Trainer(layers, 5000.0, 100.0, 1.0)
    trainer.train(z, np.ones((500, 1)), targets, rng.integers(500, size=(1500, 2, 32)))
    assert np.abs(outputs(z, trainer.layers)[..., 0] - targets).mean() < 15
