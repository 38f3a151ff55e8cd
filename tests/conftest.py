import os
import re
import signal
import subprocess
import sys
import time
from unittest.mock import Mock

import pytest

# The suite runs one process a core, so more threads would only compete.
for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")


@pytest.fixture
def factorisations(monkeypatch):
    """Counts how often any projection has been factorised."""
    from sparse_lspi.bellman import projection  # Loads BLAS, so not before the above.

    spies = [Mock(wraps=getattr(projection, name)) for name in ("whitener", "wide_whitener")]
    monkeypatch.setattr(projection, "whitener", spies[0])
    monkeypatch.setattr(projection, "wide_whitener", spies[1])
    return lambda: sum(spy.call_count for spy in spies)


@pytest.fixture
def cluster(tmp_path):
    """The address of a scheduler on loopback with two workers, in a folder of their own."""
    (home := tmp_path / "cluster").mkdir()
    env = os.environ | {
        "MARKS": str(home),
        "DASK_TEMPORARY_DIRECTORY": str(home),
        "TMPDIR": str(home),
    }
    common = ["--host", "127.0.0.1", "--scheduler-file", "scheduler.json", "--no-dashboard"]
    common += ["--dashboard-address", "127.0.0.1:0"]
    commands = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1"]] * 2]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *command, *common],
            cwd=home, env=env, stderr=subprocess.DEVNULL, start_new_session=True,
        )
        for command in commands
    ]  # fmt: skip
    try:
        file, deadline = home / "scheduler.json", time.monotonic() + 120
        while not (found := file.exists() and re.search(r'"(tcp://.+?)"', file.read_text())):
            assert time.monotonic() < deadline, "the scheduler did not start"
            time.sleep(0.05)
        yield found[1], home
    finally:
        for process in processes:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
