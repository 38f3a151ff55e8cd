"""What an agent does, in numbers: how often it takes each action, and where."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from gymnasium.spaces import Box

from sparse_lspi.agent.inspection.importance import indices_in
from sparse_lspi.agent.inspection.states import States
from sparse_lspi.agent.lspi import LSPI
from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import Actions, AnyActions
from sparse_lspi.data.reading import Structure
from sparse_lspi.data.spaces import Coordinates
from sparse_lspi.digits import distinct_numbers
from sparse_lspi.envs.labelled import Labels
from sparse_lspi.explain.formula import printable

MOST_COLOURS = 6
_NAMED = 12
_POINTS, _MOST_LEVELS, _NEIGHBOURS = 40, 500, 15
_FEW_VALUES, _ROWS_PER_VALUE = 12, 5
_NEAR = 0.35  # In standard deviations.


def action_shares(agent: LSPI) -> dict[str, float]:
    """How often the agent takes each action in its typical states, the most frequent first.

    Factored actions are counted by component, and an amount by the third of its range.
    """
    actions, chosen = agent.actions, indices_in(agent.greedy_policy, agent.typical_states())
    if isinstance(actions, Actions):
        counted = np.bincount(chosen, minlength=actions.size) / len(chosen)
        return {
            actions.name(a): float(counted[a]) for a in np.argsort(-counted, kind="stable").tolist()
        }
    shares: dict[str, float] = {}
    for i, name in enumerate(actions.names):
        if actions.ordered[i]:
            ends = np.linspace(actions.low[i], actions.high[i], 4).round(9).tolist()
            labels = [f"{name} from {a} to {b}" for a, b in pairwise(distinct_numbers(ends))]
            parts = np.minimum(3 * chosen[:, i], 2)
        else:
            labels = [f"{name}={category}" for category in actions.category_names(i)]
            parts = chosen[:, i]
        counted = np.bincount(parts.astype(int), minlength=len(labels)) / len(chosen)
        shares |= dict(zip(labels, counted.tolist(), strict=True))
    return shares


def grid_importance(coordinates: Coordinates, shares: dict[str, float]) -> Array | None:
    """Each cell's share, over all its channels, if most of the importance lies in a grid."""
    for name, shape in () if coordinates.action_rows else _arrays(coordinates.structure):
        if len(shape) in (2, 3) and sum(side > 1 for side in shape) > 1:
            names = (f"{name or 'x'}[{','.join(map(str, at))}]" for at in np.ndindex(shape))
            cells = np.reshape([shares[cell] for cell in names], shape)
            if cells.ndim == 3:
                cells = cells.sum(
                    axis=0 if shape[0] < min(shape[1:]) and shape[1] == shape[2] else 2
                )
            if cells.sum() > 0.5:
                return cells
    return None


def _arrays(structure: Structure) -> list[tuple[str, tuple[int, ...]]]:
    kind, name, detail = structure
    if kind in ("dict", "tuple"):
        return [found for _, part in detail for found in _arrays(part)]
    return [(name, detail)] if kind == "array" else []


@dataclass(frozen=True, eq=False)
class Axis:
    """An input along one side of a picture.

    `settings` holds the input's `columns` at each of the `places`, and `seen` is the place of each
    typical state. A category has `labels`, and so has a number with few values.
    """

    name: str
    columns: list[int]
    places: Array
    settings: Array
    seen: Array
    labels: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, coordinates: Coordinates, states: States) -> "Axis":
        columns = coordinates.inputs[name]
        x = states.observations[:, columns].astype(float)
        if name in coordinates.labels:
            labels = tuple("missing" if v is None else str(v) for v in coordinates.labels[name])
            places = np.arange(len(labels))
            return cls(name, columns, places, np.eye(len(labels)), x.argmax(axis=1), labels)
        values, seen = np.unique(x, axis=0, return_inverse=True)
        if len(values) <= min(_FEW_VALUES, len(x) / _ROWS_PER_VALUE):
            texts = zip(distinct_numbers(values[:, 0].tolist(), 4), values[:, 1:], strict=True)
            labels = tuple("missing" if flag.any() else text for text, flag in texts)
            return cls(name, columns, np.arange(len(values)), values, seen.ravel(), labels)
        if not (x[:, 0] % 1).any():
            most = _MOST_LEVELS if len(coordinates.inputs) == 1 else _POINTS
            places = np.unique(np.rint(np.linspace(x[:, 0].min(), x[:, 0].max(), most)))
        else:
            low, high = np.quantile(x[:, 0], [0.005, 0.995])
            places = np.unique(np.linspace(low, high, _POINTS))
        return cls(name, columns, places, np.outer(places, np.eye(len(columns))[0]), x[:, 0])


def policy_over(agent: LSPI, states: States, axes: list[Axis]) -> tuple[Array, Array]:
    """The agent's choices at each combination of places, along the last axis but for components.

    The other inputs, and the masks, are those of the typical states that lie nearest. The flags
    mark the places that have such a state close by.
    """
    cells = np.indices([len(axis.places) for axis in axes]).reshape(len(axes), -1)
    distances = np.zeros((cells.shape[1], len(states)))
    for axis, at in zip(axes, cells, strict=True):
        offsets = axis.places[at, None] - axis.seen
        distances += offsets != 0 if axis.labels else (offsets / (axis.seen.std() or 1.0)) ** 2
    others = len(agent.seen.coordinates.inputs) > len(axes)
    nearest = np.argsort(distances, axis=1, kind="stable")[:, : _NEIGHBOURS if others else 1]
    found = []
    for rows in nearest.T:
        moved = States(states.observations[rows].astype(float), states[rows].masks)
        for axis, at in zip(axes, cells, strict=True):
            moved.observations[:, axis.columns] = axis.settings[at]
        found.append(indices_in(agent.greedy_policy, moved))
    return np.stack(found, axis=1), distances.min(axis=1) <= _NEAR**2


def amounts_of(actions: AnyActions, indices: Array) -> tuple[str, Array] | None:
    """The name and the values of the amount that varies most in these choices, if there is one.

    Listed numbers are amounts too, once they are too many to tell apart by colour.
    """
    if isinstance(actions, Actions):
        ordered = isinstance(actions.space, Box | Labels) and actions.table.dtype.kind in "fiu"
        single = ordered and actions.table.size == actions.size > MOST_COLOURS
        return ("action", actions.table.ravel()[indices]) if single else None
    main = int(indices.reshape(-1, actions.components).std(axis=0).argmax())
    low, high = actions.low[main], actions.high[main]
    amounts = low + (high - low) * indices[..., main]
    return (actions.names[main], amounts) if actions.ordered[main] else None


def inputs_in_words(agent: LSPI) -> str:
    """What the agent looks at, in the observation and in its memory."""
    offered, used = agent.problem.coordinates.inputs, agent.inputs
    present, past = ([name for name in used if (name in offered) == now] for now in (True, False))
    text = f"Uses {len(present):,} of {len(offered):,} inputs: {_some(present)}."
    if len(present) == len(offered):
        text = f"Uses all {len(offered):,} inputs." if len(offered) > 1 else "Uses its one input."
    return text + (f" Needs the past too: {_some(past)}." if past else "")


def _some(names: list[str]) -> str:
    shown, more = names[:_NAMED], len(names) - _NAMED
    return ", ".join(map(printable, shown)) + (f" and {more:,} more" if more > 0 else "") or "none"
