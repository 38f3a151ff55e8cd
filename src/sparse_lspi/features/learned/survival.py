"""A basis for tasks in which only survival counts: a network's estimate of the risk of losing.

A row's risk is E[γᵀ], where T counts the steps until the episode terminates. Under a good policy it
spans many powers of ten, and nearly all decisions are made where it is least. Least squares would
see only the few rows near the end, so the network learns its logarithm, to a like relative error
everywhere. It is fitted as a gamma regression is, which aims at the mean risk.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.features.base import FeatureMap, Sample
from sparse_lspi.features.placing.scaling import whitening
from sparse_lspi.limits import make_counts
from sparse_lspi.networks.network import (
    Layers,
    compiled_outputs,
    hidden_units,
    outputs,
    random_layers,
)

_FIRST_LOG = -6.0  # Risk spreads back from the losses much faster than it fades.


@dataclass(frozen=True)
class Survival:
    """For one row per action, where the aim is to put off the end of the episode.

    The rewards are not used. Q is minus the discounted chance of termination, with γ at most 0.96.

    Args:
        units: The width of the first hidden layer. The second is half as wide.
        passes: How many times the network is trained on each transition, on average.

    >>> from sparse_lspi import LSPI
    >>> agent = LSPI("sparse_lspi/Tetris-v0", Survival(16), seed=0, env_kwargs={"height": 6})
    >>> agent.learn(2000).selected_features()[0].name
    'risk'
    """

    units: int = 96
    passes: int = 3

    def __post_init__(self) -> None:
        make_counts(self, "units", "passes")

    def fit(self, sample: Sample) -> "Risk":
        if not (sample.coordinates.action_rows and sample.batches):
            raise ValueError("Survival needs transitions that observe one row for each action")
        if isinstance(sample.previous, Risk):
            return Risk(sample.previous.layers, self.passes)
        forth = whitening(sample.x)
        sizes = [len(forth) - 1, self.units, -(-self.units // 2), 1]
        first, *rest = random_layers(sizes, sample.rng, copies=1)
        rest[-1][:, -1] = _FIRST_LOG
        return Risk(((forth @ first).astype(np.float32), *rest), self.passes)


def risk_values(
    x: Array, weights: Array, layers: Layers, run: Callable[[Array, Layers], Array]
) -> Array:
    """The weighted sum of the features of rows `x`. `run` gives a network's outputs."""
    columns = weights.reshape(len(weights), -1)
    extra = np.vstack([columns[1:], -columns[1:].sum(axis=0) / 2])
    found = run(x, [*layers[:-1], np.dstack([layers[-1], extra[None]]).astype(np.float32)])[0]
    risk = np.exp(found[:, :1], dtype=float)
    values = risk * (columns[0] + _doubt(risk) * found[:, 1:])
    return np.asarray(values.reshape(len(x), *weights.shape[1:]))


def _doubt(risk: Array) -> Array:
    """How much a correction counts. It fades at both ends, where the evaluator sees no errors."""
    return np.asarray(risk * np.maximum(1 - risk, 0))


@dataclass(frozen=True, eq=False)
class Risk(FeatureMap):
    """The network's risk u, and u²(1 − u)(h − ½) for each last unit h. `layers` read raw columns.

    Without the ½, a unit that is seldom active would get a weight that upsets other rows.
    """

    compact: ClassVar[bool] = True

    layers: tuple[Array, ...]
    passes: int = Survival.passes

    @cached_property
    def names(self) -> list[str]:
        return ["risk", *(f"correction {j}" for j in range(self.layers[-1].shape[1] - 1))]

    @cached_property
    def start(self) -> Array:
        return -np.eye(1, self.size).ravel()

    @cached_property
    def portable_values(self) -> Callable[[Array, Array], Array]:
        return partial(risk_values, layers=self.layers, run=outputs)

    def transform(self, x: Array) -> Array:
        units, head = hidden_units(x.astype(np.float32), self.layers[:-1])[0], self.layers[-1][0]
        risk = np.exp(units @ head[:-1] + head[-1], dtype=float)
        return np.hstack([risk, risk * _doubt(risk) * (units - 0.5)])

    def values(self, x: Array, weights: Array, legal: Array | None = None) -> Array:
        rows = np.arange(len(x)) if legal is None else np.flatnonzero(legal)
        values = np.zeros((len(x), *weights.shape[1:]))
        values[rows] = risk_values(x.take(rows, axis=0), weights, self.layers, compiled_outputs)
        return values
