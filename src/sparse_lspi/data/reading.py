"""Reading observations by their space. Only numpy is used, so an exported policy can do the same.

A space's `Structure` is (kind, name, detail), in plain values:

| kind | detail | columns of the flat row |
|---|---|---|
| "array" | its shape | its numbers |
| "named" | the names of a vector's entries | its numbers |
| "number" | the fill for a missing value, or None | the number; with a fill, a flag too |
| "labels" | each label's position; None is the label of a missing value | one flag a label |
| "dict", "tuple" | pairs of a key and a structure | those of the parts |
"""

import math
import unicodedata
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from sparse_lspi.arrays import Array

Structure: TypeAlias = tuple[str, str, Any]


def read_observation(observation: Any, structure: Structure, width: int) -> Array:
    """One observation as a flat row of `width` finite numbers. A flat row is taken as it is."""
    if type(observation) is np.ndarray and observation.shape == (width,):
        row = observation if observation.dtype.char in "fdlqi" else as_numbers(observation, "")
    else:
        row = _read_one(observation, structure)
    if row.dtype.kind == "f" and np.count_nonzero(np.isfinite(row)) < width:  # The quickest test.
        kind = "NaN" if np.isnan(row).any() else "an infinite value"
        raise ValueError(f"the observation holds {kind}: {quoted(observation)}")
    return row


def read_observations(observations: Any, structure: Structure, width: int) -> Array:
    """Many observations as flat rows, from a list of them, their columns, or flat rows."""
    if not isinstance(observations, np.ndarray) or observations.dtype.kind not in "fiub":
        return _read_many(observations, structure)
    if observations.shape[1:] == (width,):
        return as_numbers(observations, "")
    if structure[0] in ("dict", "tuple"):
        _require_layout(observations.shape[1:], (width,), "")
        return observations.reshape(len(observations), width)
    return _read_many(observations, structure)


def as_numbers(value: Any, name: str) -> Array:
    """Numbers in any container as an array of a usual dtype, copied only if need be."""
    try:
        array = np.asarray(value)
        if array.dtype.hasobject and not any(isinstance(v, str | bytes) for v in array.flat):
            numbers = [np.nan if is_missing(v) else v for v in array.flat]
            array = np.array(numbers, dtype=float).reshape(array.shape)
    except (TypeError, ValueError):
        array = np.array("")
    if array.dtype.kind not in "fiub" or value is None:
        raise ValueError(f"{_called(name)} must be made of numbers, not {quoted(value)}")
    return array.astype(float) if array.dtype.char in "eg" else array


def is_missing(value: Any) -> bool:
    """Whether this is None, NaN or pandas' NA."""
    try:
        return value is None or bool(value != value)
    except TypeError:  # NA is neither equal nor unequal.
        return True


def label_positions(values: list[Any], known: Mapping[Any, int]) -> Array:
    """The position that is `known` for each value's label, or -1.

    A value may be written in another way than its label, as " Coast" or "1.0" are, if that fits no
    other label.
    """
    positions = np.array([known.get(value, -1) for value in values], dtype=int)
    if (positions < 0).any():
        loose: dict[Any, int] = {}
        for label, position in known.items():
            loose[plain_label(label)] = -1 if plain_label(label) in loose else position
        for row in np.flatnonzero(positions < 0).tolist():
            value = values[row].strip() if isinstance(values[row], str) else values[row]
            positions[row] = known.get(value, loose.get(plain_label(value), -1))
    return positions


def plain_label(value: Any) -> Any:
    """What is left of a label without its spelling: None, a number, or text in lower case."""
    if is_missing(value):
        return None
    text = unicodedata.normalize("NFKC", str(value)).strip().casefold().rstrip(".")
    try:
        if text[-1:].isdigit():
            return int(text) if text.isdigit() else float(text)
        return {"": None, "true": 1, "false": 0}.get(text, text)
    except ValueError:
        return text


def same_layout(given: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    """Whether numbers in the `given` shape lie as in `shape`, or are those numbers made flat."""
    sides = [side for side in given if side != 1]
    return sides == [side for side in shape if side != 1] or sides == [math.prod(shape)]


def quoted(value: Any) -> str:
    """A value as an error message quotes it."""
    text = " ".join(repr(value).split())
    return text if len(text) <= 100 else f"{text[:70]} ... {text[-25:]}"


def _called(name: str) -> str:
    return f"the observation's {name!r}" if name else "the observation"


def _read_one(value: Any, structure: Structure) -> Array:
    kind, name, detail = structure
    if kind in ("dict", "tuple"):
        if kind == "tuple" and type(value) is tuple and len(value) == len(detail):
            for key, inner in detail:
                if inner[2] != () or type(value[key]) not in (int, float):
                    break
            else:  # Plain numbers need no more reading, which would double the time to act.
                return np.array(value)
        return np.concatenate([_read_one(part, inner) for part, inner in _parts(value, structure)])
    if kind in ("number", "labels"):
        return _read_column([value], structure, "").ravel()
    if kind == "named":
        value, detail = _by_name(value, name, detail), (len(detail),)
    array = as_numbers(value, name)
    if array.shape != detail:
        _require_layout(array.shape, detail, name)
    return array.ravel()


def _read_many(values: Any, structure: Structure) -> Array:
    kind, name, detail = structure
    if kind in ("number", "labels"):
        return _read_column(values, structure, " in row {}")
    if isinstance(values, np.ndarray) and values.dtype.hasobject and not field_names(values):
        values = values.tolist()
    if kind in ("dict", "tuple"):
        if isinstance(values, list):
            rows = [_parts(value, structure) for value in values]
            parts = [([row[i][0] for row in rows], inner) for i, (_, inner) in enumerate(detail)]
        else:
            parts = _parts(values, structure)
        columns = [_read_many(part, inner) for part, inner in parts]
        if len({len(column) for column in columns}) > 1:
            lengths = {inner[1]: len(c) for (_, inner), c in zip(parts, columns, strict=True)}
            raise ValueError(f"the observations' parts differ in length: {lengths}")
        return np.hstack(columns)
    if kind == "named":
        if isinstance(values, list):
            values = [_by_name(value, name, detail) for value in values]
        else:
            values = _by_name(values, name, detail)
        detail = (len(detail),)
    array = as_numbers(values, name)
    if not array.ndim:
        raise ValueError(f"{_called(name)} must hold one value a row, not {quoted(values)}")
    if len(array):
        _require_layout(array.shape[1:], detail, name)
    return array.reshape(len(array), math.prod(detail))


def _require_layout(given: tuple[int, ...], shape: tuple[int, ...], name: str) -> None:
    if not same_layout(given, shape):
        raise ValueError(
            f"{_called(name)} has the shape {given}, but its space has the shape {shape}"
        )


def field_names(value: Any) -> list[Any]:
    """The keys of a mapping, a data frame, one of its rows or a record; none for anything else."""
    if hasattr(value, "keys"):
        return list(value.keys())
    if hasattr(value, "columns"):
        return list(value.columns)
    return list(getattr(getattr(value, "dtype", None), "names", None) or ())


def _by_name(value: Any, name: str, names: tuple[str, ...]) -> Any:
    """A named vector's entries in the space's order, if they come with names of their own."""
    if not any(isinstance(key, str) for key in field_names(value)):
        return value
    return np.stack([as_numbers(_field(value, key, name), key) for key in names], axis=-1)


def _parts(value: Any, structure: Structure) -> list[tuple[Any, Structure]]:
    kind, name, parts = structure
    if kind == "dict":
        value = value._asdict() if hasattr(value, "_asdict") else value  # A row of itertuples.
        return [(_field(value, key, name), inner) for key, inner in parts]
    if not isinstance(value, (tuple, list, np.ndarray)) or len(value) != len(parts):
        raise ValueError(f"{_called(name)} must be a tuple of {len(parts)}, not {quoted(value)}")
    return [(value[key], inner) for key, inner in parts]


def _field(value: Any, key: Any, name: str) -> Any:
    """The entry under this key, or else the only one that differs in case or outer spaces."""
    if (type(value) is dict or isinstance(value, Mapping)) and key in value:
        return value[key]
    keys = field_names(value)
    alike = [k for k in keys if k == key] or [
        k for k in keys if str(k).strip().casefold() == str(key).strip().casefold()
    ]
    if len(alike) != 1:
        found = f"its keys are {quoted(keys)}" if keys else f"it is {quoted(value)}"
        raise ValueError(f"{_called(name)} must have the key {key!r} once, but {found}")
    return value[alike[0]]


def _read_column(values: Any, structure: Structure, where: str) -> Array:
    """A table's column. `where` is the pattern in which an error names the row."""
    kind, name, detail = structure
    column = np.asarray(values, dtype=object if kind == "labels" else None)
    if column.ndim != 1:
        raise ValueError(f"{_called(name)} must hold one value a row, not {quoted(values)}")
    if kind == "labels":
        labels = column.tolist()
        positions = label_positions(labels, detail)
        for row in np.flatnonzero(positions < 0)[:1].tolist():
            raise ValueError(
                f"{_called(name)} is {labels[row]!r}{where.format(row)}, which is none of its "
                f"labels {quoted(list(detail))}"
            )
        flags = np.zeros((len(labels), len(detail)))
        flags[np.arange(len(labels)), positions] = 1
        return flags
    numbers = as_numbers(values, name).astype(float)
    missing = np.isnan(numbers)
    if detail is not None:
        return np.column_stack([np.where(missing, detail, numbers), missing])
    if missing.any():
        raise ValueError(
            f"{_called(name)} is missing{where.format(missing.argmax())}, and its space allows no "
            f"missing value there"
        )
    return numbers[:, None]
