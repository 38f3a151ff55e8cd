"""Comparing evaluators: carries out a study, keeps each run as it ends, and writes the report."""

import json
import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from loky import cpu_count

from sparse_lspi.experiments.recipes.recipe import Table, as_toml, assign, read_table, write_text
from sparse_lspi.experiments.running.workers import run_here, run_on_cluster
from sparse_lspi.experiments.study.plan import Run, Study, plan
from sparse_lspi.experiments.study.results import Result, as_csv
from sparse_lspi.experiments.study.standings import Contest, contests
from sparse_lspi.storage.archive import PathLike, reporting_damage

RESULTS, REPORT, STUDY, FIGURES, RUNS = (
    "results.csv",
    "report.html",
    "study.toml",
    "figures",
    "finished",
)


@dataclass(frozen=True)
class Comparison:
    """One result for each run, and one contest for each problem and point of the sweeps."""

    results: list[Result]
    contests: list[Contest]
    report: Path | None


def compare(
    envs: Any = None,
    evaluators: Sequence[Any] | Mapping[str, Any] | None = None,
    *,
    out: PathLike | None = None,
    recipe: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Comparison:
    """Run every evaluator on every environment, and say which is ahead.

    `envs` is one environment or a list, in any form that `LSPI` takes. `evaluators` lists names and
    objects, or maps your labels to them. `settings` are the keys of a `Study`, laid over `recipe`.
    With `out`, the report is written there and the same call resumes an interrupted study.
    Runs use `workers` processes (one a core), or the Dask cluster at the address `scheduler`.
    """
    if isinstance(evaluators, Mapping):
        evaluators = [
            {"name": name, **(entry if isinstance(entry, Mapping) else {"kind": entry})}
            for name, entry in evaluators.items()
        ]
    table = {} if recipe is None else read_table(recipe)
    for key, value in {"envs": envs, "evaluators": evaluators, **settings}.items():
        if value is not None:
            assign(table, key, os.fspath(value) if isinstance(value, os.PathLike) else value)
    return compare_table(table, None if out is None else Path(out), workers, scheduler, overwrite)


def compare_table(
    table: Table,
    out: Path | None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Comparison:
    if workers is not None and (workers < 1 or scheduler is not None):
        raise ValueError("workers must be at least 1, and is for runs without a scheduler")
    study, runs = plan(table)
    done = {} if out is None else _resume(out, runs, overwrite)
    waiting = [run for run in runs if run.key not in done]
    progress(len(done), len(runs))
    if scheduler is None or not waiting:
        finished = run_here(waiting, study.time_limit, workers or cpu_count())
    else:
        finished = run_on_cluster(waiting, study.time_limit, scheduler)
    with closing(finished):
        for run, result in finished:
            done[run.key] = result
            # A failure is not kept, so the same command tries it again.
            if out is not None and not result.failure:
                write_text(out / RUNS / f"{run.key}.json", json.dumps(asdict(result)))
            progress(len(done), len(runs))
    results = [done[run.key] for run in runs]
    ranked = contests(results, higher_is_better=study.question == "control")
    if out is not None:
        _write(out, table, study, results, ranked)
    return Comparison(results, ranked, None if out is None else out / REPORT)


def _resume(out: Path, runs: Sequence[Run], overwrite: bool) -> dict[str, Result]:
    """The runs that are finished already. A study may grow, but never drops a run unasked."""
    stored = {path.stem: path for path in (out / RUNS).glob("*.json")}
    foreign = stored.keys() - {run.key for run in runs}
    if overwrite:
        for path in stored.values():
            path.unlink()
        stored = {}
    elif foreign:
        raise FileExistsError(
            f"{out} holds {len(foreign):,} runs with other settings or code; "
            f"add --overwrite to discard them, or choose another --out"
        )
    elif not (out / RUNS).exists() and any(
        (out / name).exists() for name in (RESULTS, REPORT, FIGURES)
    ):
        raise FileExistsError(f"{out} holds results; add --overwrite, or choose another --out")
    (out / RUNS).mkdir(parents=True, exist_ok=True)
    done = {}
    for key, path in stored.items():
        with reporting_damage(path, "run"):
            done[key] = Result(**json.loads(path.read_bytes()))
    return done


def _write(
    out: Path,
    table: Table,
    study: Study,
    results: list[Result],
    ranked: list[Contest],
) -> None:
    from sparse_lspi.experiments.report.page import render_report

    write_text(out / RESULTS, as_csv(results))
    try:
        recipe = as_toml(table)
        command = shlex.join(["sparse-lspi", "compare", "--recipe", STUDY, "--out", f"{out}-again"])
        write_text(out / STUDY, recipe)
    except TypeError:  # Python objects, which TOML cannot hold.
        recipe, command = "", f"compare({', '.join(f'{k}={v!r}' for k, v in table.items())})"
        (out / STUDY).unlink(missing_ok=True)
    method = _method(study, results)
    page = render_report(
        out / FIGURES, results, ranked, method=method, command=command, recipe=recipe
    )
    write_text(out / REPORT, page)


def _method(study: Study, results: Sequence[Result]) -> str:
    """What makes the comparison fair, in words."""
    scored = [result for result in results if not result.failure]
    parts = [f"On each problem all evaluators ran with the same seeds, from {study.seed} up."]
    if any(not result.batch for result in scored):
        parts.append("Online, each collected its own transitions within the same budget of steps.")
    if any(result.batch for result in scored):
        parts.append("On a fixed batch, all got the same transitions, features and projection.")
    if study.question == "control":
        return " ".join(
            [*parts, "The score is the final policy's mean return on the same test episodes."]
        )
    return " ".join([*parts, "The score is the error of predicted action values: lower is better."])
