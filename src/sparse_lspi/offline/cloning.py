"""A small network that predicts the logger's action. The support is built on it.

It trains in plain numpy. The learned basis's trainer fits it about as well, but needs numba, which
a small `fit` otherwise never loads, and which takes some 100 MB.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from sparse_lspi.arrays import Array

Layers: TypeAlias = tuple[tuple[Array, Array], ...]
Loss: TypeAlias = Callable[[Array, Array], tuple[Array, Array]]
"""From the outputs for some rows and those rows' numbers: each row's loss, and its gradient."""

_HIDDEN = 48, 48
_BATCH, _RATE, _AVERAGING = 256, 0.01, 0.95
_STEPS_PER_CHECK, _MOST_CHECKS, _PATIENCE = 50, 30, 4
_HELD_OUT, _MOST_HELD_OUT = 0.2, 4000


def outputs(u: Array, layers: Layers) -> Array:
    """The network's outputs for each row of `u`."""
    for weights, offsets in layers[:-1]:
        u = np.maximum(u @ weights + offsets, 0)
    return np.asarray(u @ layers[-1][0] + layers[-1][1])


def imitate(u: Array, constant: Array, loss: Loss, rng: np.random.Generator) -> Layers | None:
    """Train by Adam until held-out rows stop gaining. None if `constant` outputs do as well."""
    u, order = u.astype(np.float32), rng.permutation(len(u))
    held, rows = np.split(order, [min(int(_HELD_OUT * len(u)), _MOST_HELD_OUT)])
    if len(held) < 2:
        return None
    sizes = u.shape[1], *_HIDDEN, len(constant)
    (live, layers), (slope, slopes), (average, averaged) = (_zeros(sizes) for _ in range(3))
    for weights, _ in layers[:-1]:
        weights[:] = rng.normal(0, len(weights) ** -0.5, weights.shape)
    layers[-1][1][:] = constant
    average[:], (first, second) = live, np.zeros((2, len(live)), np.float32)
    start = least = loss(outputs(u[held], layers), held)[0]
    best, waited = None, 0
    for step in range(1, _STEPS_PER_CHECK * _MOST_CHECKS + 1):
        _backpropagate(u, rows[rng.integers(len(rows), size=_BATCH)], layers, loss, slopes)
        first += 0.1 * (slope - first)
        second += 0.01 * (slope**2 - second)
        live -= _RATE * first / (np.sqrt(second / (1 - 0.99**step)) + 1e-8)
        average += max(1 - _AVERAGING, 1 / step) * (live - average)
        if step % _STEPS_PER_CHECK == 0:
            losses, waited = loss(outputs(u[held], averaged), held)[0], waited + 1
            if losses.mean() < least.mean():
                best, least, waited = tuple((w.copy(), b.copy()) for w, b in averaged), losses, 0
            if waited == _PATIENCE:
                break
    gain = start - least
    return best if gain.mean() > 2 * gain.std() / np.sqrt(len(gain)) else None


def _zeros(sizes: tuple[int, ...]) -> tuple[Array, Layers]:
    """One vector, and layers that are views of it."""
    counts = [(inputs + 1) * units for inputs, units in pairwise(sizes)]
    flat = np.zeros(sum(counts), np.float32)
    parts = zip(np.split(flat, np.cumsum(counts)[:-1]), sizes[1:], strict=True)
    return flat, tuple((part[:-units].reshape(-1, units), part[-units:]) for part, units in parts)


def _backpropagate(u: Array, rows: Array, layers: Layers, loss: Loss, slopes: Layers) -> None:
    seen = [u[rows]]
    for weights, offsets in layers[:-1]:
        seen.append(np.maximum(seen[-1] @ weights + offsets, 0))
    error = loss(outputs(seen[-1], layers[-1:]), rows)[1].astype(np.float32) / len(rows)
    for depth in reversed(range(len(layers))):
        slopes[depth][0][:], slopes[depth][1][:] = seen[depth].T @ error, error.sum(axis=0)
        if depth:
            error = (error @ layers[depth][0].T) * (seen[depth] > 0)
