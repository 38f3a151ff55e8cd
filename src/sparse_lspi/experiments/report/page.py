"""The report of a comparison: one HTML file that needs nothing beside it."""

import base64
from collections import Counter
from collections.abc import Sequence
from importlib import metadata, resources
from pathlib import Path
from statistics import fmean

from jinja2 import Environment, StrictUndefined

from sparse_lspi.experiments.report.figures import Figures
from sparse_lspi.experiments.study.results import MEASURES, Result
from sparse_lspi.experiments.study.standings import COLUMNS, Contest, Standing

_SHOWN = 8


def render_report(
    folder: Path,
    results: Sequence[Result],
    contests: Sequence[Contest],
    *,
    notes: Sequence[str],
    command: str,
    recipe: str,
) -> str:
    """Draws the figures into `folder` and returns the page, with the figures inside it."""
    figures = Figures(folder, list(dict.fromkeys(result.evaluator for result in results)))
    figures.draw(contests)
    source = resources.files(__package__).joinpath("report.html.jinja").read_text(encoding="utf-8")
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    jinja.filters["recurring"] = _recurring
    return jinja.from_string(source).render(
        contests=contests,
        columns=COLUMNS,
        colours=figures.colours,
        figures=figures.drawn,
        embedded=lambda svg: base64.b64encode(svg.read_bytes()).decode(),
        inputs=_inputs,
        troubled=[result for result in results if result.failure or result.note],
        capped=sum(result.capped_episodes or 0 for result in results),
        method=_method(results),
        notes=notes,
        command=command,
        recipe=recipe,
        version=metadata.version("sparse-lspi"),
    )


def _method(results: Sequence[Result]) -> str:
    """What makes the comparison fair, in words."""
    scored = [result for result in results if not (result.failure or result.baseline)]
    parts = [f"On each problem all ran with the same seeds, from {results[0].seed} up."]
    if any(not result.batch for result in scored):
        parts.append("Online, each collected its own transitions within the same budget of steps.")
    if any(result.batch for result in scored):
        parts.append("On a fixed batch, all got the same transitions.")
    return " ".join([*parts, *dict.fromkeys(MEASURES[result.measure] for result in scored)])


def _recurring(standing: Standing) -> list[tuple[str, int]]:
    """The features that at least half the runs rank high. Those placed on the data seldom recur."""
    counts = Counter(name for run in standing.runs for name in run.selected)
    least = max(min(2, len(standing.runs)), len(standing.runs) / 2)
    return [(name, count) for name, count in counts.most_common(_SHOWN) if count >= least]


def _inputs(contest: Contest) -> tuple[list[str], dict[str, list[float]]]:
    """The inputs that matter most, and each evaluator's mean share for them and for the rest."""
    shares = {
        each.evaluator: known
        for each in contest.standings
        if (known := [run.inputs for run in each.runs if run.inputs])
    }
    totals = Counter[str]()
    for known in shares.values():
        for inputs in known:
            totals.update(inputs)
    names = [name for name, _ in totals.most_common(_SHOWN)]
    means = {
        evaluator: [fmean(inputs.get(name, 0.0) for inputs in known) for name in names]
        for evaluator, known in shares.items()
    }
    if len(totals) <= _SHOWN:
        return names, means
    return [*names, "all others"], {name: [*row, 1 - sum(row)] for name, row in means.items()}
