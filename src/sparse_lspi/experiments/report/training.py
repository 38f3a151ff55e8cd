"""The picture that a training run leaves in its folder."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sparse_lspi.agent.progress import Round
from sparse_lspi.data.actions import Actions, AnyActions
from sparse_lspi.experiments.report.drawing import COLOURS, legend, picture, shortened
from sparse_lspi.experiments.training.testing import Outcome
from sparse_lspi.offline.verdict import Verdict

_GREY = "#999999"
_ACTIONS_SHOWN = 8


def draw_learning(
    path: Path, title: str, rounds: Sequence[Round], test: Outcome | None = None
) -> None:
    """The greedy policy's return, and behind it that of the episodes with random actions."""
    curves: Any = (
        ("greedy_return", "Greedy policy", {"color": COLOURS[0], "marker": "o", "zorder": 3}),
        ("mean_return", "While exploring", {"color": _GREY, "marker": ".", "lw": 1}),
    )
    with picture([path], title, "Environment steps", "Mean return") as axes:
        lines = {}
        for name, label, style in curves:
            points = [(r.steps, y) for r in rounds if not math.isnan(y := getattr(r, name))]
            if points:
                (lines[label],) = axes.plot(*zip(*points, strict=True), ms=3, **style)
        if test is not None and rounds:
            mean, error = test.agent.mean, test.agent.standard_error
            look: Any = {"color": COLOURS[1], "marker": "D", "ls": "", "zorder": 4}
            lines["Saved agent, tested"] = axes.errorbar(rounds[-1].steps, mean, error, **look)[0]
            lines["Random play"] = axes.axhline(test.random.mean, color="black", ls=":", lw=1)
        axes.set_xlim(left=0)
        legend(axes, lines)


def draw_verdict(path: Path, title: str, verdict: Verdict, actions: AnyActions) -> None:
    """The logger's value and the policy's, and below them how often each takes each action."""
    names, colours = ("Logger", "New policy"), (_GREY, COLOURS[0])
    with picture([path], title, "Discounted value, with its 95% interval", "") as axes:
        for row, value in enumerate((verdict.logger, verdict.policy)):
            axes.plot([value.low, value.high], [row, row], color=colours[row], lw=2, marker="|")
            axes.plot(value.value, row, "o", color=colours[row])
        axes.set(yticks=(0, 1), yticklabels=names, ylim=(1.6, -0.6))
        axes.locator_params("x", nbins=5)
        finding = f"{'Clear' if verdict.clear else 'No clear'} gain: {verdict.gain}"
        axes.set_title(f"{finding}\n{verdict.differs:.0%} of the decisions differ", size="medium")
        if verdict.changes is None or not isinstance(actions, Actions):
            return
        shares = np.array([verdict.changes.sum(1), verdict.changes.sum(0)]) / verdict.changes.sum()
        shown = np.argsort(-shares.sum(0), kind="stable")[:_ACTIONS_SHOWN]
        grid, rows = axes.figure.add_gridspec(2, 1, height_ratios=(2, 3)), np.arange(len(shown))
        axes.set_subplotspec(grid[0])
        below = axes.figure.add_subplot(grid[1], xlabel="Share of the logged decisions")
        bars = {
            name: below.barh(rows + 0.4 * i - 0.2, shares[i, shown], 0.4, color=colours[i])
            for i, name in enumerate(names)
        }
        below.set_yticks(rows, [shortened(actions.name(action), 24) for action in shown])
        below.xaxis.set_major_formatter("{x:.0%}")
        below.invert_yaxis()
        legend(below, bars)
