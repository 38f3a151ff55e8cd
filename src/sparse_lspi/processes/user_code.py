"""Finds the user's own code and files behind a run, to tell when it has changed and to ship it.

Code that a worker can load from a file is that file, with the user's modules that it imports. Code
without one, from `__main__`, a notebook or inside a function, is its bytecode and what that uses.
Installed libraries are known by name alone.
"""

import ast
import copyreg
import dis
import hashlib
import importlib.util
import inspect
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from importlib.machinery import PathFinder
from operator import attrgetter
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from sparse_lspi.data.environments import source_file

_NOT_THE_USERS = Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1]
# Gymnasium's generators, which each episode seeds again, and Python's own bookkeeping.
_PASSING_STATE = "_np_random", "_np_random_seed", "_abc_impl", "__firstlineno__"


class UserCode:
    """Takes fingerprints, and notes on the way what a worker will need."""

    def __init__(self) -> None:
        self.files: dict[Path, str] = {}
        """The checksum of each file met."""
        self.folders: set[Path] = set()
        """Where the user's modules are imported from."""
        self.scripts: dict[str, ModuleType] = {}
        """The modules that no import could find by their name."""
        self._known: dict[int, tuple[Any, str]] = {}

    def fingerprint(self, *parts: Any) -> str:
        """The same in every process for the same values, code and content of files."""
        for part in parts:
            if id(part) not in self._known:
                self._seen: dict[int, tuple[Any, str]] = {}
                self._reached: set[Path] = set()
                digest = self._digest(part)
                files = sorted(self.files[path] for path in self._reached)
                self._known[id(part)] = part, _hash([digest, files])
        return _hash([self._known[id(part)][1] for part in parts])

    def _digest(self, thing: Any) -> str:
        if id(thing) not in self._seen:
            self._seen[id(thing)] = thing, "a cycle"
            self._seen[id(thing)] = thing, _hash(self._describe(thing))
        return self._seen[id(thing)][1]

    def _describe(self, thing: Any) -> Any:
        match thing:
            case str() if (path := source_file(thing)) and path.is_file():
                return self._add_file(path, path.parent), thing.rpartition(":")[2]
            case str() if re.fullmatch(r"[\w.]+:[\w./-]+", thing):
                self._add_import(thing.rpartition(":")[0], Path())
                return thing
            case None | str() | bytes() | int() | float() | complex():
                return thing
            case Path():
                return self._add_file(thing) if thing.is_file() else thing.as_posix()
            case np.ndarray() if not thing.dtype.hasobject:
                return thing.dtype.str, thing.shape, hashlib.sha256(thing.tobytes()).digest()
            case list() | tuple():
                return [self._digest(item) for item in thing]
            case set() | frozenset():
                return sorted(map(self._digest, thing))
            case dict() | MappingProxyType():
                kept = (pair for pair in thing.items() if pair[0] not in _PASSING_STATE)
                return sorted(map(self._digest, kept))
            case ModuleType():
                self._add_module(thing)
                return thing.__name__
            case type() | FunctionType() if self._has_file(thing):
                return thing.__module__ in self.scripts or thing.__module__, thing.__qualname__
        return self._digest(self._contents(thing))

    def _contents(self, thing: Any) -> Any:
        """What defines an object, or a class or function that has no file."""
        match thing:
            case CodeType():
                for name in operands(thing, "IMPORT_NAME"):
                    self._add_import(name, Path())
                return thing.co_code, thing.co_consts, thing.co_names
            case FunctionType():
                names = operands(thing.__code__, "LOAD_GLOBAL", "LOAD_NAME")
                used = {name: thing.__globals__.get(name) for name in names}
                cells = [cell.cell_contents for cell in thing.__closure__ or ()]
                return thing.__code__, thing.__defaults__, thing.__kwdefaults__, used, cells
            case type():
                members = {k: v for k, v in vars(thing).items() if callable(v) or k[:2] != "__"}
                return thing.__qualname__, thing.__bases__, members
            case MethodType():
                return thing.__func__, thing.__self__
            case property():
                return thing.fget, thing.fset
            case cached_property():
                return thing.func
        if hasattr(type(thing), "__get__") and hasattr(thing, "__wrapped__"):
            return thing.__wrapped__  # A static, cached or compiled function.
        try:
            reduce = copyreg.dispatch_table.get(type(thing))
            return reduce(thing) if reduce else thing.__reduce_ex__(4)
        except TypeError:  # It has no value that could be sent.
            return type(thing).__name__

    def _has_file(self, thing: Any) -> bool:
        """Whether a worker would look this class or function up in its module."""
        module = sys.modules.get(thing.__module__)
        if module is not None and module.__name__ != "__main__":
            with suppress(AttributeError):
                found = attrgetter(thing.__qualname__)(module)
                return (found is thing or inspect.unwrap(found) is thing) and self._add_module(
                    module
                )
        return bool(thing.__module__ == "builtins")

    def _add_module(self, module: ModuleType) -> bool:
        """Whether a worker can load the module."""
        name, file = module.__name__, getattr(module, "__file__", None)
        if file is None and module.__spec__ is not None:  # Built in, or a folder of modules.
            self._add_import(name, Path())
        elif file is None:
            self.scripts[name] = module
            return False
        elif _is_users(path := Path(file)):
            place = (path.parent if path.stem == "__init__" else path.with_suffix("")).parts
            if place[-len(dotted := name.split(".")) :] == tuple(dotted):
                self._add_import(name, Path(*place[: -len(dotted)]))
            else:
                self.scripts[name] = module
                self._add_file(path, path.parent)
        return True

    def _add_import(self, name: str, beside: Path) -> None:
        """Adds the module or whole package of this name, if it is the user's."""
        top = name.partition(".")[0]
        if top in ("sparse_lspi", "__main__") or not top.isidentifier():
            return
        specs = [PathFinder.find_spec(top, [str(beside.resolve())])]
        with suppress(ValueError):  # It is loaded, but was not imported.
            specs.append(importlib.util.find_spec(top))
        for spec in filter(None, specs):
            files = [spec.origin] if spec.has_location and spec.origin else []
            for place in filter(_is_users, map(Path, spec.submodule_search_locations or files)):
                self.folders.add(place.resolve().parent)
                for path in place.rglob("*.py") if place.is_dir() else [place]:
                    self._add_file(path, place.parent)

    def _add_file(self, path: Path, imports_from: Path | None = None) -> str:
        if (path := path.resolve()) not in self.files:
            with path.open("rb") as file:
                self.files[path] = hashlib.file_digest(file, "sha256").hexdigest()
        if path not in self._reached:
            self._reached.add(path)
            if imports_from is not None and path.suffix == ".py":
                for name in _imports(path):
                    self._add_import(name, imports_from)
        return self.files[path]


def operands(code: CodeType, *operations: str) -> Iterator[str]:
    """The names that these bytecode operations take, in `code` and in any function inside it."""
    yield from (step.argval for step in dis.get_instructions(code) if step.opname in operations)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from operands(inner, *operations)


def _is_users(path: Path) -> bool:
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not installed and not any(map(path.is_relative_to, _NOT_THE_USERS))


def _imports(path: Path) -> Iterator[str]:
    with suppress(SyntaxError):  # Running the file reports that, if it is ever run.
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module


def _hash(description: Any) -> str:
    return hashlib.sha256(ascii(description).encode()).hexdigest()[:20]
