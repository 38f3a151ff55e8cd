"""The picture that a training run leaves in its folder."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sparse_lspi.agent.inspection.importance import indices_in
from sparse_lspi.agent.inspection.states import States
from sparse_lspi.agent.lspi import LSPI
from sparse_lspi.agent.progress import Round
from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import Actions
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.experiments.report.drawing import COLOURS, legend, picture, shortened
from sparse_lspi.experiments.training.testing import Outcome, mean_and_error
from sparse_lspi.explain.summary import amounts_of
from sparse_lspi.offline.verdict import Verdict

_GREY = "#999999"
_SIDES = _GREY, COLOURS[0], COLOURS[1]
_ACTIONS_SHOWN, _ROWS_SHOWN, _BINS = 8, 5000, 20


def draw_learning(
    path: Path, title: str, rounds: Sequence[Round], test: Outcome | None = None
) -> None:
    """The greedy policy's return, and behind it that of the episodes with random actions.

    Episodes that were cut are drawn only if no check had whole ones, and then alone.
    """
    checked = [r for r in rounds if not math.isnan(r.greedy_return)]
    cut = bool(checked) and all(r.cut for r in checked)
    greedy = [(r.steps, r.greedy_return) for r in checked if r.cut == cut]
    exploring = [(r.steps, r.mean_return) for r in rounds if not (cut or math.isnan(r.mean_return))]
    curves: Any = (
        (greedy, "Greedy policy", {"color": COLOURS[0], "marker": "o", "zorder": 3}),
        (exploring, "While exploring", {"color": _GREY, "marker": ".", "lw": 1}),
    )
    measure = "Mean return of cut episodes" if cut else "Mean return"
    with picture([path], title, "Environment steps", measure) as axes:
        lines = {}
        for points, label, style in curves:
            if points:
                (lines[label],) = axes.plot(*zip(*points, strict=True), ms=3, **style)
        if test is not None and rounds:
            own = test.agent
            look: Any = {"color": COLOURS[1], "marker": "D", "ls": "", "zorder": 4}
            if cut or own.capped:
                length = f" in at most {own.max_steps:,} steps" * bool(own.capped)
                axes.set_title(f"Saved agent, tested: {mean_and_error(own)}{length}", size="medium")
            else:
                point = rounds[-1].steps, own.mean, own.standard_error
                lines["Saved agent, tested"] = axes.errorbar(*point, **look)[0]
            if not (cut or test.random.capped):
                lines["Random play"] = axes.axhline(test.random.mean, color="black", ls=":", lw=1)
        axes.set_xlim(left=0)
        legend(axes, lines)


def draw_verdict(path: Path, title: str, verdict: Verdict, agent: LSPI, log: Transitions) -> None:
    """The values of the logger, the policy and its rival, and below them what the first two do."""
    values = {"Logger": verdict.logger, "New policy": verdict.policy}
    if verdict.constant is not None:
        values["Best constant"] = verdict.constant.value
    with picture([path], title, "Discounted value, with its 95% interval", "") as axes:
        for row, (value, colour) in enumerate(zip(values.values(), _SIDES, strict=False)):
            axes.plot([value.low, value.high], [row, row], color=colour, lw=2, marker="|")
            axes.plot(value.value, row, "o", color=colour)
        axes.set(yticks=range(len(values)), yticklabels=values, ylim=(len(values) - 0.4, -0.6))
        axes.locator_params("x", nbins=5)
        finding = f"{'Clear' if verdict.clear else 'No clear'} gain: {verdict.gain}"
        axes.set_title(f"{finding}\n{verdict.differs:.0%} of the decisions differ", size="medium")
        actions, rows = agent.actions, agent.problem.read(log[:: 1 + len(log) // _ROWS_SHOWN])
        taken = actions.indices(rows.actions), indices_in(agent.greedy_policy, States.of(rows))
        amounts = amounts_of(actions, np.stack(taken))
        if amounts is None and verdict.changes is None:
            return
        grid = axes.figure.add_gridspec(2, 1, height_ratios=(2, 3))
        axes.set_subplotspec(grid[0])
        below = axes.figure.add_subplot(grid[1])
        if amounts is not None:
            bars = _draw_amounts(below, *amounts)
        elif verdict.changes is not None and isinstance(actions, Actions):
            bars = _draw_shares(below, verdict.changes, actions)
        legend(below, dict(zip(values, bars, strict=False)))


def _draw_amounts(axes: Axes, name: str, amounts: Array) -> list[Any]:
    weights = np.full(amounts.T.shape, 1 / amounts.shape[1])
    axes.set(xlabel=shortened(name, 24), ylabel="Share")
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.locator_params("x", nbins=5)
    bars: Any = axes.hist(amounts.T, _BINS, weights=weights, color=_SIDES[:2])[2]
    return list(bars)


def _draw_shares(axes: Axes, changes: Array, actions: Actions) -> list[Any]:
    shares = np.array([changes.sum(1), changes.sum(0)]) / changes.sum()
    shown = np.argsort(-shares.sum(0), kind="stable")[:_ACTIONS_SHOWN]
    rows = np.arange(len(shown))
    axes.set_yticks(rows, [shortened(actions.name(action), 24) for action in shown])
    axes.set_xlabel("Share of the logged decisions")
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.invert_yaxis()
    return [axes.barh(rows + 0.4 * i - 0.2, shares[i, shown], 0.4, color=_SIDES[i]) for i in (0, 1)]
