"""Carries out a study's runs, on this machine's cores or on a Dask cluster."""

import multiprocessing
import pickle
import sys
import tempfile
import warnings
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from sparse_lspi.experiments.recipes.recipe import Table
from sparse_lspi.experiments.recipes.validation import build
from sparse_lspi.experiments.running.isolation import Children, Failure
from sparse_lspi.experiments.running.objects import pack
from sparse_lspi.experiments.running.sources import files_needed, fingerprint, with_files
from sparse_lspi.experiments.study.plan import Run
from sparse_lspi.experiments.study.results import Result
from sparse_lspi.experiments.study.trial import Material, Trial
from sparse_lspi.storage.archive import replacing

Finished: TypeAlias = Generator[tuple[Run, Result], None, None]
"""Runs in the order that they end. Closing it abandons the rest."""

_CONNECT_SECONDS = 10
_last_material: dict[str, Material] = {}


def run_here(runs: Sequence[Run], time_limit: float, workers: int) -> Finished:
    children, threads = Children(), ThreadPoolExecutor(workers)
    try:
        jobs = {
            threads.submit(
                children.run, time_limit, _carry_out, pack(run.table), run.batch_key
            ): run
            for run in runs
        }
        for job in as_completed(jobs):
            yield jobs[job], _result(jobs[job], job.result())
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        children.close()


def run_on_cluster(runs: Sequence[Run], time_limit: float, scheduler: str) -> Finished:
    """The user's files go along. The scheduler hands a lost worker's runs to another."""
    try:
        import distributed
    except ImportError as error:
        raise ImportError('a cluster needs Dask: pip install "sparse-lspi[dask]"') from error

    tables = [run.table for run in runs]
    files = {path.resolve(): path.read_bytes() for path in files_needed(tables)}
    with distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False) as client:
        if not client.nthreads():
            warnings.warn(f"{scheduler} has no workers yet; waiting for one", stacklevel=2)
        # A task, not scattered data: the scheduler can make it again if every holder is lost.
        parcel = client.submit(pickle.loads, pickle.dumps(files))
        place = fingerprint(tables), Path.cwd()
        jobs = {}
        for run in runs:
            job = pack(with_files(run.table, Path.resolve)), run.batch_key
            jobs[client.submit(_on_worker, time_limit, parcel, *place, *job, pure=False)] = run
        for job in distributed.as_completed(jobs, loop=client.loop):
            try:
                outcome = job.result()
            except distributed.KilledWorker:
                outcome = Failure("every worker that took it died")
            yield jobs[job], _result(jobs[job], outcome)


def _result(run: Run, outcome: dict[str, Any] | Failure) -> Result:
    if isinstance(outcome, Failure):
        return replace(run.blank, failure=outcome.reason)
    return replace(run.blank, **outcome)


def _carry_out(packed: bytes, batch_key: str) -> dict[str, Any]:
    return _measure(pickle.loads(packed), batch_key)


def _measure(table: Table, batch_key: str) -> dict[str, Any]:
    trial: Trial = build(Trial, table)
    with warnings.catch_warnings(record=True) as caught:
        if batch_key not in _last_material:
            _last_material.clear()
            _last_material[batch_key] = trial.material()
        found = trial.run(*_last_material[batch_key])
    warned = [str(w.message) for w in caught if w.category is UserWarning]
    return found | {"note": " ".join(dict.fromkeys([found["note"], *warned])).strip()}


def _on_worker(
    time_limit: float, files: dict[Path, bytes], study: str, folder: Path, *job: Any
) -> Any:
    children, scratch = _worker_state()
    root = Path(scratch.name, study)
    for path, content in files.items():
        if not _under(root, path).exists():
            with replacing(_under(root, path)) as file:
                file.write(content)
    return children.run(time_limit, _carry_out_under, root, folder, *job)


@cache
def _worker_state() -> tuple[Children, tempfile.TemporaryDirectory[str]]:
    # Dask starts its workers as daemons, which Python forbids to have children.
    multiprocessing.current_process().daemon = False
    return Children(), tempfile.TemporaryDirectory(prefix="sparse-lspi-")


def _carry_out_under(root: Path, folder: Path, packed: bytes, batch_key: str) -> dict[str, Any]:
    """With the copies under `root` in place of the user's files and working `folder`."""
    if (modules := str(_under(root, folder))) not in sys.path:
        sys.path.append(modules)
    return _measure(with_files(pickle.loads(packed), lambda path: _under(root, path)), batch_key)


def _under(root: Path, path: Path) -> Path:
    return root.joinpath(*path.parts[1:])
