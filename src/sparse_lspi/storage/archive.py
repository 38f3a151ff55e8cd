"""The one file format: an .npz of plain arrays, with a JSON description and a format version."""

import json
import math
import os
import struct
import uuid
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, TypeAlias

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.limits import require_memory
from sparse_lspi.storage.trees import Decoder, Encoder
from sparse_lspi.storage.upgrade import from_format_1

PathLike: TypeAlias = str | os.PathLike[str]

FORMAT_VERSION = 3
_MAPPED_FROM_BYTES = 2**28
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, struct.error, EOFError, TokenError, SyntaxError, OSError),
    *(ValueError, LookupError, TypeError, AttributeError, AssertionError, RuntimeError),
    OverflowError,
)


@contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole and on disk, or not at all."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(partial)):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_archive(path: PathLike, kind: str, tree: Any) -> None:
    """Write a tree of plain values, arrays and registered types, atomically."""
    encoder = Encoder()
    description = {"kind": kind, "format_version": FORMAT_VERSION, "tree": encoder.encode(tree)}
    text = np.frombuffer(json.dumps(description).encode(), dtype=np.uint8)
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, json=text, **encoder.arrays)


def read_archive(
    path: PathLike,
    kind: str,
    supplied: Any = None,
    classes: Iterable[type] = (),
    mapped_from: int | None = None,
) -> Any:
    """The tree in a file of this kind, of any format version so far.

    `supplied` and `classes` hold the user's own objects and dataclasses that the tree refers to.
    Arrays of `mapped_from` bytes or more (256 MB by default) stay on disk, memory-mapped.
    """
    mapped_from = mapped_from or _MAPPED_FROM_BYTES
    with Path(path).open("rb") as file:
        with reporting_damage(path, kind):
            archive = zipfile.ZipFile(file)
            packed = [entry for entry in archive.infolist() if not _is_plain(entry)]
            require_memory(
                sum(entry.file_size for entry in packed),
                "its compressed arrays",
                "store the archive uncompressed",
            )
            description = json.loads(_read(archive, "json.npy", file, mapped_from).tobytes())
            found, version = description["kind"], int(description["format_version"])
        if version > FORMAT_VERSION:
            raise ValueError(
                f"{path} has format version {version}, but this release reads up to version "
                f"{FORMAT_VERSION}; upgrade sparse-lspi"
            )
        if found != kind:
            raise ValueError(f"{path} is a sparse-lspi {found} file, not the {kind} file expected")
        with reporting_damage(path, kind):
            arrays = {
                name.removesuffix(".npy"): _read(archive, name, file, mapped_from)
                for name in archive.namelist()
            }
            tree = description["tree"]
            if version == 1:
                tree = from_format_1(kind, tree, arrays)
            return Decoder(arrays, supplied, classes).decode(tree)


@contextmanager
def reporting_damage(path: PathLike, kind: str) -> Iterator[None]:
    """Turn whatever a malformed file raises into one error that names the file."""
    try:
        yield
    except _DAMAGE as error:
        raise ValueError(
            f"{path} is damaged or is not a sparse-lspi {kind} file: {error}"
        ) from error


def _is_plain(entry: zipfile.ZipInfo) -> bool:
    return entry.compress_type == zipfile.ZIP_STORED


def _read(archive: zipfile.ZipFile, name: str, file: IO[bytes], mapped_from: int) -> Array:
    """One array, after checking that the file really holds as much as it claims."""
    entry = archive.getinfo(name)
    with archive.open(entry) as member:
        first_version = np.lib.format.read_magic(member) == (1, 0)
        formats = np.lib.format.read_array_header_1_0, np.lib.format.read_array_header_2_0
        shape, fortran, dtype = formats[not first_version](member)
        claimed, header = math.prod(shape) * dtype.itemsize, member.tell()
        if dtype.hasobject or header + claimed != entry.file_size:
            raise ValueError(
                f"{name} claims a {dtype} array of shape {shape} that it does not hold"
            )
        if claimed < mapped_from or not _is_plain(entry):
            member.seek(0)
            return np.lib.format.read_array(member, allow_pickle=False)
    # A zip entry starts with 30 bytes whose last four give the lengths of two more fields.
    file.seek(entry.header_offset + 26)
    start = entry.header_offset + 30 + sum(struct.unpack("<HH", file.read(4))) + header
    return np.memmap(file, dtype, "r", start, shape, "F" if fortran else "C")
