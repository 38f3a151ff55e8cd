"""An output folder has one writer at a time, and keeps old work until the new has finished."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from sparse_lspi.storage.archive import replacing

REPLACEMENT = ".replacement"
"""The subfolder in which an overwriting job works until it has finished."""


@contextmanager
def locked(folder: Path, *, exist_ok: bool = True) -> Iterator[None]:
    """Makes the folder and keeps other jobs out of it. It goes again if nothing was put there."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=exist_ok)
    lock = folder / ".lock"
    try:
        holder = FileLock(lock).acquire(blocking=False)
    except Timeout:
        raise FileExistsError(
            f"another run is using {folder}; wait for it, or choose another --out"
        ) from None
    with holder:
        try:
            yield
        finally:
            with suppress(OSError):
                lock.unlink()
                for path in made:
                    path.rmdir()


def promote(replacement: Path) -> None:
    """Moves a finished replacement's files over the old ones, which needs no room on the disk."""
    for path in sorted(replacement.rglob("*")):
        target = replacement.parent / path.relative_to(replacement)
        target.mkdir(exist_ok=True) if path.is_dir() else path.replace(target)
    shutil.rmtree(replacement)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))
