"""Random features: a layer of units whose weights are drawn once and never trained."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.features.base import FeatureMap, Sample
from sparse_lspi.features.placing.cube import Cube, Geometric
from sparse_lspi.features.placing.sizes import require_dense_fit
from sparse_lspi.limits import make_counts, require_positive

_ACTIVATIONS = {"tanh": np.tanh, "cos": np.cos}
_LABELS_SHOWN = 6


@dataclass(frozen=True)
class RandomFeatures(Geometric):
    """A constant, and `count` units activation(w·u + b) with random directions w.

    With "cos" these are Rahimi and Recht's (2007) random Fourier features.

    Args:
        count: The number of units.
        scale: The standard deviation of w·u over the data. Larger gives finer detail.
        activation: "tanh" or "cos".
        interactions: How many coordinates, drawn at random, each unit depends on. By default all.
        columns: The coordinates to use, by name or position. By default all.
        bounds: A (low, high) for each of them. By default the range of the data.

    >>> from sparse_lspi import LSPI
    >>> agent = LSPI("CartPole-v1", RandomFeatures(30), seed=0).learn(300)
    >>> agent.weights.shape
    (2, 31)
    """

    count: int = 200
    scale: float = 1.0
    activation: Literal["tanh", "cos"] = "tanh"
    interactions: int | None = None

    def __post_init__(self) -> None:
        make_counts(self, "count", "interactions")
        require_positive(scale=self.scale)
        if self.activation not in _ACTIVATIONS:
            raise ValueError(f"activation must be 'tanh' or 'cos', not {self.activation!r}")

    def fit(self, sample: Sample) -> FeatureMap:
        cube, rng = self.cube(sample), sample.rng
        require_dense_fit(self, 1 + self.count, sample)
        u, d = cube.inside(sample.x), cube.dimensions
        arity = min(self.interactions or d, d)
        used = rng.permuted(np.broadcast_to(np.arange(d)[:, None] < arity, (d, self.count)), axis=0)
        spread = np.where(np.ptp(u, axis=0) > 0, u.std(axis=0), 1.0)[:, None]
        directions = used * rng.standard_normal(used.shape) * self.scale / (spread * arity**0.5)
        if self.activation == "cos":
            offsets = rng.uniform(0, 2 * np.pi, self.count)
        else:
            # Each unit bends at an observation, so none is flat over the whole batch.
            offsets = -np.vecdot(u[rng.integers(len(u), size=self.count)], directions.T)
        padded = np.hstack([np.zeros((d, 1)), directions])
        return RandomUnits(cube, padded, np.append(0.0, offsets), self.activation)


@dataclass(frozen=True, eq=False)
class RandomUnits(FeatureMap):
    """The first unit is a place for the constant."""

    cube: Cube
    directions: Array
    offsets: Array
    activation: str

    @cached_property
    def names(self) -> list[str]:
        names = ["constant"]
        for unit in range(1, self.size):
            inputs = [self.cube.labels[j] for j in np.flatnonzero(self.directions[:, unit])]
            if len(inputs) > _LABELS_SHOWN:
                inputs = [f"{len(inputs)} coordinates"]
            names.append(f"{self.activation}#{unit}({', '.join(inputs)})")
        return names

    @property
    def size(self) -> int:
        return len(self.offsets)

    def transform(self, x: Array) -> Array:
        units: Array = self.cube.inside(x) @ self.directions
        units += self.offsets
        _ACTIVATIONS[self.activation](units, out=units)
        units[:, 0] = 1.0
        return units
