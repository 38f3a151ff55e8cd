"""Builds dataclasses from settings, with errors that name the key.

This converts each value to its field's type. What values make sense is for the dataclass to check,
so a recipe and Python code are held to the same rules.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import MISSING, fields, is_dataclass
from enum import Enum
from functools import partial
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from sparse_lspi.data.environments import load_object, needs_import
from sparse_lspi.evaluators.base import Evaluator
from sparse_lspi.evaluators.catalogue import DEFAULT_EVALUATOR, EVALUATORS, as_evaluator, named
from sparse_lspi.features.base import Basis
from sparse_lspi.features.catalogue import BASES
from sparse_lspi.features.function import as_basis
from sparse_lspi.iteration.settings import Iteration
from sparse_lspi.limits import suggestion

T = TypeVar("T")

_LISTS = list, tuple, range, np.ndarray
_WORDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


def build(cls: type[T], settings: Any, key: str = "", make: Callable[..., T] | None = None) -> T:
    """`cls(**settings)`, or `make(**settings)`, with each value converted to its field's type."""
    if not isinstance(settings, Mapping):
        raise ValueError(f"{key} must be a table, not {settings!r}")
    arguments, prefix = dict(settings), key and f"{key}."
    if is_dataclass(cls):
        hints, own = get_type_hints(cls), {part.name: part for part in fields(cls) if part.init}
        require_known(settings, own, prefix)
        for name, part in own.items():
            if name in settings:
                arguments[name] = convert(hints[name], settings[name], prefix + name)
            elif part.default is part.default_factory is MISSING:
                raise ValueError(f"the key {prefix + name!r} is missing")
    try:
        return (make or cls)(**arguments)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{key}: {error}" if key else str(error)) from error


def convert(hint: Any, value: Any, key: str) -> Any:
    """The value as the type `hint`. An object that Python code has already built passes through."""
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    if type(value) in options:
        return value
    lists = [
        option for option in options if get_origin(option) in (Sequence, Collection, tuple, list)
    ]
    singles = [option for option in options if option not in (*lists, NoneType)]
    if lists and (isinstance(value, _LISTS) or not singles):
        return _items(lists[0], value if isinstance(value, _LISTS) else [value], key)
    if Basis in singles:
        return as_basis(_by_kind(BASES, value, key))
    if Evaluator in singles:
        value = {"kind": DEFAULT_EVALUATOR, **value} if isinstance(value, Mapping) else value
        return as_evaluator(_by_kind(EVALUATORS, value, key, named))
    if Iteration in singles and value == "textbook":
        return Iteration.textbook()
    if is_dataclass(kind := singles[0]) and isinstance(kind, type):
        return value if isinstance(value, kind) else build(kind, value, key)
    for option in singles:
        with suppress(TypeError, ValueError, OverflowError):
            return _single(option, value)
    wanted = " or ".join(dict.fromkeys(map(_described, singles)))
    raise ValueError(f"{key} = {value!r}: it must be {wanted}")


def require_known(keys: Iterable[str], known: Iterable[str], prefix: str = "") -> None:
    for key in keys:
        if key not in known:
            raise ValueError(f"unknown key {f'{prefix}{key}'!r}{suggestion(str(key), known)}")


def _items(hint: Any, values: Any, key: str) -> Any:
    hints = get_args(hint)
    if get_origin(hint) is not tuple or hints[-1] is ...:
        hints = hints[:1] * len(values)
    if len(hints) != len(values):
        raise ValueError(f"{key} = {values!r}: it must list {len(hints)} values")
    items = [convert(hints[i], value, f"{key}[{i}]") for i, value in enumerate(values)]
    return items if get_origin(hint) is list else tuple(items)


def _single(hint: Any, value: Any) -> Any:
    kind = get_origin(hint) or hint
    if kind in (int, float):
        # `steps = 2e7` is a whole number, but `true` is not the number 1.
        if not isinstance(value, bool) and (kind is float or float(value).is_integer()):
            return kind(float(value))
    elif kind is Literal or kind is bool:
        choices = get_args(hint) or (False, True)
        return choices[choices.index(value)]
    elif kind is Any or not isinstance(kind, type):
        return value
    elif issubclass(kind, Path | Enum):
        return kind(value)
    elif isinstance(value, kind):
        return value
    raise ValueError


def _described(hint: Any) -> str:
    kind = get_origin(hint) or hint
    if kind is Literal:
        return " or ".join(map(repr, get_args(hint)))
    return "a table" if kind is dict else _WORDS.get(kind, f"of the type {kind.__name__}")


def _by_kind(
    catalogue: Mapping[str, Any], value: Any, key: str, make: Callable[..., Any] | None = None
) -> Any:
    """What a name, or a table of `kind` and settings, stands for. `file.py:Name` is a name too."""
    if not isinstance(value, str | Mapping):
        return value
    settings = {"kind": value} if isinstance(value, str) else dict(value)
    kind = settings.pop("kind", None)
    if not isinstance(kind, str):
        raise ValueError(f"{key}.kind must be given, as one of {', '.join(catalogue)}")
    if kind in catalogue:
        return build(catalogue[kind], settings, key, make and partial(make, kind))
    if not needs_import(kind):
        raise ValueError(f"{key}: there is no {kind!r}{suggestion(kind, catalogue)}")
    own = load_object(kind)
    return build(own, settings, key) if isinstance(own, type) or settings else own
