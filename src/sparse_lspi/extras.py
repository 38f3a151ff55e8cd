"""Libraries that only an extra installs."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import in the block into an error that says how to install `extra`.

    >>> with needs_extra("dask", "a cluster"):
    ...     raise ImportError("no distributed")
    Traceback (most recent call last):
    ImportError: a cluster needs the extra dask: in your clone of sparse-lspi, run
    pip install ".[dask]" (no distributed)
    """
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs the extra {extra}: in your clone of sparse-lspi, run "
            f'pip install ".[{extra}]" ({error})'
        ) from error
