"""The last hidden layer of twin networks, as the features of a state."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.features.base import FeatureMap
from sparse_lspi.features.learned.inputs import Inputs
from sparse_lspi.networks.network import TWINS, Layers, hidden_units

_ROWS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Networks(FeatureMap):
    """Twin networks, and how they are trained.

    The `inputs` were fitted when there were `scaled_on` transitions. The `predictor` is a second
    last layer, for training alone. The targets have a `gap` and a λ, `trace`, which follows the
    data if it `adapts`. Each new transition brings so many `updates`.
    """

    inputs: Inputs
    layers: tuple[Array, ...]
    gap: float = 0.0
    trace: float = 0.0
    scaled_on: int = 0
    predictor: Array = field(default_factory=lambda: np.zeros(0))
    updates: float = 1.0
    adapts: bool = True

    @property
    def columns_read(self) -> Array | None:
        return None if self.inputs.grids else self.inputs.numbers

    @property
    def width(self) -> int:
        """How many units each twin has."""
        return int(self.layers[-1].shape[1] - 1)


def unit_features(x: Array, read: Callable[[Array], Array], layers: Layers, values: Array) -> Array:
    """A constant, the value that the networks give the state, and each twin's units."""
    width = layers[-1].shape[2]
    features = np.empty((len(x), len(values)))
    features[:, 0], features[:, 1] = 1.0, 0.0
    for start in range(0, len(x), _ROWS_AT_ONCE):
        part = features[start : start + _ROWS_AT_ONCE]
        units = hidden_units(read(x[start : start + _ROWS_AT_ONCE]), layers)
        part[:, 2 : 2 + width], part[:, 2 + width :] = units
        part[:, 1] = part @ values
    return features


@dataclass(frozen=True, eq=False)
class Units(Networks):
    """Networks that read a state, and have an output for each entry of an `ActionCode`."""

    compact: ClassVar[bool] = True

    @cached_property
    def names(self) -> list[str]:
        return ["constant", "network value", *(f"unit {j}" for j in range(TWINS * self.width))]

    @cached_property
    def head(self) -> Array:
        """The weights of the features that give the mean of the twins' outputs."""
        last = self.layers[-1].astype(float) / TWINS
        return np.vstack([last[:, -1].sum(axis=0), np.zeros(last.shape[2]), *last[:, :-1]])

    @cached_property
    def start(self) -> Array:
        return np.eye(1, self.size, 1).ravel()

    @cached_property
    def portable(self) -> Callable[[Array], Array]:
        read, values = self.inputs.portable, self.head[:, 0].copy()
        return partial(unit_features, read=read, layers=self.layers[:-1], values=values)

    def transform(self, x: Array) -> Array:
        return self.portable(x)

    def values(self, x: Array, weights: Array, legal: Array | None = None) -> Array:
        if len(x) <= _ROWS_AT_ONCE and legal is None:
            return np.asarray(self.portable(x) @ weights)
        values = np.zeros((len(x), *weights.shape[1:]))
        rows = np.arange(len(x)) if legal is None else np.flatnonzero(legal)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = rows[start : start + _ROWS_AT_ONCE]
            values[part] = self.portable(x[part]) @ weights
        return values
