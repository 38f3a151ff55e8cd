"""Copies of an environment in other processes, on this machine or on a Dask cluster."""

import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium
from loky import cpu_count

from sparse_lspi.data.environments import AnyEnv, EnvSource
from sparse_lspi.data.play.interface import bulk_of, open_env
from sparse_lspi.data.play.normalising import restore_statistics, statistics_of
from sparse_lspi.limits import as_count
from sparse_lspi.processes.cluster import Cluster
from sparse_lspi.processes.isolation import Children, Failure
from sparse_lspi.processes.parcel import Parcel, unpack
from sparse_lspi.processes.user_code import UserCode

_MOST_PER_CORE, _MOST_ON_A_CLUSTER = 32, 1024
_DEATHS_IN_A_ROW = 3
_UNPREPARED = "unprepared"


@dataclass
class Copy:
    """What a worker's process holds from one job to the next."""

    env: AnyEnv
    kept: Any = None


_copy: list[Copy] = []


class Workers(gymnasium.Wrapper[Any, Any, Any, Any]):
    """An environment whose learning and evaluation are shared among copies in `count` processes.

    It goes wherever an environment does. The processes start when needed, and end with `close`.

    Args:
        env: A single environment in any form that `LSPI` takes. One that is built is pickled.
        count: How many copies. On a cluster, by default, one for each of its threads.
        scheduler: The address of a Dask cluster to hold the copies.
        env_kwargs: Arguments for the environment's constructor.

    >>> from sparse_lspi import evaluate
    >>> with Workers("MountainCar-v0", 2) as env:
    ...     evaluate(lambda observation: 1, env, episodes=4).mean
    -200.0
    """

    def __init__(
        self,
        env: EnvSource,
        count: int | None = None,
        scheduler: str | None = None,
        env_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        most = _MOST_ON_A_CLUSTER if scheduler else _MOST_PER_CORE * cpu_count()
        if (count is not None or not scheduler) and as_count(count, "workers") > most:
            raise ValueError(f"workers must be at most {most:,} here, not {count:,}")
        own = open_env(env, **(env_kwargs or {}))
        if not isinstance(own, gymnasium.Env) or isinstance(own, Workers) or bulk_of(own, 1):
            raise ValueError("this environment plays many copies by itself; leave out workers")
        super().__init__(own)
        self._cleanup, self._scheduler = ExitStack(), scheduler
        weakref.finalize(self, self._cleanup.close)
        self._scratch = TemporaryDirectory(prefix="sparse-lspi-")
        weakref.finalize(self, self._scratch.cleanup)
        self._parcel = Parcel(code := UserCode(), Path(self._scratch.name))
        # The user's program may have registered the id.
        spec = gymnasium.registry.get(env) if isinstance(env, str) else None
        setup = env, dict(env_kwargs or {}), spec
        try:
            code.fingerprint(env if isinstance(env, str) else None, setup[1], spec)
            self._setup = self._parcel.pack(setup)
        except Exception as error:
            raise ValueError(
                f"the environment cannot be copied to workers ({error}); pass its id, its class or "
                f"a function that builds it"
            ) from error
        self._places: Children | Cluster | None = None
        self.count: int = count or min(most, sum(self._open().client.nthreads().values()))
        self._deaths = [0] * self.count

    @property
    def spec(self) -> Any:  # type: ignore[override]
        return self.env.spec

    def close(self) -> None:
        self.stop()
        super().close()

    def each(self, jobs: Sequence[Callable[[Copy], Any]], seeds: Sequence[int]) -> list[Any]:
        """Give the n-th job to the n-th copy. The result is None where a worker has died.

        Each random generator in a job is replaced by one from its seed. An error is a `Failure`.
        """
        statistics, places = statistics_of(self.env), self._open()
        messages = [
            self._parcel.pack((job, statistics), seed)
            for job, seed in zip(jobs, seeds, strict=True)
        ]
        if isinstance(places, Cluster):
            places.house(self.count)
        with ThreadPoolExecutor(len(jobs)) as threads:
            try:
                results = list(threads.map(self._run, range(len(jobs)), messages))
            except BaseException:
                self.stop()  # After Ctrl-C, the threads would wait for their jobs.
                raise
        return [self._noted(slot, result) for slot, result in enumerate(results)]

    def _run(self, slot: int, message: bytes) -> Any:
        places: Any = self._places
        for setup in (None, self._setup):  # It may be large, and only a new process needs it.
            if isinstance(places, Cluster):
                result = places.run(slot, _work, (setup, message))
            else:
                result = places.run(None, _work, (setup, message), None, slot=slot)
            if not (isinstance(result, str) and result == _UNPREPARED):
                break
        return result

    def _noted(self, slot: int, result: Any) -> Any:
        died = isinstance(result, Failure) and result.died
        self._deaths[slot] = died * (self._deaths[slot] + 1)
        if not died:
            return result
        if self._deaths[slot] >= _DEATHS_IN_A_ROW:
            return Failure(f"{result.reason}, {self._deaths[slot]} times in a row")
        warnings.warn(f"worker {slot + 1} is being replaced, as {result.reason}", stacklevel=2)
        return None

    def _open(self) -> Any:
        if self._places is None:
            scheduler = self._scheduler
            self._places = Cluster(scheduler, self._parcel) if scheduler else Children(None)
            self._cleanup.callback(self._places.close)
        return self._places

    def stop(self) -> None:
        """End the processes. New ones start if they are needed again."""
        self._cleanup.close()
        self._places = None


def open_with_workers(
    env: EnvSource,
    count: int | None,
    scheduler: str | None,
    kwargs: Mapping[str, Any] | None = None,
) -> AnyEnv:
    """`Workers`, or the environment alone where one copy on this machine is wanted."""
    if scheduler is None and (count is None or as_count(count, "workers") == 1):
        return open_env(env, **(kwargs or {}))
    return Workers(env, count, scheduler, kwargs)


def raise_failure(results: Sequence[Any]) -> None:
    for result in results:
        if isinstance(result, Failure):
            raise ValueError(f"a worker failed: {result.reason}")


def _work(sent: tuple[bytes | None, bytes], copies: Path | None) -> Any:
    setup, message = sent
    if not _copy:
        if setup is None:
            return _UNPREPARED
        try:
            source, kwargs, spec = unpack(setup, copies)
            gymnasium.registry.update({} if spec is None else {spec.id: spec})
            _copy.append(Copy(open_env(source, **kwargs)))
        except Exception as error:
            return Failure(f"it could not make its own copy of the environment: {error}")
    job, statistics = unpack(message, copies)
    restore_statistics(_copy[0].env, statistics)
    return job(_copy[0])
