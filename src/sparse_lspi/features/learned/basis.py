"""A basis that is learned from the data: the last hidden layer of twin networks."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import ClassVar

import numpy as np
from scipy import linalg

from sparse_lspi.arrays import Array
from sparse_lspi.features.base import FeatureMap, Sample
from sparse_lspi.features.layouts.action_code import ActionCode
from sparse_lspi.features.learned import fitted_q, hidden_state
from sparse_lspi.features.learned.inputs import Inputs
from sparse_lspi.limits import make_counts
from sparse_lspi.networks.network import TWINS, Layers, hidden_units, random_layers

_RESCALED_AT = 1.25  # Times the transitions that the inputs were last fitted to.
_STEPS_A_FIT = 250, 20_000
_ROWS_AT_ONCE = 512
_GAP = 0.7
_HIDDEN_TRACE = 0.98  # Values that ignore a hidden state are biased, and whole returns are not.
_TRACE, _TRACES = 0.8, (0.0, 0.85)


@dataclass(frozen=True)
class Learned:
    """Features that a small network learns from the agent's own targets, between rounds.

    The evaluator then chooses the weights, starting from the network's own estimate.

    Args:
        units: The width of each hidden layer.
        layers: How many hidden layers there are.
        updates: Gradient steps for each new transition, up to 20,000 at a time.
        trace: The λ of the λ-returns that the network is fitted to. By default it is chosen
            from the actions, and raised if the observation seems to leave something out.

    >>> from sparse_lspi import LSPI
    >>> agent = LSPI("CartPole-v1", Learned(units=16), seed=0).learn(600)
    >>> agent.selected_features()[0].name
    'network value'
    """

    factors_actions: ClassVar[bool] = True

    units: int = 128
    layers: int = 2
    updates: float = 1.0
    trace: float | None = None

    def __post_init__(self) -> None:
        make_counts(self, "units", "layers")
        if not (0 < self.updates < np.inf and 0 <= (self.trace or 0) < 1):
            raise ValueError("updates must be above 0, and trace at least 0 and below 1")

    def fit(self, sample: Sample) -> "Units":
        if sample.actions is None or sample.whole is None:
            raise ValueError("a learned basis needs transitions and their action space")
        units, held = sample.previous, len(sample.whole)
        fresh = sample.fresh if isinstance(units, Units) else held
        if not isinstance(units, Units):
            units = self._start(sample, ActionCode.of(sample.actions), held)
        elif held >= _RESCALED_AT * units.scaled_on:
            units = _rescaled(units, sample.x, Inputs.of(sample.x, sample.coordinates), held)
            if self.trace is None and units.trace < _TRACE and _hides_state(units, sample):
                units = replace(units, trace=_HIDDEN_TRACE)
        steps = int(np.clip(self.updates * fresh, *_STEPS_A_FIT))
        layers, predictor = fitted_q.train(
            units.layers, units.predictor, units.inputs, sample, steps, units.trace, units.gap
        )
        return replace(units, layers=tuple(layers), predictor=predictor)

    def _start(self, sample: Sample, code: ActionCode, held: int) -> "Units":
        inputs, rows = Inputs.of(sample.x, sample.coordinates), sample.coordinates.action_rows
        ends = inputs.portable(sample.x[:1]).shape[1], 1 if rows else code.size
        layers = random_layers([ends[0], *[self.units] * self.layers, ends[1]], sample.rng)
        # A wider margin between neighbouring positions of a `Box` would only steepen the errors.
        gap = 0.0 if rows or code.ordered or not sample.gamma else _GAP
        trace = _usual_trace(code) if self.trace is None else self.trace
        return Units(inputs, tuple(layers), gap, trace, held)


def _usual_trace(code: ActionCode) -> float:
    """Estimates of the best action err upwards, by more with each component of a `Box`.

    A larger λ leans less on those estimates, but lets in more of the noise of exploration.
    """
    return float(np.clip(1 - (2 / len(code.levels)) ** 2, *_TRACES)) if code.ordered else _TRACE


def _hides_state(units: "Units", sample: Sample) -> bool:
    assert sample.whole is not None and sample.actions is not None
    batch = sample.whole[-hidden_state.ROWS :]
    codes = ActionCode.of(sample.actions).encode(sample.actions.indices(batch.actions))
    known = np.hstack([units.transform(batch.flat_observations), codes])
    return len(batch) == hidden_state.ROWS and hidden_state.hides_state(batch, known)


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
class Units(FeatureMap):
    """The networks, with the `gap` and `trace` of their targets.

    The `inputs` were fitted when there were `scaled_on` transitions. The `predictor` is a second
    last layer, for training alone.
    """

    compact: ClassVar[bool] = True

    inputs: Inputs
    layers: tuple[Array, ...]
    gap: float
    trace: float
    scaled_on: int
    predictor: Array = field(default_factory=lambda: np.zeros(0))

    @property
    def width(self) -> int:
        """How many units each twin has."""
        return int(self.layers[-1].shape[1] - 1)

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


def _rescaled(units: Units, x: Array, inputs: Inputs, held: int) -> Units:
    """The same networks on other inputs, as nearly as least squares on rows `x` can make them."""
    old, new = (
        np.column_stack([each.portable(x), np.ones(len(x))]) for each in (units.inputs, inputs)
    )
    gram = new.T @ new + 1e-3 * np.eye(new.shape[1])
    first = linalg.solve(gram, new.T @ old, assume_a="pos") @ units.layers[0]
    layers = np.ascontiguousarray(first, np.float32), *units.layers[1:]
    return replace(units, inputs=inputs, layers=layers, scaled_on=held)
