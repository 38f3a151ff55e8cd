"""Precomputed features."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.features.base import FeatureMap, Sample


@dataclass(frozen=True)
class Identity:
    """The observation's numbers are the features. Nothing is added, not even a constant.

    >>> from sparse_lspi import LSPI
    >>> agent = LSPI("CartPole-v1", Identity(), seed=0).learn(300)
    >>> agent.weights.shape
    (2, 4)
    """

    def fit(self, sample: Sample) -> FeatureMap:
        return Columns(sample.coordinates.names)


@dataclass(frozen=True)
class Columns(FeatureMap):
    labels: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return self.labels

    def transform(self, x: Array) -> Array:
        return as_floats(x)

    @property
    def portable(self) -> Callable[[Array], Array]:
        return as_floats


def as_floats(x: Array) -> Array:
    return np.asarray(x, dtype=np.float64)
