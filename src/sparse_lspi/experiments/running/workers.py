"""Carries out a study's runs, on this machine's cores or on a Dask cluster."""

import multiprocessing
import pickle
import warnings
from collections.abc import Generator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias
from uuid import uuid4

import gymnasium
from gymnasium.envs.registration import EnvSpec

from sparse_lspi.experiments.running.isolation import Children, Failure
from sparse_lspi.experiments.running.parcel import Parcel, locate, unpack
from sparse_lspi.experiments.study.run import Measured, Run
from sparse_lspi.extras import needs_extra
from sparse_lspi.storage.archive import replacing

Finished: TypeAlias = Generator[tuple[str, Measured | Failure], None, None]
"""The runs' keys and outcomes, in the order that they end. Closing it abandons the rest."""

_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Job:
    """What a worker is sent. `spec` is there because the user's program may have registered it."""

    run: Run
    shared_key: str
    spec: EnvSpec | None


def run_here(packed: Mapping[str, bytes], time_limit: float, workers: int) -> Finished:
    children, threads = Children(), ThreadPoolExecutor(workers)
    try:
        jobs = {
            threads.submit(children.run, time_limit, _measure, message, None): key
            for key, message in packed.items()
        }
        for job in as_completed(jobs):
            yield jobs[job], job.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        children.close()


def run_on_cluster(
    packed: Mapping[str, bytes], time_limit: float, scheduler: str, parcel: Parcel
) -> Finished:
    """The parcel's files go along. The scheduler hands a lost worker's runs to another."""
    with needs_extra("dask", "a cluster"):
        import distributed

    contents = {address: path.read_bytes() for address, path in parcel.files.items()}
    with distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False) as client:
        if not client.nthreads():
            warnings.warn(f"{scheduler} has no workers yet; waiting for one", stacklevel=2)
        # A task, not scattered data: the scheduler can make it again if every holder is lost.
        files, study = client.submit(pickle.loads, pickle.dumps(contents)), uuid4().hex
        jobs = {
            client.submit(_on_worker, study, files, time_limit, message, pure=False): key
            for key, message in packed.items()
        }
        for job in distributed.as_completed(jobs, loop=client.loop):
            try:
                yield jobs[job], job.result()
            except distributed.KilledWorker:
                yield jobs[job], Failure("every worker that took it died")


def _measure(message: bytes, copies: Path | None) -> Any:
    job: Job = unpack(message, copies)
    if job.spec is not None:
        gymnasium.registry[job.spec.id] = job.spec
    return job.run.measure(job.shared_key)


def _on_worker(study: str, files: dict[str, bytes], time_limit: float, message: bytes) -> Any:
    children, copies = _worker_state(study)
    for address, content in files.items():
        if not (path := locate(address, Path(copies.name))).exists():
            with replacing(path) as file:
                file.write(content)
    return children.run(time_limit, _measure, message, Path(copies.name))


@cache
def _worker_state(study: str) -> tuple[Children, TemporaryDirectory[str]]:
    """Each study has its own processes, so that none holds an earlier version of a module."""
    # Dask starts its workers as daemons, which Python forbids to have children.
    multiprocessing.current_process().daemon = False
    return Children(), TemporaryDirectory(prefix="sparse-lspi-")
