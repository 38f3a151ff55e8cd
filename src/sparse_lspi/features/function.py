"""The user's own φ(s) or φ(s, a)."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import Actions
from sparse_lspi.data.spaces import Coordinates
from sparse_lspi.features.base import Basis, FeatureMap, Sample

_EXAMPLES = 8


@dataclass(frozen=True)
class StateFunction:
    """Features `function(observation)`, with one set of weights per action.

    Args:
        function: Takes one observation and returns a fixed number of finite numbers.
        names: One for each of those numbers.

    >>> from sparse_lspi import LSPI
    >>> agent = LSPI("CartPole-v1", StateFunction(lambda x: [1, x[2]]), seed=0).learn(300)
    >>> agent.weights.shape
    (2, 2)
    """

    function: Callable[[Any], Any]
    names: Sequence[str] | None = None

    def fit(self, sample: Sample) -> FeatureMap:
        first = self.function(sample.coordinates.unflatten(sample.x[0]))
        calls = StateCalls(self.function, sample.coordinates, _labels(self.names, first))
        return calls.remembering(_examples(sample))


@dataclass(frozen=True)
class ActionFunction:
    """Features `function(observation, action)`, with weights shared among the actions.

    Args:
        function: Takes an observation and an action, and returns a fixed number of finite numbers.
        names: One for each of those numbers.

    >>> from sparse_lspi import LSPI
    >>> agent = LSPI("CartPole-v1", ActionFunction(lambda x, a: [1, a * x[2]]), seed=0).learn(300)
    >>> agent.weights.shape
    (1, 2)
    """

    function: Callable[[Any, Any], Any]
    names: Sequence[str] | None = None

    def fit(self, sample: Sample) -> FeatureMap:
        if not isinstance(sample.actions, Actions) or sample.coordinates.action_rows:
            raise ValueError(
                "ActionFunction needs actions that can be listed and an ordinary observation"
            )
        first = self.function(sample.coordinates.unflatten(sample.x[0]), sample.actions.action(0))
        labels = _labels(self.names, first)
        calls = ActionCalls(self.function, sample.coordinates, labels, sample.actions.table)
        x = _examples(sample)
        return calls.remembering(np.column_stack([x, np.arange(len(x)) % sample.actions.size]))


@dataclass(frozen=True, eq=False)
class StateCalls(FeatureMap):
    function: Callable[..., Any]
    coordinates: Coordinates
    labels: tuple[str, ...]
    examples: tuple[Array, Array] | None = field(default=None, compare=False, kw_only=True)
    """Some rows and their features. A file holds these in place of the function's code."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.labels

    def transform(self, x: Array) -> Array:
        features = np.empty((len(x), self.size))
        for i, row in enumerate(x):
            arguments = self._arguments(row)
            result = np.ravel(self.function(*arguments))
            numbers = result.dtype.kind in "fiub" and len(result) == self.size
            if not (numbers and np.isfinite(result).all()):
                raise ValueError(
                    f"the feature function must return {self.size} finite numbers every time, "
                    f"but for {arguments} it returned {result}"
                )
            features[i] = result
        return features

    def remembering(self, x: Array) -> Self:
        return replace(self, examples=(x, self.transform(x)))

    def is_unchanged(self) -> bool:
        """Whether the function still gives the features that it gave when it was fitted."""
        if self.examples is None:
            return True
        x, features = self.examples
        tolerance = 1e-4 * np.abs(features).max(axis=0) + 1e-12
        return bool((np.abs(self.transform(x) - features) <= tolerance).all())

    def _arguments(self, row: Array) -> tuple[Any, ...]:
        return (self.coordinates.unflatten(row),)


@dataclass(frozen=True, eq=False)
class ActionCalls(StateCalls):
    """Takes rows that hold an observation and then the number of an action."""

    actions: Array

    def _arguments(self, row: Array) -> tuple[Any, ...]:
        action = self.actions[int(row[-1])]
        return self.coordinates.unflatten(row[:-1]), action.copy() if action.ndim else action.item()


def _examples(sample: Sample) -> Array:
    return sample.x[np.linspace(0, len(sample.x) - 1, _EXAMPLES, dtype=int)]


def _labels(names: Sequence[str] | None, features: Any) -> tuple[str, ...]:
    size = np.size(features)
    if not size:
        raise ValueError("the feature function must return at least one number")
    if names is None:
        return tuple(f"phi[{j}]" for j in range(size))
    if len(names) != size:
        raise ValueError(f"{len(names)} names were given, but the function returns {size} features")
    return tuple(map(str, names))


def as_basis(features: Any) -> Basis:
    """A basis as it is; a function as φ(s) or φ(s, a), by how many arguments it requires."""
    if isinstance(features, type) or not (isinstance(features, Basis) or callable(features)):
        raise TypeError(f"features must be a basis, such as RBF(), or a function: {features!r}")
    if isinstance(features, Basis):
        return features
    if isinstance(features, np.ufunc):  # Before numpy 2.4 these have no signature.
        return StateFunction(features)
    required = [
        parameter
        for parameter in inspect.signature(features).parameters.values()
        if parameter.default is parameter.empty and parameter.kind < parameter.VAR_POSITIONAL
    ]
    return ActionFunction(features) if len(required) == 2 else StateFunction(features)
