"""A basis that is learned from the data: the last hidden layer of twin networks."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy import linalg

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import Actions
from sparse_lspi.features.base import Sample
from sparse_lspi.features.layouts.action_code import ActionCode
from sparse_lspi.features.learned.inputs import Inputs
from sparse_lspi.features.learned.joint import JointUnits, code_size
from sparse_lspi.features.learned.units import Networks, Units
from sparse_lspi.limits import make_counts
from sparse_lspi.networks.network import random_layers

_RESCALED_AT = 1.25  # Times the transitions that the inputs were last fitted to.


@dataclass(frozen=True)
class Learned:
    """Features that a small network learns from the agent's own targets, between rounds.

    The evaluator then chooses the weights, starting from the network's own estimate.

    Args:
        units: The width of each hidden layer.
        layers: How many hidden layers there are.
        updates: Gradient steps for each new transition, up to 20,000 at a time.
        trace: The λ of the λ-returns that the network is fitted to. By default the data choose it.

    >>> from sparse_lspi import LSPI
    >>> agent = LSPI("CartPole-v1", Learned(units=16), seed=0).learn(600)
    >>> agent.selected_features()[0].name
    'network value'
    """

    factors_actions: ClassVar[bool] = True
    admits_inputs: ClassVar[bool] = True

    units: int = 128
    layers: int = 2
    updates: float = 1.0
    trace: float | None = None

    def __post_init__(self) -> None:
        make_counts(self, "units", "layers")
        if not (0 < self.updates < np.inf and 0 <= (self.trace or 0) < 1):
            raise ValueError("updates must be above 0, and trace at least 0 and below 1")

    def fit(self, sample: Sample) -> Networks:
        """The networks so far, or new ones, on inputs that suit the sample."""
        if sample.actions is None:
            raise ValueError("a learned basis needs transitions and their action space")
        networks, held = sample.previous, sum(map(len, sample.batches))
        kind = Units if isinstance(sample.actions, Actions) else JointUnits
        if not isinstance(networks, kind) or networks.width != self.units:
            networks = self._start(sample, ActionCode.of(sample.actions), held)
        elif held >= _RESCALED_AT * networks.scaled_on or _reads_others(networks, sample):
            networks = _rescaled(networks, sample.x, _inputs(sample), held)
        trace = networks.trace if self.trace is None else self.trace
        return replace(networks, trace=trace, adapts=self.trace is None, updates=self.updates)

    def _start(self, sample: Sample, code: ActionCode, held: int) -> Networks:
        inputs, hidden = _inputs(sample), [self.units] * self.layers
        read = inputs.portable(sample.x[:1]).shape[1]
        if isinstance(sample.actions, Actions):
            outputs = 1 if sample.coordinates.action_rows else code.size
            return Units(
                inputs, random_layers([read, *hidden, outputs], sample.rng), scaled_on=held
            )
        size = code_size(code.levels)
        layers = random_layers([size + read, *hidden, 1], sample.rng)
        proposer = random_layers([read, *hidden, size], sample.rng, copies=1)
        return JointUnits(inputs, layers, scaled_on=held, proposer=proposer, levels=code.levels)


def _inputs(sample: Sample) -> Inputs:
    return Inputs.of(sample.x, sample.coordinates, sample.admitted)


def _reads_others(networks: Networks, sample: Sample) -> bool:
    read = networks.columns_read
    return read is not None and not np.array_equal(read, sample.columns)


def _rescaled(networks: Networks, x: Array, inputs: Inputs, held: int) -> Networks:
    """The same networks on other inputs, as nearly as least squares on rows `x` can make them."""
    old, new = (
        np.column_stack([each.portable(x), np.ones(len(x))]) for each in (networks.inputs, inputs)
    )
    change = linalg.solve(new.T @ new + 1e-3 * np.eye(new.shape[1]), new.T @ old, assume_a="pos")

    def moved(first: Array, *rest: Array) -> tuple[Array, ...]:
        of_action, of_state = np.split(first, [-old.shape[1]], axis=1)
        return np.concatenate([of_action, change @ of_state], axis=1, dtype=np.float32), *rest

    if isinstance(networks, JointUnits):
        networks = replace(networks, proposer=moved(*networks.proposer))
    return replace(networks, inputs=inputs, layers=moved(*networks.layers), scaled_on=held)
