"""The picture that a training run leaves in its folder."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sparse_lspi.agent.progress import Round
from sparse_lspi.data.actions import Actions, AnyActions
from sparse_lspi.experiments.report.drawing import COLOURS, legend, picture, shortened
from sparse_lspi.experiments.training.testing import Outcome, mean_and_error
from sparse_lspi.offline.verdict import Verdict

_GREY = "#999999"
_ACTIONS_SHOWN = 8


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
