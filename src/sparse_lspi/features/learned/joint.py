"""Features of a state and an action together, for actions that are too many to list.

The twins read the action beside the state, so Q may have any shape in it. A third network proposes
an action, and the best of some candidates around that one is played. An action's `levels` count
each component's categories, and are 0 for an amount. What acts is written as functions of arrays,
so that it can be exported.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, ClassVar

import numpy as np

from sparse_lspi.arrays import Array, Vector
from sparse_lspi.data.pieces import in_pieces
from sparse_lspi.features.learned.units import Networks
from sparse_lspi.networks.network import Layers, hidden_units, outputs

DOUBT = 0.7
"""The best of many actions is largely the best of the errors, so a value is the twins' mean less
this many of their standard deviations (after Fujimoto, van Hoof & Meger 2018)."""
_DISTANCES = np.geomspace(0.02, 0.8, 6)  # Of the candidates, as shares of an amount's range.
_SWITCHES, _DOUBLE_SWITCHES, _CLIMBS = 64, 32, 3  # Candidates and rounds of them, for categories.


def code_of(levels: tuple[int, ...]) -> dict[str, Array]:
    """The components that are `amounts` and `categories`, and where the latter's flags start."""
    counts = np.array(levels)
    return {
        "amounts": np.flatnonzero(counts == 0),
        "categories": np.flatnonzero(counts),
        "starts": np.append(0, counts[counts > 0].cumsum()),
    }


def code_size(levels: tuple[int, ...]) -> int:
    return sum(max(count, 1) for count in levels)


def encode(indices: Array, amounts: Array, categories: Array, starts: Array) -> Array:
    """Each amount from −1 to 1, and the flags."""
    codes = np.zeros((*indices.shape[:-1], len(amounts) + starts[-1]), np.float32)
    codes[..., : len(amounts)] = 2 * indices[..., amounts] - 1
    if len(categories):
        flags = len(amounts) + starts[:-1] + indices[..., categories].astype(np.intp)
        np.put_along_axis(codes, flags, 1, axis=-1)
    return codes


def limits(legal: Array | None, flags: int) -> tuple[Array | None, Any, Any]:
    """From masks, which may go on with a log's ranges: the flags, and each amount's bounds."""
    if legal is None or legal.shape[1] == flags:
        return legal, 0.0, 1.0
    low, high = np.split(legal[:, flags:], 2, axis=1)
    return legal[:, :flags] > 0, low, high


def decode(
    found: Array, legal: Array | None, amounts: Array, categories: Array, starts: Array
) -> Array:
    """The legal action that a proposer's outputs stand for."""
    indices = np.empty((len(found), len(amounts) + len(categories)))
    (legal, low, high), logits = limits(legal, starts[-1]), found[:, len(amounts) :]
    positions = (1 + np.tanh(found[:, : len(amounts)])) / 2
    indices[:, amounts] = np.minimum(np.maximum(positions, low), high)
    logits = logits if legal is None else np.where(legal, logits, -np.inf)
    for at, component in enumerate(categories):
        indices[:, component] = logits[:, starts[at] : starts[at + 1]].argmax(axis=1)
    return indices


def doubted(twins: Array) -> Array:
    """One value from the two networks' values."""
    return np.asarray((twins[0] + twins[1] - DOUBT * np.abs(twins[0] - twins[1])) / 2)


def value_and_units(z: Array, codes: Array, layers: Layers) -> tuple[Array, Array]:
    """The networks' value and the first twin's units, for rows of inputs and of codes."""
    units, head = hidden_units(np.concatenate([codes, z], axis=1), layers[:-1]), layers[-1]
    return doubted((units @ head[:, :-1] + head[:, -1:])[:, :, 0]), units[0]


def action_values(
    z: Array, indices: Array, code: dict[str, Array], layers: Layers, weights: Vector
) -> Array:
    """Q by these weights, for one action a row."""
    value, units = value_and_units(z, encode(indices, **code), layers)
    return np.asarray(weights[0] + weights[1] * value + units @ weights[2:])


def best_candidates(
    z: Array,
    legal: Array | None,
    code: dict[str, Array],
    proposer: Layers,
    moves: Array,
    value: Callable[[Array, Array], Array],
) -> Array:
    """Climbs from the proposal by the best of the `moves`, the first of which is to stay."""
    best, rows = decode(outputs(z, proposer)[0], legal, **code), np.arange(len(z))
    amounts, categories, starts = code["amounts"], code["categories"], code["starts"]
    (legal, low, high), z = limits(legal, starts[-1]), z.repeat(len(moves), axis=0)
    for _ in range(_CLIMBS if len(categories) else 1):
        tried = best[:, None] + moves
        moved = tried[..., amounts].swapaxes(0, 1)
        tried[..., amounts] = np.minimum(np.maximum(moved, low), high).swapaxes(0, 1)
        if len(categories):
            chosen = tried[..., categories] % np.diff(starts)
            if legal is not None:
                allowed = legal[rows[:, None, None], starts[:-1] + chosen.astype(np.intp)]
                chosen = np.where(allowed, chosen, best[:, None, categories])
            tried[..., categories] = chosen
        picked = value(z, tried.reshape(len(z), -1)).reshape(len(rows), -1).argmax(axis=1)
        best = tried[rows, picked]
        if not picked.any():
            break
    return best


@cache
def moves_for(levels: tuple[int, ...]) -> Array:
    """Staying, moves of the amounts to near and far, and switches of one or two categories."""
    rng, counts = np.random.RandomState(0), np.array(levels)  # Its stream is fixed for good.
    moves = [np.zeros((1, len(levels)))]
    if not counts.all():
        steps = rng.standard_normal((len(_DISTANCES), len(levels))) * (counts == 0)
        steps *= _DISTANCES[:, None] / np.abs(steps).max(axis=1, keepdims=True)
        moves += [steps, -steps]
    switches = [(c, shift) for c, count in enumerate(levels) for shift in range(1, count)]
    if switches:
        components, shifts = rng.permutation(switches)[:_SWITCHES].T
        single = (components[:, None] == np.arange(len(levels))) * shifts[:, None]
        pairs = rng.permutation(np.argwhere(components[:, None] < components))[:_DOUBLE_SWITCHES]
        moves += [single, single[pairs].sum(axis=1)]
    return np.vstack(moves)


@dataclass(frozen=True, eq=False)
class JointUnits(Networks):
    """A constant, the networks' value, and the first twin's units.

    A row holds an observation and then an action's index. The twins read the action's code first.
    Exploration is scaled by `noise`.
    """

    proposer: tuple[Array, ...] = ()
    levels: tuple[int, ...] = ()
    noise: float = 1.0

    @cached_property
    def names(self) -> list[str]:
        return ["constant", "network value", *(f"unit {j}" for j in range(self.width))]

    @cached_property
    def start(self) -> Array:
        return np.eye(1, self.size, 1).ravel()

    @cached_property
    def code(self) -> dict[str, Array]:
        return code_of(self.levels)

    def transform(self, x: Array) -> Array:
        seen, indices = np.split(x, [-len(self.levels)], axis=1)
        return self.combine(self.inputs.portable(seen), indices)

    def combine(self, z: Array, indices: Array) -> Array:
        """The features, from the networks' inputs and an action for each row."""

        def features(z: Array, indices: Array) -> Array:
            found = value_and_units(z, encode(indices, **self.code), self.layers)
            return np.column_stack([np.ones(len(z)), *found])

        return in_pieces(features, z, indices)


@dataclass(frozen=True, eq=False)
class Search:
    """The `Chooser` of some `weights`. A state's scores are the networks' inputs."""

    additive: ClassVar[bool] = False

    units: JointUnits
    weights: Vector

    @property
    def ordered(self) -> bool:
        return not any(self.units.levels)

    @cached_property
    def best(self) -> Callable[[Array, Array | None], Array]:
        code, proposer, moves = self.units.code, self.units.proposer, moves_for(self.units.levels)
        return partial(
            best_candidates, code=code, proposer=proposer, moves=moves, value=self._value
        )

    def guess(self, z: Array, legal: Array | None) -> Array:
        return decode(outputs(z, self.units.proposer)[0], legal, **self.units.code)

    def value(self, z: Array, indices: Array) -> Array:
        return in_pieces(self._value, np.broadcast_to(z, (len(indices), z.shape[1])), indices)

    @cached_property
    def _value(self) -> Callable[[Array, Array], Array]:
        units = self.units
        return partial(action_values, code=units.code, layers=units.layers, weights=self.weights)
