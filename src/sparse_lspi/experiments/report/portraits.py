"""Pictures of what an agent has learned: its policy, and what its formulas are worth."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from sparse_lspi.agent.inspection.importance import indices_in
from sparse_lspi.agent.lspi import LSPI
from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import Actions
from sparse_lspi.experiments.report.drawing import COLOURS, legend, picture, shortened
from sparse_lspi.explain.simplify import Simplified
from sparse_lspi.explain.summary import MOST_COLOURS, Axis, amounts_of, grid_importance, policy_over

_MOST_BARS, _MOST_TICKS, _LONGEST_NAME = 15, 20, 28
_SHARE = "Share in the decisions"


def draw_policy(path: Path, agent: LSPI, shares: dict[str, float]) -> None:
    """The policy over its two main inputs; for a grid or for `ActionRows`, the inputs' `shares`."""
    coordinates = agent.seen.coordinates
    if (cells := grid_importance(coordinates, shares)) is not None:
        _draw_cells(path, cells)
    elif coordinates.action_rows:
        _draw_bars(path, dict(list(shares.items())[:_MOST_BARS]))
    else:
        _draw_map(path, agent, shares)


def draw_formulas(path: Path, found: Simplified) -> None:
    """The score of the best formula of each length, beside the agent's."""
    title = "What each number of terms is worth, with 95% intervals"
    with picture([path], title, "Terms", found.measure.capitalize()) as axes:
        scores = np.array(
            [(s.value, s.value - s.low, s.high - s.value) for s in found.curve.values()]
        )
        axes.axhspan(found.original.low, found.original.high, color="black", alpha=0.1, linewidth=0)
        line = axes.axhline(found.original.value, color="black", linestyle="--", linewidth=1)
        curve = axes.errorbar(
            list(found.curve),
            scores[:, 0],
            scores[:, 1:].T,
            color=COLOURS[0],
            marker="o",
            elinewidth=0.8,
        )
        ring = axes.scatter([found.terms], [found.score.value], 200, "none", edgecolors=COLOURS[1])
        axes.set_xlim(0, 1.05 * max(found.curve) + 0.5)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        legend(axes, {"the agent": line, "formulas": curve, "the one kept": ring})


def _draw_cells(path: Path, cells: Array) -> None:
    with picture([path], "The cells that the agent decides by", "Column", "Row") as axes:
        image = axes.imshow(cells, cmap="Blues", vmin=0)
        axes.figure.colorbar(image, label=_SHARE, format=PercentFormatter(1))
        axes.grid(visible=False)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(integer=True))


def _draw_bars(path: Path, shares: dict[str, float]) -> None:
    with picture([path], "The inputs that the agent decides by", _SHARE, "") as axes:
        places, names = -np.arange(len(shares)), [shortened(n, _LONGEST_NAME) for n in shares]
        axes.barh(places, list(shares.values()), color=COLOURS[0], tick_label=names)
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.xaxis.set_major_formatter(PercentFormatter(1))


def _draw_map(path: Path, agent: LSPI, shares: dict[str, float]) -> None:
    states, actions = agent.typical_states(), agent.actions
    sides = [Axis.of(name, agent.seen.coordinates, states) for name in list(shares)[:2]]
    (mapped, visited), seen = (
        policy_over(agent, states, sides),
        indices_in(agent.greedy_policy, states),
    )
    labels = [f"{shortened(side.name, _LONGEST_NAME)} ({shares[side.name]:.0%})" for side in sides]
    title = "The usual action, with typical states as dots"
    with picture([path], title, *[*labels, ""][:2]) as axes:
        style: dict[str, Any] = {}
        if amounts := amounts_of(actions, np.concatenate([seen, *mapped])):
            name, values = amounts
            dots, cells = values[: len(seen)], values[len(seen) :].reshape(len(mapped), -1)
            colours = np.where(visited, cells.mean(axis=1), np.nan)
            style = {"cmap": "viridis", "vmin": dots.min(), "vmax": dots.max()}
        else:
            if isinstance(actions, Actions):
                names = [f"action {actions.name(k)}" for k in range(actions.size)]
            else:
                main = int(np.where(actions.ordered, -1, seen.std(axis=0)).argmax())
                mapped, seen = mapped[..., main], seen[:, main]
                names = [f"{actions.names[main]}={k}" for k in actions.category_names(main)]
            colours = np.ones((len(mapped), 4))
            colours[visited], dots = _by_action(axes, mapped[visited], seen, names)
        edges = [*(_edges(side.places) for side in sides), np.array([-0.5, 0.5])][:2]
        colours = colours.reshape(len(edges[0]) - 1, len(edges[1]) - 1, *colours.shape[1:])
        mesh = axes.pcolormesh(*edges, colours.swapaxes(0, 1), rasterized=True, **style)
        jitter = np.random.default_rng(0).uniform(-0.3, 0.3, (2, len(states)))
        for row, side in zip(jitter, sides, strict=False):
            row[:] = side.seen + row * (side.seen % 1 == 0).all()
        axes.scatter(jitter[0], jitter[1], 7, dots, edgecolors="#333333", linewidths=0.2, **style)
        axes.set(xlim=edges[0][[0, -1]], ylim=edges[1][[0, -1]])
        axes.grid(visible=False)
        _mark(axes, sides)
        if style:
            axes.figure.colorbar(mesh, label=name)


def _by_action(axes: Axes, mapped: Array, seen: Array, names: list[str]) -> tuple[Array, Array]:
    """The colour of each cell's commonest action and of each state's, with their legend."""
    mapped, seen = mapped.astype(int), seen.astype(int)
    usual = np.array([np.bincount(cell).argmax() for cell in mapped])
    present, counts = np.unique(np.append(usual, seen), return_counts=True)
    named = np.sort(present[np.argsort(-counts, kind="stable")[:MOST_COLOURS]])
    table = to_rgba_array(["#999999"] * (present.max() + 1))
    table[named] = to_rgba_array(COLOURS[: len(named)])
    entries = {names[index]: Patch(color=table[index]) for index in named.tolist()}
    legend(
        axes, entries | ({"others": Patch(color="#999999")} if len(named) < len(present) else {})
    )
    return 0.65 + 0.35 * table[usual], table[seen]


def _edges(places: Array) -> Array:
    half = np.diff(places) / 2 if len(places) > 1 else np.array([0.5])
    return np.concatenate([places[:1] - half[0], places[:-1] + half, places[-1:] + half[-1]])


def _mark(axes: Axes, sides: list[Axis]) -> None:
    axes.yaxis.set_visible(len(sides) > 1)
    for axis, side in zip((axes.xaxis, axes.yaxis), sides, strict=False):
        if side.labels:
            every = 1 + len(side.labels) // _MOST_TICKS
            names = [shortened(label, _LONGEST_NAME // 2) for label in side.labels[::every]]
            turned = axis is axes.xaxis and len(names) > 5
            axis.set_ticks(side.places[::every], names, rotation=90 * turned)
        elif (side.places % 1 == 0).all():
            axis.set_major_locator(MaxNLocator(integer=True))
