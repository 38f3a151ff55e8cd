"""Checking the values that an environment's `reset` and `step` return."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.reading import quoted

_RETURNS = {
    "reset": ("observation", "info"),
    "step": ("observation", "reward", "terminated", "truncated", "info"),
}


def unpack(result: Any, method: str) -> Any:
    """What `reset` or `step` returned, if it has the right number of values."""
    if not isinstance(result, tuple | list) or len(result) != len(_RETURNS[method]):
        raise ValueError(
            f"the environment's {method} must return ({', '.join(_RETURNS[method])}), as Gymnasium "
            f"asks, but it returned {quoted(result)}"
        )
    return result


def read_values(given: Any, name: str, count: int, step: int) -> Array:
    """A step's `count` rewards as new finite floats, or its flags as new booleans."""
    reward = name == "reward"
    with suppress(TypeError, ValueError):
        values = np.asarray(given).reshape(count)
        if values.dtype.kind == "b" and not reward:
            return values.copy()
        if values.dtype.kind in "fiubO":
            numbers = values.astype(float)
            if reward and np.isfinite(numbers).all():
                return numbers
            if not reward and ((numbers == 0) | (numbers == 1)).all():
                return numbers.astype(bool)
    wanted = "one finite number" if reward else "true or false"
    refuse("step", name, given, wanted + " for each lane" * (count > 1), step)


def entry(info: Any, name: str) -> tuple[Any, Array | None]:
    """The value under a name, or None, and which lanes have one, if the info says so.

    `DictInfoToList` gives a list of dicts in place of a dict of arrays.
    """
    if isinstance(info, list):
        values = [None if lane is None else entry(lane, name)[0] for lane in info]
        return None if all(value is None for value in values) else values, None
    outer, _, inner = name.partition(".")
    if inner and isinstance(info.get(outer), Mapping):
        return entry(info[outer], inner)
    return info.get(name), info.get(f"_{name}")


def as_number(value: Any, name: str) -> float:
    """An entry of an info as one number, or NaN for None."""
    try:
        return math.nan if value is None else float(np.asarray(value, float).item())
    except (TypeError, ValueError):
        raise ValueError(f"info[{name!r}] must be one number, not {quoted(value)}") from None


def refuse(method: str, name: str, value: Any, wanted: str, step: int) -> NoReturn:
    raise ValueError(
        f"the environment's {method} returned the {name} {quoted(value)} at step {step}, "
        f"but it must be {wanted}"
    )


def unreadable(method: str, step: int, error: ValueError) -> ValueError:
    """The error for an observation that does not fit its space."""
    return ValueError(f"in what the environment's {method} returned at step {step}, {error}")
