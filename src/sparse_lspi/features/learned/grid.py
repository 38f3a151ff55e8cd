"""Observations that are grids of flags or codes, read as a picture of objects.

A plane marks the cells where one channel holds one code. Where an object lies, and where it lies
from another, carries over from place to place as single cells cannot.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from sparse_lspi.arrays import Array

_MOST_CODES = 16
_MOST_MARKS = 2048  # Planes times cells.
_OBJECT_CELLS = 4
_MOST_OBJECTS = 6
_REACH = 3


def read_grid(
    x: Array, columns: Array, codes: Array, places: Array, cells: Array, objects: Array
) -> Array:
    """Each plane's presence and centre, the offsets between `objects`, and the `cells`."""
    planes = (x[:, columns] == codes[:, None]).astype(np.float32)
    sums = planes @ places
    present = np.minimum(sums[:, :, :1], 1)
    centres = sums[:, :, 1:] / np.maximum(sums[:, :, :1], 1)
    offsets = np.rint(centres[:, objects[0]] - centres[:, objects[1]])
    offsets = np.minimum(np.maximum(offsets, -_REACH), _REACH)
    marks = (offsets[..., None] == np.arange(-_REACH, _REACH + 1)) * (
        2 * present[:, objects[0]] * present[:, objects[1]]
    )[..., None]
    parts = present, centres / 3, marks, planes.reshape(len(x), -1)[:, cells]
    return np.concatenate([part.reshape(len(x), -1) for part in parts], axis=1)


@dataclass(frozen=True, eq=False)
class Grid:
    """Plane p marks where the observation's `columns[p]` hold `codes[p]`.

    `places` has a 1, the row and the column for each cell. `cells` picks the marks that are inputs
    themselves, and `objects` lists pairs of planes that mark a few cells at most.
    """

    columns: Array
    codes: Array
    places: Array
    cells: Array
    objects: Array

    @classmethod
    def of(cls, x: Array, first: int, shape: tuple[int, ...]) -> "Grid | None":
        """For the part of rows `x` from column `first` on. None if that is no grid of codes."""
        if len(shape) not in (2, 3):
            return None
        numbers = first + np.arange(np.prod(shape)).reshape(*shape, *[1] * (3 - len(shape)))
        # The channels come first if the other two sides are alike and the last is not.
        if (
            len(shape) == 3
            and shape[0] != shape[1]
            and (shape[1] == shape[2] or shape[0] < min(shape[1:]))
        ):
            numbers = np.moveaxis(numbers, 0, -1)
        if min(numbers.shape[:2]) < 3:
            return None
        planes = []
        for columns in numbers.reshape(-1, numbers.shape[2]).T:
            codes, counts = np.unique(x[:, columns], return_counts=True)
            if len(codes) > _MOST_CODES or (codes % 1).any():
                return None
            planes += [(columns, code) for code in np.delete(codes, counts.argmax())]
        if not 0 < len(planes) * len(columns) <= _MOST_MARKS:
            return None
        columns, codes = map(np.array, zip(*planes, strict=True))
        marks = x[:, columns] == codes[:, None]
        sizes, moves = marks.sum(axis=2).max(axis=0), marks.any(axis=0) & ~marks.all(axis=0)
        # The cell of a lone object says no more than its centre, and invites learning by heart.
        cells = np.flatnonzero(moves & (sizes > 1)[:, None])
        small = np.flatnonzero((sizes <= _OBJECT_CELLS) & moves.any(axis=1))
        small = small[np.argsort(-marks[:, small].any(axis=2).sum(axis=0))[:_MOST_OBJECTS]]
        sides = np.indices(numbers.shape[:2]).reshape(2, -1).T
        places = np.column_stack([np.ones(len(sides)), sides - sides.mean(axis=0)])
        objects = small[np.array(np.triu_indices(len(small), 1))]
        return cls(columns, codes, places.astype(np.float32), cells, objects)

    @cached_property
    def portable(self) -> Callable[[Array], Array]:
        return partial(
            read_grid,
            columns=self.columns,
            codes=self.codes,
            places=self.places,
            cells=self.cells,
            objects=self.objects,
        )
