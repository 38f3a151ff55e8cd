"""A small network that predicts the logger's action. The support is built on it."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.evidence import Lead
from sparse_lspi.networks.network import Trainer, random_layers

Layers: TypeAlias = tuple[tuple[Array, Array], ...]
Loss: TypeAlias = Callable[[Array, Array], tuple[Array, Array]]
"""From the outputs for some rows and those rows' numbers: each row's loss, and its gradient."""

_HIDDEN = 48, 48
_BATCH, _PACE, _SMOOTHING = 256, 10.0, 0.05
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
    *hidden, head = random_layers([u.shape[1], *_HIDDEN, len(constant)], rng, copies=1)
    head[:, -1] = constant
    trainer = Trainer([*hidden, head], _PACE, _SMOOTHING, normalise=False)

    def slopes(drawn: Array, found: Array) -> Array:
        return np.asarray(loss(found[0], drawn)[1][None] / _BATCH, np.float32)

    def latest() -> Layers:
        return tuple((layer[0, :-1], layer[0, -1]) for layer in trainer.layers)

    start = least = loss(outputs(u[held], latest()), held)[0]
    best, waited = None, 0
    for _ in range(_MOST_CHECKS):
        for drawn in rows[rng.integers(len(rows), size=(_STEPS_PER_CHECK, _BATCH))]:
            trainer.step(u[None, drawn], partial(slopes, drawn))
        losses, waited = loss(outputs(u[held], layers := latest()), held)[0], waited + 1
        if losses.mean() < least.mean():
            best, least, waited = layers, losses, 0
        if waited == _PATIENCE:
            break
    return best if Lead.paired(start - least).is_clear(2) else None
