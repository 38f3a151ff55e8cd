"""The picture that a training run leaves in its folder."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sparse_lspi.agent.progress import Round
from sparse_lspi.experiments.report.drawing import COLOURS, legend, picture


def draw_learning(path: Path, title: str, rounds: Sequence[Round]) -> None:
    """The greedy policy's return, and behind it that of the episodes with random actions."""
    curves: Any = (
        ("greedy_return", "Greedy policy", {"color": COLOURS[0], "marker": "o", "zorder": 3}),
        ("mean_return", "While exploring", {"color": "#999999", "marker": ".", "lw": 1}),
    )
    with picture([path], title, "Environment steps", "Mean return") as axes:
        lines = {}
        for name, label, style in curves:
            points = [(r.steps, y) for r in rounds if not math.isnan(y := getattr(r, name))]
            if points:
                (lines[label],) = axes.plot(*zip(*points, strict=True), ms=3, **style)
        axes.set_xlim(left=0)
        legend(axes, lines)
