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
from sparse_lspi.data.returns import later_errors
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.base import FeatureMap, Sample
from sparse_lspi.limits import make_counts
from sparse_lspi.networks.network import (
    Layers,
    Trainer,
    compiled_outputs,
    hidden_units,
    outputs,
    random_layers,
)

MOST_GAMMA = 0.96  # With a longer horizon, all safe rows have nearly the same risk.
NOISE = 4.0  # Errors are this many times their usual size in the rows that corrections act on.
_TRACE = 0.5
_ROWS_A_STEP = 256
_PACE, _LEAST_PACE = 2.0, 0.03
_MOST_RATIO = 30.0  # Of a target to its estimate.
_MOST_EXPONENT = 80.0  # In single precision.
_FIRST_PASSES = 50
_RIDGE = 0.1
_FIRST_LOG = -6.0  # Risk spreads back from the losses much faster than it fades.
_SMOOTHING = 0.05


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
        rng, batches = sample.rng, sample.batches
        forth = _whitening(sample.x)
        if isinstance(sample.previous, Risk):
            first, *rest = sample.previous.layers
            layers, passes = [np.linalg.solve(forth, first), *rest], self.passes
        else:
            sizes = [len(forth) - 1, self.units, -(-self.units // 2), 1]
            layers = [layer[:1] for layer in random_layers(sizes, rng)]
            layers[-1][:, -1], passes = _FIRST_LOG, _FIRST_PASSES
        trainer = Trainer(layers, _PACE * max(1 - sample.spent, _LEAST_PACE), _SMOOTHING)
        single = forth.astype(np.float32)
        for back in (*rng.integers(len(batches), size=passes - 1), -1):
            x = _taken(batches[back], sample)
            z = x @ single[:-1, :-1] + single[-1, :-1]
            _train(trainer, z, batches[back], min(sample.gamma, MOST_GAMMA), rng)
        first, *rest = trainer.layers
        return Risk(((forth @ first).astype(np.float32), *rest))


def losses(batch: Transitions) -> Transitions:
    """The batch with a reward of −1 where it terminates, and 0 elsewhere."""
    return batch.with_arrays(rewards=-1.0 * batch.terminated)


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


def _taken(batch: Transitions, sample: Sample) -> Array:
    """The row of each action taken."""
    assert sample.actions is not None
    rows = batch.observations.reshape(-1, sample.coordinates.size)
    first = np.arange(len(batch)) * sample.coordinates.action_rows
    return rows.take(first + sample.actions.indices(batch.actions), axis=0).astype(np.float32)


def _whitening(x: Array) -> Array:
    """The matrix that takes a row and a 1 to nearly uncorrelated columns of unit size, and a 1."""
    mean, spread = x.mean(axis=0, dtype=float), x.std(axis=0, dtype=float)
    spread[spread == 0] = 1.0
    u = (x - mean) / spread
    sizes, axes = np.linalg.eigh(u.T @ u / len(u))
    forth = np.eye(len(mean) + 1)
    forth[:-1, :-1] = (axes / np.sqrt(sizes + _RIDGE)) @ axes.T / spread[:, None]
    forth[-1, :-1] = -mean @ forth[:-1, :-1]
    return forth


def _train(
    trainer: Trainer, z: Array, batch: Transitions, gamma: float, rng: np.random.Generator
) -> None:
    """One pass towards the λ-returns of the actions that were taken."""
    values = -np.minimum(np.exp(compiled_outputs(z, trainer.layers)[0, :, 0], dtype=float), 1.0)
    ahead = np.where(batch.terminated, 0.0, values[batch.following])
    # The last row of an episode that was cut short is only bootstrapped from.
    known = batch.terminated | (batch.following >= 0)
    rewards = np.where(known, losses(batch).rewards, values - gamma * ahead)
    ahead += _TRACE * later_errors(batch.with_arrays(rewards=rewards), values, ahead, gamma, _TRACE)
    risks = -(rewards + gamma * ahead).astype(np.float32)[:, None]
    order = rng.permutation(np.flatnonzero(known))
    for at in range(0, len(order), _ROWS_A_STEP):
        rows = order[None, at : at + _ROWS_A_STEP]
        trainer.step(z[rows], partial(_slopes, risks[rows]))


def _slopes(risks: Array, logs: Array) -> Array:
    """The gradient of the gamma deviance, risk / estimate + log estimate, in the logarithm."""
    ratios = np.minimum(risks * np.exp(np.minimum(-logs, _MOST_EXPONENT)), _MOST_RATIO)
    return np.asarray((1 - ratios) / _ROWS_A_STEP)
