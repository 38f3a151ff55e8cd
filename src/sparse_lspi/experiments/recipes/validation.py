"""Builds the settings dataclasses from tables, with errors that name the key."""

import difflib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import MISSING, fields, is_dataclass
from functools import partial
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from sparse_lspi.agent.settings import Iteration
from sparse_lspi.data.environments import load_object, needs_import
from sparse_lspi.evaluators.catalogue import EVALUATORS, named
from sparse_lspi.evaluators.framework.base import Evaluator
from sparse_lspi.features.base import Basis
from sparse_lspi.features.catalogue import BASES
from sparse_lspi.features.function import as_basis

DEFAULT_EVALUATOR = "l1-pbr"


def convert(hint: Any, value: Any, key: str) -> Any:
    """The value as the type `hint`. An object that Python code has already built passes through."""
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    if value is None and NoneType in options:
        return None
    inner = next(option for option in options if option is not NoneType)
    if inner is Basis:
        return as_basis(_by_kind(BASES, value, key))
    if inner is Evaluator:
        return _evaluator(value, key)
    if inner is Iteration and value == "textbook":
        return Iteration.textbook()
    if isinstance(inner, type) and is_dataclass(inner):
        return value if isinstance(value, inner) else build(inner, value, key)
    of_any_length = get_origin(inner) is Sequence or get_args(inner)[1:] == (...,)
    listed = isinstance(value, list | tuple | range | np.ndarray)
    if of_any_length and (listed or set(options) <= {inner, NoneType}):
        items = enumerate(value if listed else [value])
        return tuple(convert(get_args(inner)[0], item, f"{key}[{i}]") for i, item in items)
    return _plain(inner if set(options) == {inner, NoneType} else hint, value, key)


def build(cls: Any, table: Any, key: str = "", make: Callable[..., Any] | None = None) -> Any:
    """`cls(**table)`, or `make(**table)`, with each value checked against its field in `cls`."""
    if not isinstance(table, Mapping):
        raise ValueError(f"{key} must be a table, not {table!r}")
    arguments = dict(table)
    if is_dataclass(cls):
        hints = get_type_hints(cls)
        own = {part.name: part for part in fields(cls) if part.init}
        for name in table:
            if name not in own:
                raise ValueError(f"unknown key {_join(key, name)!r}{suggestion(name, own)}")
            arguments[name] = convert(hints[name], table[name], _join(key, name))
        for name, part in own.items():
            if name not in table and part.default is part.default_factory is MISSING:
                raise ValueError(f"the key {_join(key, name)!r} is missing")
    try:
        return (make or cls)(**arguments)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{key}: {error}" if key else str(error)) from error


def suggestion(word: str, valid: Iterable[str]) -> str:
    """The end of a message about a word that is not among the valid ones."""
    valid = list(valid)
    if nearest := difflib.get_close_matches(word.lower(), valid, n=1):
        return f"; did you mean {nearest[0]!r}?"
    return f"; choose from {', '.join(valid)}" if valid else "; there are none to choose from"


def _evaluator(value: Any, key: str) -> Any:
    if isinstance(value, Mapping):
        value = {"kind": DEFAULT_EVALUATOR, **value}
    evaluator = _by_kind(EVALUATORS, value, key, named)
    if isinstance(evaluator, type) or not isinstance(evaluator, Evaluator):
        raise TypeError(f"{key} must be a name, or an object with a solve method, not {value!r}")
    return evaluator


def _by_kind(
    catalogue: Mapping[str, Any], value: Any, key: str, make: Callable[..., Any] | None = None
) -> Any:
    """What a name, or a table of `kind` and settings, stands for. `file.py:Name` is a name too."""
    if not isinstance(value, str | Mapping):
        return value
    table = {"kind": value} if isinstance(value, str) else dict(value)
    kind = table.pop("kind", None)
    if not isinstance(kind, str):
        raise ValueError(f"{key}.kind must be given, as one of {', '.join(catalogue)}")
    if kind in catalogue:
        return build(catalogue[kind], table, key, make and partial(make, kind))
    if not needs_import(kind):
        raise ValueError(f"{key}: there is no {kind!r}{suggestion(kind, catalogue)}")
    own = load_object(kind)
    return build(own, table, key) if isinstance(own, type) or table else own


def _plain(hint: Any, value: Any, key: str) -> Any:
    if hint is Any or (type(value) is hint and hint in (bool, int, float, str)):
        return value
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    adapter: Any = TypeAdapter(hint, config=ConfigDict(arbitrary_types_allowed=True))
    try:
        # Lax, so that `steps = 2e7` is a whole number; but `true` is not the number 1.
        return adapter.validate_python(value, strict=isinstance(value, bool))
    except ValidationError as error:
        reason = error.errors()[0]["msg"]
        raise ValueError(f"{key} = {value!r}: {reason[0].lower()}{reason[1:]}") from error


def _join(key: str, name: str) -> str:
    return f"{key}.{name}" if key else name
