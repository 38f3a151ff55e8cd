"""Carries out a study's runs, on this machine's cores or on a Dask cluster."""

from collections.abc import Generator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import gymnasium
from gymnasium.envs.registration import EnvSpec

from sparse_lspi.experiments.study.run import Measured, Run
from sparse_lspi.processes.cluster import Cluster
from sparse_lspi.processes.isolation import Children, Failure
from sparse_lspi.processes.parcel import Parcel, unpack

Finished: TypeAlias = Generator[tuple[str, Measured | Failure], None, None]
"""The runs' keys and outcomes, in the order that they end. Closing it abandons the rest."""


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
    with closing(Cluster(scheduler, parcel)) as cluster:
        import distributed

        jobs = {cluster.submit(time_limit, _measure, sent): key for key, sent in packed.items()}
        for job in distributed.as_completed(jobs, loop=cluster.client.loop):
            try:
                yield jobs[job], job.result()
            except distributed.KilledWorker:
                yield jobs[job], Failure("every worker that took it died")


def _measure(message: bytes, copies: Path | None) -> Any:
    job: Job = unpack(message, copies)
    if job.spec is not None:
        gymnasium.registry[job.spec.id] = job.spec
    return job.run.measure(job.shared_key)
