"""From runs to a verdict: who is ahead on each problem, and whether the seeds can show it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from sparse_lspi.digits import short_number
from sparse_lspi.experiments.study import intervals
from sparse_lspi.experiments.study.intervals import FEWEST_SEEDS
from sparse_lspi.experiments.study.results import HELD_OUT, OFF_POLICY, Result
from sparse_lspi.offline.interval import Interval

COLUMNS = (
    *("Evaluator", "Mean", "Interquartile mean", "Against the leader", "Failed"),
    *("Features kept", "Solves", "Not converged", "Fit (s)"),
)
_RATES = {"Succeeded": "success_rate", "Terminated": "terminated_rate"}
_OUTCOMES = _RATES | {"Length": "mean_length"}


@dataclass(frozen=True)
class Standing:
    """One evaluator's runs in a contest. The estimates cover the runs that finished."""

    evaluator: str
    runs: tuple[Result, ...]
    mean: Interval | None
    interquartile_mean: Interval | None
    difference: Interval | None
    """This evaluator's score minus the leader's, over the seeds on which both finished."""
    behind: bool
    """Whether the whole interval of that difference favours the leader."""

    @property
    def failures(self) -> int:
        return len(self.runs) - len(_scores(self.runs))

    def median(self, column: str) -> float | None:
        values = [value for run in self.runs if (value := getattr(run, column)) is not None]
        return median(values) if values else None

    def outcomes(self) -> dict[str, str]:
        """The means over the runs of what the test episodes showed beside their returns."""
        found = defaultdict[str, list[float]](list)
        for run in self.runs:
            own = {heading: getattr(run, name) for heading, name in _OUTCOMES.items()}
            own |= {f"{name} ({of})": v for name in run.info for of, v in run.info[name].items()}
            for heading, value in own.items():
                found[heading] += [] if value is None else [value]
        return {
            heading: f"{fmean(values):.0%}" if heading in _RATES else short_number(fmean(values))
            for heading, values in found.items()
            if values
        }

    def row(self) -> list[str]:
        """The text under each of `COLUMNS`."""
        estimates = self.mean, self.interquartile_mean, self.difference
        kept, iterations, seconds = (
            "-" if (value := self.median(column)) is None else short_number(value)
            for column in ("features_kept", "iterations", "fit_seconds")
        )
        return [
            self.evaluator + " (baseline)" * self.runs[0].baseline,
            *map(_cell, estimates),
            f"{self.failures}/{len(self.runs)}",
            *(kept, iterations, str(sum(run.unconverged or 0 for run in self.runs)), seconds),
        ]


@dataclass(frozen=True)
class Contest:
    """The evaluators on one problem at one point of the sweeps, leader first."""

    problem: str
    steps: int | None
    noise: int
    penalty: float | None
    standings: tuple[Standing, ...]

    @property
    def title(self) -> str:
        return self.describe()

    def describe(self, without: str = "") -> str:
        """The problem and the point of the sweeps, leaving out the one named."""
        parts = {
            "problem": self.problem,
            "steps": self.steps and f"{self.steps:,} steps",
            "noise": self.noise and f"{self.noise:,} noise dimensions",
            "penalty": self.penalty is not None and f"penalty {self.penalty:g}",
        }
        return ", ".join(str(text) for name, text in parts.items() if text and name != without)

    @property
    def measure(self) -> str:
        return next((run.measure for run in self.standings[0].runs if run.measure), "score")

    def outcomes(self) -> list[list[str]]:
        """A table of the test episodes, headings first; empty if none were played."""
        cells = {each.evaluator: each.outcomes() for each in self.standings}
        headings = dict.fromkeys(heading for row in cells.values() for heading in row)
        rows = [[name, *(row.get(h, "-") for h in headings)] for name, row in cells.items()]
        return [["Test episodes", *headings], *rows] if headings else []

    @property
    def winner(self) -> str | None:
        """The evaluator that never failed and is clearly ahead of each one that has a score."""
        leader, behind, level = self._split()
        return leader.evaluator if behind and not level and not leader.failures else None

    @property
    def verdict(self) -> str:
        leader, behind, level = self._split()
        if leader.mean is None:
            return "Every run failed."
        if self.winner:
            text = f"{leader.evaluator} wins: it is ahead of {_listed(behind)}."
        elif not behind and not level:
            text = f"Only {leader.evaluator} has a score, so there is nothing to compare."
        elif len(leader.runs) < FEWEST_SEEDS:
            text = f"No winner: a comparison needs at least {FEWEST_SEEDS} seeds."
        else:
            claims = [f"cannot be told apart from {_listed(level)}"] if level else []
            claims += [f"is ahead of {_listed(behind)}"] if behind else []
            text = f"No winner: {leader.evaluator} {', but '.join(claims)}."
        return text + "".join(
            f" {each.evaluator} failed in {each.failures} of {len(each.runs)} runs."
            for each in self.standings
            if each.failures
        )

    def _split(self) -> tuple[Standing, list[str], list[str]]:
        leader, *others = self.standings
        behind = [other.evaluator for other in others if other.behind]
        level = [other.evaluator for other in others if other.mean and not other.behind]
        return leader, behind, level


def contests(results: Sequence[Result], higher_is_better: bool) -> list[Contest]:
    """Groups the runs. One with no penalty or steps to set enters at every point of that sweep."""
    tunable = {run.evaluator for run in results if run.penalty is not None}
    swept = list(dict.fromkeys(run.penalty for run in results if run.evaluator in tunable))
    found = []
    points = ((run.problem, run.steps, run.noise) for run in results if not run.baseline)
    for problem, steps, noise in dict.fromkeys(points):
        for penalty in swept or [None]:
            runs = [
                run
                for run in results
                if (run.problem, run.noise) == (problem, noise)
                and (run.steps == steps or run.baseline)
                and (run.penalty == penalty or run.evaluator not in tunable)
            ]
            standings = _standings(runs, higher_is_better)
            found.append(Contest(problem, steps, noise, penalty, standings))
    return found


def _standings(results: list[Result], higher_is_better: bool) -> tuple[Standing, ...]:
    names = dict.fromkeys(run.evaluator for run in results)
    runs = {name: tuple(run for run in results if run.evaluator == name) for name in names}
    scores = {name: _scores(runs[name]) for name in names}
    means = {name: intervals.mean([*scores[name].values()]) for name in names if scores[name]}
    order = sorted(means, key=lambda name: means[name].value, reverse=higher_is_better)
    order += [name for name in names if name not in means]
    overlap = HELD_OUT / (1 - HELD_OUT) * any(run.measure == OFF_POLICY for run in results)
    standings = []
    for name in order:
        own, leader = scores[name], scores[order[0]]
        shared = [seed for seed in own if seed in leader and name != order[0]]
        pairs = [own[seed] for seed in shared], [leader[seed] for seed in shared]
        middle = intervals.interquartile_mean([*own.values()]) if own else None
        difference = intervals.paired_difference(*pairs, overlap) if shared else None
        behind = difference is not None and (
            difference.high < 0 if higher_is_better else difference.low > 0
        )
        standings.append(Standing(name, runs[name], means.get(name), middle, difference, behind))
    return tuple(standings)


def _cell(estimate: Interval | None) -> str:
    if estimate is None:
        return "-"
    value, low, high = map(short_number, (estimate.value, estimate.low, estimate.high))
    return f"{value} [{low}, {high}]" if math.isfinite(estimate.low) else value


def _scores(runs: Iterable[Result]) -> dict[int, float]:
    return {run.seed: run.score for run in runs if run.score is not None}


def _listed(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
