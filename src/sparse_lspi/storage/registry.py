"""The types that a file can hold, each under a tag and keys that never change."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

from gymnasium import Space


@dataclass(frozen=True)
class StoredType:
    """How one class is written and read. See `register`."""

    tag: str
    cls: type
    attributes: dict[str, str]
    build: Callable[..., Any]
    keeps_missing: bool


TYPES: dict[str, StoredType] = {}


def register(
    tag: str,
    cls: type,
    keys: str = "",
    *,
    build: Callable[..., Any] | None = None,
    keeps_missing: bool = False,
) -> None:
    """Let files hold instances of `cls`.

    Args:
        tag: Its name in files.
        cls: The class.
        keys: The attributes to store, with spaces between. `key=attribute` keeps the key of one
            that has been renamed. A key that a file lacks takes its default. Every field of a
            dataclass must be listed, unless its name starts with an underscore or there is `build`.
        build: Makes an instance from those attributes, given by name. By default, `cls`.
        keeps_missing: Build it even if it holds a user's code that was not supplied.
    """
    attributes = {word.split("=")[0]: word.split("=")[-1] for word in keys.split()}
    if tag in TYPES and TYPES[tag].cls is not cls:
        raise TypeError(f"the tag {tag!r} is taken by {TYPES[tag].cls.__name__}")
    if build is None and is_dataclass(cls):
        public = {part.name for part in fields(cls) if part.init and part.name[0] != "_"}
        if differing := public.symmetric_difference(attributes.values()):
            raise TypeError(
                f"the keys of {tag!r} and the fields of {cls.__name__} differ in "
                f"{sorted(differing)}; list a new field, or write key=field for a renamed one"
            )
    TYPES[tag] = StoredType(tag, cls, attributes, build or cls, keeps_missing)


def stored_type(value: Any) -> StoredType | None:
    """The entry for this value's class. A subclass of a space is stored as that space."""
    classes = type(value).__mro__ if isinstance(value, Space) else [type(value)]
    return next((entry for cls in classes for entry in TYPES.values() if entry.cls is cls), None)
