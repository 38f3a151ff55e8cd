"""Nested settings, spaces and arrays as JSON plus a table of named arrays, and back.

Nothing that a file names is ever imported. A class is found only in the registry or among those
that the caller supplies; a user's function is stored by name alone.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space

import sparse_lspi.storage.spaces  # noqa: F401  Registers them.
from sparse_lspi.arrays import Array, LazyArray
from sparse_lspi.storage.registry import TYPES, stored_type


@dataclass(frozen=True)
class Missing:
    """Stands for a user's function or object, which a file cannot hold."""

    name: str


class Encoder:
    """Turns a tree into JSON values.

    It sets aside the `arrays`, each named by its place in the tree, the `foreign` objects that
    cannot be stored, and the user's own dataclasses in `classes`.
    """

    def __init__(self) -> None:
        self.arrays: dict[str, Array | LazyArray] = {}
        self.foreign: list[Any] = []
        self.classes: set[type] = set()
        # Each object is held here too, so that no other can take over its id.
        self._written: dict[int, tuple[Any, str, dict[str, Any]]] = {}

    def encode(self, node: Any, *place: str) -> Any:
        if isinstance(node, np.generic):
            return node.item()
        if node is None or isinstance(node, str | int | float):
            return node
        if isinstance(node, np.dtype):
            return node.name
        if isinstance(node, list):
            return [self.encode(item, *place, str(i)) for i, item in enumerate(node)]
        if isinstance(node, os.PathLike):
            return {"path": Path(node).as_posix()}
        if isinstance(node, tuple | range):
            return {"tuple": self.encode(list(node), *place)}
        if isinstance(node, Missing):
            return {"object": None, "name": node.name}
        if isinstance(node, Mapping) and not isinstance(node, Space):
            words = (key if _is_word(key) else str(i) for i, key in enumerate(node))
            pairs = zip(words, node.items(), strict=True)
            return {"dict": [[self.encode(k), self.encode(v, *place, w)] for w, (k, v) in pairs]}
        if id(node) not in self._written or isinstance(node, Space):
            self._written[id(node)] = node, ".".join(place), self._object(node, *place)
            return self._written[id(node)][-1]
        _, name, first = self._written[id(node)]
        return {"same": first.setdefault("id", name)} if "fields" in first else first

    def _object(self, node: Any, *place: str) -> dict[str, Any]:
        cls = type(node)
        plain = isinstance(node, np.ndarray) and not node.dtype.hasobject
        if plain or isinstance(node, LazyArray):
            self.arrays[".".join(place)] = node
            return {"array": ".".join(place)}
        if entry := stored_type(node):
            head, attributes = {"type": entry.tag}, entry.attributes
        elif is_dataclass(cls) and not cls.__module__.startswith("sparse_lspi."):
            self.classes.add(cls)
            head, attributes = {"own": cls.__name__}, {n: n for n in _field_names(node)}
        else:
            self.foreign.append(node)
            name = getattr(node, "__name__", cls.__name__)
            return {"object": len(self.foreign) - 1, "name": name}
        parts = {k: self.encode(getattr(node, name), *place, k) for k, name in attributes.items()}
        return {**head, "fields": parts}


def _is_word(key: Any) -> bool:
    return isinstance(key, str) and key.isidentifier() and len(key) < 100


class Decoder:
    """Rebuilds a tree. The user's objects come from `supplied`, in the order that they are met."""

    def __init__(self, arrays: Mapping[str, Array], supplied: Any, classes: Iterable[type]) -> None:
        (encoder := Encoder()).encode(supplied)
        self._arrays, self._foreign = arrays, encoder.foreign
        self._own = {cls.__name__: cls for cls in (*classes, *encoder.classes) if is_dataclass(cls)}
        self._shared: dict[str, Any] = {}

    def decode(self, node: Any) -> Any:
        match node:
            case list():
                return [self.decode(item) for item in node]
            case {"array": name}:
                return self._arrays[name]
            case {"path": text}:
                return Path(text)
            case {"tuple": items}:
                return tuple(self.decode(items))
            case {"dict": pairs}:
                return dict(self.decode(pairs))
            case {"object": number, "name": name}:
                known = number in range(len(self._foreign))
                return self._foreign[number] if known else Missing(name)
            case {"same": name}:
                return self._shared[name]
            case {"fields": parts}:
                built = self._build(node, {key: self.decode(part) for key, part in parts.items()})
                # Spaces nested in shared spaces could be exponentially larger than their file.
                shared = "id" in node and not isinstance(built, Space)
                return self._shared.setdefault(node["id"], built) if shared else built
        return node

    def _build(self, node: Mapping[str, Any], parts: dict[str, Any]) -> Any:
        if "own" in node:
            cls = self._own.get(node["own"])
            return Missing(node["own"]) if cls is None else find_missing(parts) or cls(**parts)
        entry = TYPES.get(node["type"])
        if entry is None or parts.keys() - entry.attributes.keys():
            raise ValueError(f"this release has no {node['type']} with the keys {list(parts)}")
        missing = None if entry.keeps_missing else find_missing(parts)
        return missing or entry.build(**{entry.attributes[k]: part for k, part in parts.items()})


def _field_names(node: Any) -> list[str]:
    return [part.name for part in fields(node) if part.init]


def walk(node: Any) -> Iterator[Any]:
    """The node and everything in it, once each, through lists, tuples, mappings and dataclasses."""
    waiting, seen = [node], {}
    while waiting:
        if id(node := waiting.pop()) in seen:
            continue
        seen[id(node)] = node
        yield node
        if is_dataclass(type(node)):
            node = [getattr(node, name) for name in _field_names(node)]
        if isinstance(node, Mapping | list | tuple):
            waiting += [*(node.values() if isinstance(node, Mapping) else node)][::-1]


def find_missing(node: Any) -> Missing | None:
    """The first `Missing` in a decoded tree. A dataclass that needs one decodes to it."""
    return next((part for part in walk(node) if isinstance(part, Missing)), None)


def same_tree(one: Any, other: Any) -> bool:
    """Whether two trees hold equal values, leaving out fields declared with `compare=False`."""
    if one is other or type(one) is not type(other):
        return one is other
    if is_dataclass(type(one)):
        names = (part.name for part in fields(one) if part.init and part.compare)
        return all(same_tree(getattr(one, name), getattr(other, name)) for name in names)
    if isinstance(one, dict):
        return same_tree(list(one.items()), list(other.items()))
    if isinstance(one, list | tuple):
        return len(one) == len(other) and all(map(same_tree, one, other))
    if isinstance(one, np.ndarray | np.generic):
        return np.array_equal(one, other)
    return isinstance(one, str | int | float | range | Space) and bool(one == other)
