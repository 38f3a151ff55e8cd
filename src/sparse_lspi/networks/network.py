"""Twin networks of rectified units, small enough to train in numpy.

The two start from different weights and see different samples, so they disagree where the data say
little. Every array has the twins along its first axis, and is in single precision.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from sparse_lspi.arrays import Array

Layers: TypeAlias = Sequence[Array]
"""Each layer's weights, of shape (twins, inputs + 1, outputs). The last row is the bias."""

TWINS = 2
_RATE = 1e-3
_DECAY = 0.01
_SMOOTHING = 0.01
_ROWS_AT_ONCE = 512


def hidden_units(z: Array, layers: Layers) -> Array:
    """The last hidden layer, of shape (twins, rows, units), for inputs `z`.

    Each layer is divided by its root mean square, which keeps values bounded far from the data.
    """
    for layer in layers:
        z = z @ layer[:, :-1]
        z += layer[:, -1:]
        size = np.sqrt(np.vecdot(z, z) / z.shape[-1] + 1e-6)
        np.maximum(z, 0, out=z)
        z /= size[..., None]
    return z


def outputs(z: Array, layers: Layers) -> Array:
    """The networks' outputs, of shape (twins, rows, outputs)."""
    *hidden, head = layers
    parts = (z[at : at + _ROWS_AT_ONCE] for at in range(0, len(z), _ROWS_AT_ONCE))
    return np.concatenate([hidden_units(p, hidden) @ head[:, :-1] + head[:, -1:] for p in parts], 1)


def compiled_outputs(z: Array, layers: Layers) -> Array:
    """The same in about half the time, where numba may be used."""
    from sparse_lspi.networks.kernels import activate  # Loads numba.

    *hidden, head = layers
    found = np.empty((len(head), len(z), head.shape[2]), np.float32)
    for at in range(0, len(z), _ROWS_AT_ONCE):
        units = z[at : at + _ROWS_AT_ONCE].astype(np.float32, copy=False)
        for layer in hidden:
            units = activate(units @ layer[:, :-1], layer, True)[0]
        np.matmul(units, head[:, :-1], out=found[:, at : at + _ROWS_AT_ONCE])
    return np.asarray(found + head[:, -1:])


def random_layers(
    sizes: Sequence[int], rng: np.random.Generator, copies: int = TWINS
) -> tuple[Array, ...]:
    """Layers from `sizes[0]` inputs to `sizes[-1]` outputs, which are all 0."""
    layers = []
    for inputs, units in itertools.pairwise(sizes):
        spread = np.append(np.full(inputs, max(inputs, 1) ** -0.5), 0.3)[:, None]
        layers.append(
            (spread * rng.standard_normal((copies, inputs + 1, units))).astype(np.float32)
        )
    layers[-1][:] = 0
    return tuple(layers)


class Trainer:
    """Adam, with its step scaled by `pace`.

    `layers` is a running average of the weights, which moves by the share `smoothing` in a step.
    `latest` are the weights themselves. Unless it is to `normalise`, the units are plain ones.
    """

    def __init__(
        self, layers: Layers, pace: float, smoothing: float = _SMOOTHING, normalise: bool = True
    ) -> None:
        self._normalise = normalise
        self._rate, self._smoothing, self._steps = _RATE * pace, smoothing, 0
        self._state = np.zeros((5, sum(layer.size for layer in layers)), np.float32)
        ends = np.cumsum([layer.size for layer in layers])[:-1]
        self.latest, self._gradients, self._average = (
            [p.reshape(layer.shape) for p, layer in zip(np.split(flat, ends), layers, strict=True)]
            for flat in self._state[:3]
        )
        for own, layer in zip(self.latest, layers, strict=True):
            own[:] = layer
        self._state[2] = self._state[0]

    @property
    def layers(self) -> tuple[Array, ...]:
        return tuple(layer.copy() for layer in self._average)

    def step(self, z: Array, slopes: Callable[[Array], Array]) -> None:
        """One step on any loss, whose gradient in the outputs for `z` is `slopes(outputs)`."""
        from sparse_lspi.networks.kernels import adam_step

        find_gradients(self.latest, self._gradients, z, slopes, self._normalise)
        self._steps += 1
        settings = self._rate, _DECAY, self._smoothing, 1 / (1 - 0.999**self._steps)
        adam_step(*self._state, *map(np.float32, settings))


def find_gradients(
    layers: Layers,
    into: Layers | None,
    z: Array,
    slopes: Callable[[Array], Array],
    normalise: bool = True,
) -> Array:
    """Carries the gradient `slopes(outputs)` back, for each twin on its own rows.

    It leaves the gradient in the weights in `into`, and gives that in the first layer's sums.
    """
    from sparse_lspi.networks.kernels import activate, deactivate

    *hidden, head = layers
    seen, normalised = [z], []
    for layer in hidden:
        sums = seen[-1] @ layer[:, :-1]
        units, scales = activate(sums, layer, normalise)
        seen.append(units)
        normalised.append((sums, scales))
    pull = slopes(seen[-1] @ head[:, :-1] + head[:, -1:])
    if into:
        pull.sum(axis=1, out=into[-1][:, -1])
    for at in reversed(range(len(layers))):
        if into:
            np.matmul(seen[at].mT, pull, out=into[at][:, :-1])
        if at:
            pull = pull @ layers[at][:, :-1].mT
            bias = into[at - 1] if into else np.empty_like(layers[at - 1])
            deactivate(pull, *normalised[at - 1], bias, normalise)
    return pull
