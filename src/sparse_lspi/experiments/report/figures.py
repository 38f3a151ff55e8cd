"""The figures of a comparison. An evaluator has the same colour and marker in all of them."""

import itertools
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sparse_lspi.experiments.report.drawing import (
    COLOURS,
    draw_path,
    legend,
    logarithmic,
    picture,
    shortened,
)
from sparse_lspi.experiments.study import intervals
from sparse_lspi.experiments.study.standings import Contest, Standing
from sparse_lspi.offline.interval import Interval

_MARKERS = "os^Dv<>PX*hpdH"
_SWEEPS = {"penalty": "Penalty", "steps": "Transitions", "noise": "Noise dimensions"}
_OWN_FILE = re.compile(rf"(scores|curves|time|paths|{'|'.join(_SWEEPS)})-\d+\.(svg|pdf)")
_CURVE_POINTS = 40


@dataclass(frozen=True)
class Drawn:
    """A figure on disk as an SVG file, with a PDF of the same name beside it."""

    section: str
    title: str
    svg: Path


class Figures:
    """Draws into a folder, and lists what it drew in `drawn`."""

    def __init__(self, folder: Path, evaluators: Sequence[str]) -> None:
        self._folder = folder
        self.colours = dict(zip(evaluators, itertools.cycle(COLOURS)))
        self._markers = dict(zip(evaluators, itertools.cycle(_MARKERS)))
        self._shade = min(0.15, 0.6 / len(evaluators))  # Many dark bands would hide the lines.
        self.drawn: list[Drawn] = []

    def draw(self, contests: Sequence[Contest]) -> None:
        for old in drawn_in(self._folder):
            old.unlink()
        scored = [contest for contest in contests if contest.standings[0].mean]
        for axis in _SWEEPS:
            self._sweeps(axis, scored)
        for contest in _middle_penalty(scored):
            self._scores(contest)
            self._learning_curves(contest)
            self._time_and_quality(contest)
        # A path covers every penalty, so one contest for each problem is enough.
        for contest in {contest.problem: contest for contest in _middle_penalty(scored)}.values():
            self._paths(contest)

    def _scores(self, contest: Contest) -> None:
        with self._picture("scores", contest.title, contest.measure.capitalize(), "") as axes:
            for row, each in enumerate(contest.standings):
                scores = [run.score for run in each.runs if run.score is not None]
                spread = row + np.linspace(0.15, 0.35, len(scores))
                axes.plot(scores, spread, **self._look(each), ls="", ms=3, alpha=0.5)
                if each.mean:
                    axes.errorbar(each.mean.value, row, xerr=_bar(each), **self._look(each))
            labels = [shortened(each.evaluator, 24) for each in contest.standings]
            axes.set_yticks(range(len(labels)), labels)
            axes.set_ylim(len(labels) - 0.4, -0.5)

    def _learning_curves(self, contest: Contest) -> None:
        curves = {
            each.evaluator: [np.array(run.curve).T for run in each.runs if run.curve]
            for each in contest.standings
        }
        if not any(curves.values()):
            return
        with self._picture(
            "curves", contest.title, "Environment steps", "Mean return of the greedy policy"
        ) as axes:
            lines = {}
            for each in contest.standings:
                if own := curves[each.evaluator]:
                    # From where every seed has a return; a run that ended early keeps its last.
                    first, last = max(c[0, 0] for c in own), max(c[0, -1] for c in own)
                    grid = np.linspace(first, last, _CURVE_POINTS)
                    heights = np.array([np.interp(grid, *curve) for curve in own]).T
                    means = [intervals.mean(column) for column in heights]
                    lines[each.evaluator] = self._band(axes, each, grid, means, markevery=8)
                elif each.mean and each.runs[0].baseline:
                    colour = self.colours[each.evaluator]
                    lines[each.evaluator] = axes.axhline(each.mean.value, color=colour, ls="--")
            axes.set_xlim(left=0)
            legend(axes, lines)

    def _sweeps(self, axis: str, contests: Sequence[Contest]) -> None:
        others = [name for name in ("problem", *_SWEEPS) if name != axis]
        series: dict[tuple[Any, ...], list[Contest]] = {}
        for contest in contests:
            if getattr(contest, axis) is not None:
                series.setdefault(tuple(getattr(contest, n) for n in others), []).append(contest)
        for points in (points for points in series.values() if len(points) > 1):
            points.sort(key=lambda contest: getattr(contest, axis))
            title = points[0].describe(without=axis)
            with self._picture(axis, title, _SWEEPS[axis], points[0].measure.capitalize()) as axes:
                lines = {}
                for name in self.colours:
                    own = [(c, s) for c in points for s in c.standings if s.evaluator == name]
                    if known := [(getattr(c, axis), s.mean) for c, s in own if s.mean]:
                        lines[name] = self._band(axes, own[0][1], *zip(*known, strict=True))
                if getattr(points[0], axis) > 0:
                    logarithmic(axes.xaxis)
                legend(axes, lines)

    def _time_and_quality(self, contest: Contest) -> None:
        labels = "Seconds of CPU to fit (median)", contest.measure.capitalize()
        with self._picture("time", contest.title, *labels) as axes:
            points = {
                each.evaluator: axes.errorbar(
                    each.median("fit_seconds") or 0.0,
                    each.mean.value,
                    yerr=_bar(each),
                    **self._look(each),
                )[0]
                for each in contest.standings
                if each.mean and not each.runs[0].baseline
            }
            axes.set_xlim(left=0)
            legend(axes, points)

    def _paths(self, contest: Contest) -> None:
        for each in contest.standings:
            if run := next((run for run in each.runs if run.path_weights), None):
                title = f"{each.evaluator} on {contest.title}, seed {run.seed}"
                files, colour = self._files("paths", title), self.colours[each.evaluator]
                draw_path(files, title, run.path_penalties, run.path_weights, colour)

    def _band(self, axes: Axes, each: Standing, x: Any, y: Sequence[Interval], **style: Any) -> Any:
        low, high = [point.low for point in y], [point.high for point in y]
        axes.fill_between(x, low, high, color=self.colours[each.evaluator], alpha=self._shade, lw=0)
        return axes.plot(x, [point.value for point in y], **self._look(each), ms=4, **style)[0]

    def _look(self, each: Standing) -> dict[str, Any]:
        return {"color": self.colours[each.evaluator], "marker": self._markers[each.evaluator]}

    def _picture(self, section: str, title: str, *labels: str) -> AbstractContextManager[Axes]:
        return picture(self._files(section, title), title, *labels)

    def _files(self, section: str, title: str) -> list[Path]:
        number = 1 + sum(figure.section == section for figure in self.drawn)
        svg = self._folder / f"{section}-{number}.svg"
        self.drawn.append(Drawn(section, title, svg))
        return [svg, svg.with_suffix(".pdf")]


def drawn_in(folder: Path) -> list[Path]:
    """The figures of an earlier report, as against any files of the user's."""
    return [path for path in folder.glob("*") if _OWN_FILE.fullmatch(path.name)]


def _middle_penalty(contests: Sequence[Contest]) -> list[Contest]:
    """One penalty of a sweep stands for the rest: the automatic one, or else the middle one."""
    penalties = [contest.penalty for contest in contests]
    given = sorted({penalty for penalty in penalties if penalty is not None})
    shown = None if None in penalties or not given else given[len(given) // 2]
    return [contest for contest in contests if contest.penalty == shown]


def _bar(each: Standing) -> list[list[float]] | None:
    mean = each.mean
    if mean is None or not np.isfinite(mean.low):
        return None
    return [[max(0.0, mean.value - mean.low)], [max(0.0, mean.high - mean.value)]]
