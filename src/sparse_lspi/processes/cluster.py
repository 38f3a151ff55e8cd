"""Jobs on a Dask cluster, where each runs in a child process beside copies of the user's files."""

import multiprocessing
import pickle
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from sparse_lspi.extras import needs_extra
from sparse_lspi.processes.isolation import Children, Failure
from sparse_lspi.processes.parcel import Parcel, locate
from sparse_lspi.storage.archive import replacing

_CONNECT_SECONDS, _WATCH_SECONDS, _IDLE_SECONDS = 10, 2, 3600
_states: dict[str, tuple[Children, TemporaryDirectory[str]]] = {}
"""On a worker. Each client has its own processes, so none holds an earlier version of a module."""


class Cluster:
    """A connection to a scheduler. A job is called with a message and the folder of the copies."""

    def __init__(self, scheduler: str, parcel: Parcel) -> None:
        with needs_extra("dask", "a cluster"):
            import distributed

        self.client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
        if not self.client.nthreads():
            warnings.warn(f"{scheduler} has no workers yet; waiting for one", stacklevel=2)
            self.client.wait_for_workers(1)
        self._parcel, self._name = parcel, uuid4().hex
        self._files: dict[int, Any] = {}
        self._homes: dict[int, str] = {}

    def submit(
        self, limit: float | None, job: Callable[..., Any], message: Any, slot: int | None = None
    ) -> Any:
        """A future. Without a `slot`, the scheduler hands a lost worker's job to another."""
        paths = self._parcel.files
        if len(paths) not in self._files:
            # A task, not scattered data: the scheduler can make it again if every holder is lost.
            contents = pickle.dumps({address: path.read_bytes() for address, path in paths.items()})
            self._files[len(paths)] = self.client.submit(pickle.loads, contents)
        arguments = self._name, self._files[len(paths)], limit, job, message, slot
        home = None if slot is None else [self._homes[slot]]
        return self.client.submit(_on_worker, *arguments, workers=home, pure=False)

    def house(self, slots: int) -> None:
        """Give each slot that has none a worker, the one with the most room."""
        self.client.wait_for_workers(1)
        threads = dict(sorted(self.client.nthreads().items()))
        self._homes = {slot: home for slot, home in self._homes.items() if home in threads}
        for slot in sorted(set(range(slots)) - self._homes.keys()):
            taken = list(self._homes.values())
            self._homes[slot] = min(
                threads, key=lambda home: (taken.count(home) + 1) / threads[home]
            )

    def run(self, slot: int, job: Callable[..., Any], message: Any) -> Any:
        """The result from this slot's own process, or a `Failure` if its worker has gone."""
        import distributed

        future = self.submit(None, job, message, slot)
        with suppress(distributed.KilledWorker):
            while self._homes[slot] in self.client.nthreads():
                with suppress(TimeoutError):
                    return future.result(_WATCH_SECONDS)
        future.cancel()
        return Failure("its Dask worker died", died=True)

    def close(self) -> None:
        with self.client, suppress(OSError):
            self.client.run(_release, self._name, on_error="ignore")


def _on_worker(
    name: str,
    files: dict[str, bytes],
    limit: float | None,
    job: Callable[..., Any],
    message: Any,
    slot: int | None,
) -> Any:
    # Dask starts its workers as daemons, which Python forbids to have children.
    multiprocessing.current_process().daemon = False
    children, copies = _states.get(name) or _states.setdefault(
        name, (Children(_IDLE_SECONDS), TemporaryDirectory(prefix="sparse-lspi-"))
    )
    for address, content in files.items():
        if not (path := locate(address, Path(copies.name))).exists():
            with replacing(path) as file:
                file.write(content)
    return children.run(limit, job, message, Path(copies.name), slot=slot)


def _release(name: str) -> None:
    if name in _states:
        children, copies = _states.pop(name)
        children.close()
        copies.cleanup()
