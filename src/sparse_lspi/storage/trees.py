"""Nested settings, spaces and arrays as JSON plus a table of arrays, and back.

Nothing that a file names is ever imported. A class is found only among this package's loaded
dataclasses or among those the caller supplies; a user's function is stored by name alone.
"""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces

from sparse_lspi.envs.spaces import ActionRows, NamedBox

Array: TypeAlias = np.ndarray[Any, Any]

_SPACES: dict[type, tuple[str, ...]] = {
    ActionRows: ("low", "high", "shape", "names", "dtype"),
    NamedBox: ("low", "high", "shape", "names", "dtype"),
    spaces.Box: ("low", "high", "shape", "dtype"),
    spaces.Discrete: ("n", "start"),
    spaces.MultiDiscrete: ("nvec", "dtype", "start"),
    spaces.MultiBinary: ("n",),
    spaces.Tuple: ("spaces",),
    spaces.Dict: ("spaces",),
}
_STORED_FOLDERS = tuple(f"sparse_lspi.{f}." for f in ("agent", "data", "evaluators", "features"))


@dataclass(frozen=True)
class Missing:
    """Stands for a user's function or object, which a file cannot hold."""

    name: str


def _class_name(kind: type) -> str:
    package, _, rest = kind.__module__.partition(".")
    folder = rest.partition(".")[0] if package == "sparse_lspi" else "user"
    return f"{folder}.{kind.__name__}"


@dataclass
class Encoder:
    """Turns a tree into JSON values, setting aside its arrays and the user's own objects."""

    comparing: bool = False
    """Leave out the fields that are declared with `compare=False`."""
    arrays: dict[str, Array] = field(default_factory=dict)
    foreign: list[Any] = field(default_factory=list)
    classes: set[type] = field(default_factory=set)

    def encode(self, node: Any) -> Any:
        if isinstance(node, np.generic):
            return node.item()
        if node is None or isinstance(node, str | int | float):
            return node
        if isinstance(node, np.dtype):
            return node.name
        if isinstance(node, np.ndarray) and not node.dtype.hasobject:
            self.arrays[key := f"array_{len(self.arrays)}"] = node
            return {"array": key}
        if isinstance(node, list):
            return [self.encode(item) for item in node]
        if isinstance(node, os.PathLike):
            return {"path": Path(node).as_posix()}
        if isinstance(node, tuple | range):
            return {"tuple": self.encode(list(node))}
        if isinstance(node, Missing):
            return {"object": None, "name": node.name}
        for space, names in _SPACES.items():
            if isinstance(node, space):
                return {"space": space.__name__, "fields": self._fields(node, names)}
        if isinstance(node, Mapping):  # After the spaces, since a Dict space is a mapping too.
            return {"dict": [[self.encode(key), self.encode(node[key])] for key in node]}
        if is_dataclass(node) and not isinstance(node, type):
            self.classes.add(type(node))
            names = tuple(
                f.name for f in fields(node) if f.init and (f.compare or not self.comparing)
            )
            return {"class": _class_name(type(node)), "fields": self._fields(node, names)}
        if not any(node is seen for seen in self.foreign):
            self.foreign.append(node)
        number = next(i for i, seen in enumerate(self.foreign) if seen is node)
        return {"object": number, "name": getattr(node, "__name__", type(node).__name__)}

    def _fields(self, node: Any, names: Iterable[str]) -> dict[str, Any]:
        return {name: self.encode(getattr(node, name)) for name in names}


class Decoder:
    """Rebuilds a tree. The user's objects come from `supplied`, in the order that they are met."""

    def __init__(self, arrays: Mapping[str, Array], supplied: Any, classes: Iterable[type]) -> None:
        self._arrays = arrays
        self._supplied = Encoder()
        self._supplied.encode(supplied)
        own = [m for name, m in list(sys.modules.items()) if name.startswith(_STORED_FOLDERS)]
        kinds = [
            kind
            for module in own
            for kind in vars(module).values()
            if isinstance(kind, type) and kind.__module__ == module.__name__
        ]
        kinds += [*classes, *self._supplied.classes]
        self._classes = {_class_name(kind): kind for kind in kinds if is_dataclass(kind)}

    def decode(self, node: Any) -> Any:
        match node:
            case list():
                return [self.decode(item) for item in node]
            case {"array": key}:
                return self._arrays[key]
            case {"path": text}:
                return Path(text)
            case {"tuple": items}:
                return tuple(self.decode(items))
            case {"dict": pairs}:
                return dict(self.decode(pairs))
            case {"space": name, "fields": parts}:
                return _space(name, self._fields(parts))
            case {"class": name, "fields": parts}:
                arguments = self._fields(parts)
                if name.startswith("user.") and name not in self._classes:
                    return Missing(name.removeprefix("user."))
                if name not in self._classes:
                    raise ValueError(f"this release has no {name} to read into")
                return find_missing(arguments) or self._classes[name](**arguments)
            case {"object": number, "name": name}:
                foreign = self._supplied.foreign
                return foreign[number] if number in range(len(foreign)) else Missing(name)
        return node

    def _fields(self, parts: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.decode(part) for name, part in parts.items()}


def _space(name: str, arguments: dict[str, Any]) -> Any:
    if name == "Dict":  # Gymnasium keeps the order of pairs, but sorts a mapping.
        return spaces.Dict(list(arguments["spaces"].items()))
    # It would fill a bound given as one number out to any shape that is claimed.
    if "low" in arguments and not isinstance(arguments["low"], np.ndarray):
        raise ValueError(f"the bounds of a {name} are missing")
    return {space.__name__: space for space in _SPACES}[name](**arguments)


def walk(node: Any) -> Iterator[Any]:
    """The node and everything in it, through lists, tuples, mappings and dataclasses."""
    yield node
    if is_dataclass(node) and not isinstance(node, type):
        node = [getattr(node, part.name) for part in fields(node) if part.init]
    if isinstance(node, Mapping | list | tuple):
        for part in node.values() if isinstance(node, Mapping) else node:
            yield from walk(part)


def find_missing(node: Any) -> Missing | None:
    """The first `Missing` in a decoded tree. A dataclass that needs one decodes to it."""
    return next((part for part in walk(node) if isinstance(part, Missing)), None)


def same_tree(first: Any, second: Any) -> bool:
    """Whether two trees would be stored alike."""
    one, other = Encoder(comparing=True), Encoder(comparing=True)
    return one.encode(first) == other.encode(second) and all(
        np.array_equal(array, other.arrays[key]) for key, array in one.arrays.items()
    )
