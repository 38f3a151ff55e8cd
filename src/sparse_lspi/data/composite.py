"""Actions of a `Tuple` or a `Dict` space, which batches and policies hold as flat rows.

A row has one number for each component, with a dict's keys in sorted order and a label as its
position. The functions need numpy alone, and take a space as a `Layout` of plain values:

| kind | detail |
|---|---|
| "dict", "tuple" | pairs of a key and a layout |
| "labels" | the labels |
| "number", "array" | the shape, the dtype, and how many flags the part has in a mask |
"""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces

from sparse_lspi.arrays import Array
from sparse_lspi.data.masks import read_flags
from sparse_lspi.data.reading import quoted
from sparse_lspi.data.spaces import Reader, Space, sorted_keys
from sparse_lspi.envs.labelled import Labels, Number

Layout: TypeAlias = tuple[str, Any]


class Form:
    """Turns the actions of a `space` into rows and back. Those of other spaces stay as they are.

    `parts` has the innermost spaces by name, and `owners` that of each component.

    >>> form = Form(spaces.Dict(offer=Labels(["call", "mail"]), price=Number(0, 9)))
    >>> form.rows([{"offer": "mail", "price": 2.5}]).tolist()
    [[1.0, 2.5]]
    >>> form.nested(np.array([1.0, 2.5]))
    {'offer': 'mail', 'price': 2.5}
    """

    def __init__(self, space: Space) -> None:
        self.space, self.parts = space, dict(_parts(space, "action"))
        self.owners = [part for part in self.parts.values() for _ in range(_size(part.shape))]
        self.has_amounts = any(isinstance(part, spaces.Box) for part in self.owners)
        self.layout = _layout(space) if isinstance(space, spaces.Dict | spaces.Tuple) else None

    @property
    def keys(self) -> list[Any]:
        """The parts' names, shapes and labels. Two spaces share them if their rows are alike."""
        return [(n, p.shape, getattr(p, "labels", None)) for n, p in self.parts.items()]

    def is_nested(self, given: Any) -> bool:
        """Whether these actions or masks are not yet rows of numbers."""
        return self.layout is not None and getattr(given, "dtype", np.dtype(object)).hasobject

    def row(self, action: Any) -> Array:
        """A copy of one action, as a batch holds it."""
        return np.array(self.rows([action])[0] if self.is_nested(action) else action)

    def nested(self, rows: Array) -> Any:
        """One row as an environment takes it, or a stack as a vector environment does."""
        return rows if self.layout is None else nest(rows, self.layout)

    def plain(self, action: Any) -> Any:
        """One action, nested or flat, with lists in place of arrays, as text and JSON show it."""
        return _plain(self.nested(self.row(action)))

    def rows(self, actions: Any) -> Array:
        """A stack as a batch holds it, from a list of actions or a vector environment's form."""
        if not self.is_nested(actions):
            return np.asarray(actions)
        try:
            return np.asarray(self._reader.rows(actions) @ self._positions)
        except ValueError as error:
            raise ValueError(str(error).replace("the observation", "the action")) from None

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self.space)

    @cached_property
    def _positions(self) -> Array:
        """Takes the reader's flag for each label to that label's position."""
        from scipy.linalg import block_diag

        blocks = [
            np.arange(part.n)[:, None] if isinstance(part, Labels) else np.eye(_size(part.shape))
            for part in self.parts.values()
        ]
        return np.asarray(block_diag(*blocks), float)


def nest(rows: Array, layout: Layout) -> Any:
    """The action in one flat row, or the dict or tuple of stacks in several."""
    return _nest(iter(np.moveaxis(rows, -1, 0)), layout)


def flags_of_parts(mask: Any, layout: Layout) -> Array:
    """One mask as flags end to end. As in Gymnasium's `sample`, a part's None allows all of it."""
    kind, detail = layout
    if kind not in ("dict", "tuple"):
        count = len(detail) if kind == "labels" else detail[2]
        flags = np.ones(count, bool) if mask is None else read_flags(mask)
        if len(flags) != count:
            raise ValueError(f"a part of the action mask must have {count} entries: {quoted(mask)}")
        return flags
    keys = [key for key, _ in detail]
    if (
        isinstance(mask, tuple | list)
        and len(mask) == len(keys)
        and not all(map(np.isscalar, mask))
    ):
        mask = dict(zip(keys, mask, strict=True))
    if mask is not None and not isinstance(mask, Mapping):
        return read_flags(mask)
    if unknown := [key for key in mask or () if key not in keys]:
        raise ValueError(f"the action mask has {unknown[0]!r}, which is no part of the action")
    return np.concatenate([flags_of_parts((mask or {}).get(key), part) for key, part in detail])


def each_mask(masks: Any) -> list[Any]:
    """The masks in a list, or in a dict or a tuple that has a stack for each part."""
    if not isinstance(masks, Mapping | tuple):
        return list(masks)
    parts = masks if isinstance(masks, Mapping) else dict(enumerate(masks))
    # A vector environment marks under "_key" the lanes that gave a "key".
    marks = {f"_{key}" for key in parts}
    own = {k: each_mask(part) for k, part in parts.items() if part is not None and k not in marks}
    count = len(next(iter(own.values())))
    given = {key: parts.get(f"_{key}", [True] * count) for key in own}
    return [{key: own[key][at] for key in own if given[key][at]} for at in range(count)]


def _nest(columns: Iterator[Array], layout: Layout) -> Any:
    kind, detail = layout
    if kind in ("dict", "tuple"):
        parts = {key: _nest(columns, part) for key, part in detail}
        return parts if kind == "dict" else tuple(parts.values())
    if kind == "labels":
        values = np.array(detail)[np.asarray(next(columns), int)]
    else:
        values = np.stack([next(columns) for _ in range(math.prod(detail[0]))], axis=-1)
        values = values.astype(detail[1]).reshape(values.shape[:-1] + detail[0])
    return values if kind == "array" or values.ndim else values.item()


def _plain(action: Any) -> Any:
    if isinstance(action, dict):
        return {key: _plain(part) for key, part in action.items()}
    return tuple(map(_plain, action)) if isinstance(action, tuple) else np.asarray(action).tolist()


def _members(space: Any) -> list[tuple[Any, Space]]:
    if not len(space):
        raise ValueError(f"the action space {space} has no parts")
    if isinstance(space, spaces.Tuple):
        return list(enumerate(space.spaces))
    return [(key, space[key]) for key in sorted_keys(space.spaces)]


def _parts(space: Space, name: str) -> Iterator[tuple[str, Any]]:
    """The name and space of each part that has no parts itself."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in _members(space):
            yield from _parts(part, f"{name}.{key}" if isinstance(key, str) else f"{name}[{key}]")
    elif isinstance(
        space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
    ):
        yield name, space
    else:
        raise ValueError(
            f"the action space {space} is not supported: use Discrete, MultiDiscrete, MultiBinary, "
            f"Box, or a Tuple or Dict of these"
        )


def _layout(space: Any) -> Layout:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = tuple((key, _layout(part)) for key, part in _members(space))
        return "dict" if isinstance(space, spaces.Dict) else "tuple", parts
    if isinstance(space, Labels):
        return "labels", space.labels
    if isinstance(space, spaces.MultiBinary):
        flags = 2 * _size(space.shape)
    else:
        flags = int(np.sum(getattr(space, "nvec", getattr(space, "n", 0))))
    kind = "number" if isinstance(space, spaces.Discrete | Number) else "array"
    return kind, (tuple(map(int, space.shape)), space.dtype.name, flags)


def _size(shape: Any) -> int:
    return int(math.prod(shape))
