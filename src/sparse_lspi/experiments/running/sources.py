"""The user's own files that settings refer to, and a fingerprint of it all."""

import ast
import hashlib
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from sparse_lspi.data.environments import needs_import, source_file
from sparse_lspi.experiments.running.objects import describe_objects
from sparse_lspi.storage.trees import Encoder


def short_name(source: Any) -> str:
    """What to call an environment, an evaluator or a data set in a title."""
    if not isinstance(source, str):
        source = getattr(source, "unwrapped", source)
        spec = getattr(source, "spec", None)
        return str(spec.id if spec else getattr(source, "__name__", type(source).__name__))
    if source_file(source):
        return source.rpartition(":")[2]
    return Path(source).name if Path(source).is_file() else source


def with_files(
    table: Any,
    move: Callable[[Path], Path],
    on_module: Callable[[str], None] = lambda source: None,
    key: str = "",
) -> Any:
    """A copy of a table in which each file that it names has gone through `move`.

    `on_module` is told of each `module:Name`.
    """
    if key in ("env_kwargs", "name"):
        return table
    if isinstance(table, Mapping):
        return {k: with_files(value, move, on_module, k) for k, value in table.items()}
    if isinstance(table, list | tuple):
        return [with_files(item, move, on_module, key) for item in table]
    if isinstance(table, str):
        if key in ("data", "policy"):
            return str(move(Path(table))) if _names_a_file(table) else table
        if path := source_file(table):
            return f"{move(path)}:{table.rpartition(':')[2]}"
        if needs_import(table):
            on_module(table)
    return table


def files_needed(table: Any) -> list[Path]:
    """The files that a table names, with the user's own modules that those import."""
    found: dict[Path, None] = {}

    def add(path: Path) -> Path:
        found[path.resolve()] = None
        if path.suffix.lower() == ".py":
            add_imports(path, path.parent)
        return path

    def add_imports(path: Path, folder: Path) -> None:
        for name in _imports(*_version(path)):
            add_module(name, folder)

    def add_module(name: str, folder: Path) -> None:
        top = name.partition(".")[0]
        if top.isidentifier() and top != "sparse_lspi":
            for path in [*folder.glob(f"{top}.py"), *sorted(folder.glob(f"{top}/**/*.py"))]:
                if path.resolve() not in found:
                    found[path.resolve()] = None
                    add_imports(path, folder)

    def note_module(text: str) -> None:
        add_module(text.rpartition(":")[0], Path())

    with_files(table, add, note_module)
    return list(found)


def fingerprint(table: Any) -> str:
    """Changes with a setting, a file that it needs, a user's object or this package's version."""
    table, encoder = _in_order(table), Encoder()
    tree = encoder.encode(with_files(table, lambda path: Path(_checksum(path))))
    files = sorted(map(_checksum, files_needed(table)))
    digest = hashlib.sha256(json.dumps([tree, files, _release()]).encode())
    for array in encoder.arrays.values():
        digest.update(array.tobytes())
    digest.update(describe_objects(table))
    return digest.hexdigest()[:20]


def _in_order(table: Any) -> Any:
    if isinstance(table, dict):
        return {key: _in_order(table[key]) for key in sorted(table, key=str)}
    return [_in_order(item) for item in table] if isinstance(table, list) else table


def _names_a_file(text: str) -> bool:
    """As against a Minari id or "random". On a worker the user's own file is absent."""
    return Path(text).is_file() or (Path(text).is_absolute() and not Path(text).is_dir())


def _checksum(path: Path) -> str:
    return _hash_file(*_version(path))


def _version(path: Path) -> tuple[Path, int, int]:
    status = path.stat()
    return path.resolve(), status.st_mtime_ns, status.st_size


@cache
def _hash_file(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _imports(path: Path, *version: int) -> list[str]:
    names = []
    with suppress(SyntaxError):  # Running the file reports that, if it is ever run.
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.append(node.module)
    return names


@cache
def _release() -> str:
    return metadata.version("sparse-lspi")
