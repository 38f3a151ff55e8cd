"""The user's own φ(s) or φ(s, a)."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparse_lspi.data.spaces import Array, Coordinates
from sparse_lspi.features.base import Basis, FeatureMap, Sample


@dataclass(frozen=True)
class StateFunction:
    """Features `function(observation)`, with one set of weights per action."""

    function: Callable[[Any], Any]
    names: Sequence[str] | None = None

    def fit(self, sample: Sample) -> FeatureMap:
        first = self.function(sample.coordinates.unflatten(sample.x[0]))
        return StateCalls(self.function, sample.coordinates, _labels(self.names, first))


@dataclass(frozen=True)
class ActionFunction:
    """Features `function(observation, action)`, with weights shared among the actions."""

    function: Callable[[Any, Any], Any]
    names: Sequence[str] | None = None

    def fit(self, sample: Sample) -> FeatureMap:
        if sample.actions is None or sample.coordinates.action_rows:
            raise ValueError("ActionFunction needs an action space and an ordinary observation")
        first = self.function(sample.coordinates.unflatten(sample.x[0]), sample.actions.action(0))
        labels = _labels(self.names, first)
        return ActionCalls(self.function, sample.coordinates, labels, sample.actions.table)


@dataclass(frozen=True, eq=False)
class StateCalls(FeatureMap):
    function: Callable[..., Any]
    coordinates: Coordinates
    labels: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return self.labels

    def transform(self, x: Array) -> Array:
        features = np.empty((len(x), self.size))
        for i, row in enumerate(x):
            arguments = self._arguments(row)
            result = np.ravel(self.function(*arguments))
            if len(result) != self.size or not np.isfinite(result).all():
                raise ValueError(
                    f"the feature function must return {self.size} finite numbers every time, "
                    f"but for {arguments} it returned {result}"
                )
            features[i] = result
        return features

    def _arguments(self, row: Array) -> tuple[Any, ...]:
        return (self.coordinates.unflatten(row),)


@dataclass(frozen=True, eq=False)
class ActionCalls(StateCalls):
    """Takes rows that hold an observation and then the number of an action."""

    actions: Array

    def _arguments(self, row: Array) -> tuple[Any, ...]:
        action = self.actions[int(row[-1])]
        return self.coordinates.unflatten(row[:-1]), action.copy() if action.ndim else int(action)


def _labels(names: Sequence[str] | None, features: Any) -> tuple[str, ...]:
    size = np.size(features)
    if names is not None and len(names) != size:
        raise ValueError(f"{len(names)} names were given, but the function returns {size} features")
    return tuple(names or (f"phi[{j}]" for j in range(size)))


def as_basis(features: Any) -> Basis:
    """A basis as it is; a function as φ(s) or φ(s, a), by how many arguments it requires."""
    if isinstance(features, type) or not (isinstance(features, Basis) or callable(features)):
        raise TypeError(f"features must be a basis, such as RBF(), or a function: {features!r}")
    if isinstance(features, Basis):
        return features
    required = [
        parameter
        for parameter in inspect.signature(features).parameters.values()
        if parameter.default is parameter.empty and parameter.kind < parameter.VAR_POSITIONAL
    ]
    return ActionFunction(features) if len(required) == 2 else StateFunction(features)
