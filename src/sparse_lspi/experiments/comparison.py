"""Comparing evaluators: carries out a study, keeps each run as it ends, and writes the report."""

import json
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, fields, replace
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium
from loky import cpu_count

from sparse_lspi.experiments.recipes.recipe import FOR_TRAIN_ALONE
from sparse_lspi.experiments.recipes.settings import (
    Settings,
    as_toml,
    assign,
    is_users_own,
    read_settings,
)
from sparse_lspi.experiments.running.folders import REPLACEMENT, locked, promote, write_text
from sparse_lspi.experiments.running.pace import Pace
from sparse_lspi.experiments.running.workers import Job, run_here, run_on_cluster
from sparse_lspi.experiments.study.plan import plan
from sparse_lspi.experiments.study.results import Result, as_csv
from sparse_lspi.experiments.study.run import Measured, Run
from sparse_lspi.experiments.study.standings import Contest, contests
from sparse_lspi.processes.isolation import Failure
from sparse_lspi.processes.parcel import Parcel
from sparse_lspi.processes.user_code import UserCode
from sparse_lspi.storage.archive import PathLike, reporting_damage

RESULTS, REPORT, STUDY = "results.csv", "report.html", "study.toml"
FIGURES, FINISHED = "figures", "finished"
_RELEASE = metadata.version("sparse-lspi")


@dataclass(frozen=True)
class Comparison:
    """One result for each run, and one contest for each problem and point of the sweeps.

    `report` is the page, if one was written. `notes` say how the columns of a table were taken.
    """

    results: list[Result]
    contests: list[Contest]
    report: Path | None
    notes: list[str]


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

    Args:
        envs: One environment or a list, in any form that `LSPI` takes.
        evaluators: A list of names and objects, or a mapping from your labels to them.
        out: The folder for the report. The same call again resumes the study that is in it.
        recipe: A TOML file or a shipped recipe's name, for the settings that are not given here.
        workers: How many processes run at once; by default one a core.
        scheduler: The address of a Dask cluster to run on instead.
        overwrite: Replace the study in `out`, once this one has finished.
        settings: Any other key of a study, such as `seeds`, `steps`, `data` or `baselines`.

    >>> study = compare("sparse_lspi/ChainWalk4-v0", ["lstd"], baselines="random", steps=500,
    ...                 seeds=3, episodes=5, workers=1)
    >>> study.contests[0].winner
    'lstd'
    """
    given = {} if recipe is None else read_settings(recipe)
    for key, value in {"envs": envs, "evaluators": evaluators, **settings}.items():
        if key in ("evaluators", "baselines") and isinstance(value, Mapping):
            value = [
                {"name": name, **(entry if isinstance(entry, Mapping) else {"kind": entry})}
                for name, entry in value.items()
            ]
        if value is not None:
            assign(given, key, value)
    return run_study(given, None if out is None else Path(out), workers, scheduler, overwrite)


def run_study(
    settings: Settings,
    out: Path | None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
    say: Callable[[str], None] = lambda note: None,
) -> Comparison:
    if workers is not None and (workers < 1 or scheduler is not None):
        raise ValueError("workers must be at least 1, and is for runs without a scheduler")
    (study, planned), code = plan(settings), UserCode()
    logs = dict.fromkeys(run.recipe.data for _, run in planned if run.recipe.data is not None)
    notes = [note for log in logs for note in log.notes]
    for note in notes:
        say(note)
    keyed = [_keyed(run, code) for _, run in planned]
    jobs = dict(keyed)
    with nullcontext() if out is None else locked(out), TemporaryDirectory() as scratch:
        folder = out and _working_folder(out, jobs, overwrite)
        done = {key: _read(path) for key, path in _finished(folder).items() if key in jobs}
        parcel = Parcel(code, Path(scratch))
        waiting = {key: parcel.pack(job) for key, job in jobs.items() if key not in done}
        if scheduler is None or not waiting:
            outcomes = run_here(waiting, study.time_limit, workers or cpu_count())
        else:
            outcomes = run_on_cluster(waiting, study.time_limit, scheduler, parcel)
        pace = Pace(len(done), len(jobs), "runs", "fewer --seeds or --steps, or more --workers")
        progress(len(done), len(jobs))
        with closing(outcomes):
            for key, outcome in outcomes:
                done[key] = {"failure": outcome.reason} if isinstance(outcome, Failure) else outcome
                # A failure is not kept, so the same command tries it again.
                if folder is not None and not isinstance(outcome, Failure):
                    write_text(folder / FINISHED / f"{key}.json", json.dumps(outcome))
                pace.note(len(done))
                progress(len(done), len(jobs))
        results = [
            replace(labels, **done[key])
            for (labels, _), (key, _) in zip(planned, keyed, strict=True)
        ]
        ranked = contests(results, higher_is_better=planned[0][1].conditions.question == "control")
        comparison = Comparison(results, ranked, None, notes)
        if out is None or folder is None:
            return comparison
        _write(folder, out, settings, comparison)
        if folder != out and any(not (each.failure or each.baseline) for each in results):
            _replace(folder := out, jobs)
    return replace(comparison, report=folder / REPORT)


def _keyed(run: Run, code: UserCode) -> tuple[str, Job]:
    """The key names a run on disk. It changes with a setting, the user's code or the release."""
    recipe = {part.name: getattr(run.recipe, part.name) for part in fields(run.recipe)}
    for name in (*FOR_TRAIN_ALONE, "wrappers", *([] if recipe["info"] else ["info"])):
        del recipe[name]  # So that they leave the key as it is.
    evaluator, env = recipe.pop("evaluator"), run.recipe.env
    spec = gymnasium.registry.get(env) if isinstance(env, str) else None
    shared = _RELEASE, spec, run.conditions, run.baseline, *recipe.values()
    key = code.fingerprint(*shared, evaluator, run.trace_path)
    return key, Job(run, code.fingerprint(*shared), spec)


def _working_folder(out: Path, jobs: Mapping[str, Job], overwrite: bool) -> Path:
    """`out`, or its replacement. A study may grow, but never drops a run unasked."""
    finished, advice = _finished(out), "add --overwrite to replace them, or choose another --out"
    written = any((out / name).exists() for name in (RESULTS, REPORT, FIGURES))
    if overwrite and (finished or written):
        return out / REPLACEMENT
    if foreign := finished.keys() - jobs.keys():
        raise FileExistsError(
            f"{out} holds {len(foreign):,} runs with other settings, code or data, or from "
            f"another release; {advice}"
        )
    if written and not (out / FINISHED).exists():
        raise FileExistsError(f"{out} holds results; {advice}")
    return out


def _finished(folder: Path | None) -> dict[str, Path]:
    found = (folder / FINISHED).glob("*.json") if folder else ()
    return {path.stem: path for path in found if re.fullmatch("[0-9a-f]{20}", path.stem)}


def _read(path: Path) -> Measured:
    with reporting_damage(path, "run"):
        return dict(json.loads(path.read_bytes()))


def _replace(out: Path, jobs: Mapping[str, Job]) -> None:
    from sparse_lspi.experiments.report.figures import drawn_in

    for path in [*_finished(out).values(), *drawn_in(out / FIGURES)]:
        path.unlink()
    if not is_users_own(out / STUDY):
        (out / STUDY).unlink(missing_ok=True)
    promote(out / REPLACEMENT)
    for key in (finished := _finished(out)).keys() - jobs.keys():
        finished[key].unlink()


def _write(folder: Path, out: Path, settings: Settings, comparison: Comparison) -> None:
    from sparse_lspi.experiments.report.page import render_report

    (folder / FINISHED).mkdir(parents=True, exist_ok=True)
    write_text(folder / RESULTS, as_csv(comparison.results))
    name = f"{FINISHED}/{STUDY}" if is_users_own(out / STUDY) else STUDY
    try:
        write_text(folder / name, recipe := as_toml(settings))
        command = shlex.join(["sparse-lspi", "compare", "--recipe", name, "--out", "again"])
    except TypeError:  # Python objects, which TOML cannot hold.
        arguments = ", ".join(f"{key}={value!r:.200}" for key, value in settings.items())
        recipe, command = "", f"compare({arguments})"
        (folder / name).unlink(missing_ok=True)
    page = render_report(
        folder / FIGURES,
        comparison.results,
        comparison.contests,
        notes=comparison.notes,
        command=command,
        recipe=recipe,
    )
    write_text(folder / REPORT, page)
