"""What a network is given: scaled numbers, a flag for each category, and grids read as pictures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete

from sparse_lspi.arrays import Array
from sparse_lspi.data.spaces import Coordinates
from sparse_lspi.features.learned.grid import Grid
from sparse_lspi.features.placing.scaling import Scaling

_MOST_FLAGS = 1000
_SPREAD = 1.5


def read_inputs(
    x: Array,
    numbers: Array,
    scale: Callable[[Array], Array],
    categories: Array,
    codes: Array,
    grids: Sequence[Callable[[Array], Array]],
) -> Array:
    """The inputs for flat observations `x`, in single precision."""
    parts = [scale(x.take(numbers, axis=1)) / _SPREAD, *(read(x) for read in grids)]
    if len(codes):
        parts.append(x.take(categories, axis=1) == codes)
    return np.concatenate(parts, axis=1, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Inputs:
    """The columns `numbers` are scaled. Flag j is set where `categories[j]` holds `codes[j]`."""

    numbers: Array
    scaling: Scaling
    categories: Array
    codes: Array
    grids: tuple[Grid, ...]

    @classmethod
    def of(cls, x: Array, coordinates: Coordinates, admitted: Array | None = None) -> "Inputs":
        """Fitted to flat observations `x`, of which it reads the `admitted` columns."""
        numbers, flags, grids = np.full(x.shape[1], admitted is None), list[tuple[int, float]](), []
        numbers[[] if admitted is None else admitted] = True
        for columns, space in coordinates.parts:
            if grid := Grid.of(x, columns.start, space.shape or ()):
                grids.append(grid)
                numbers[columns] = False
            elif isinstance(space, Discrete | MultiDiscrete):
                for column in columns.start + np.flatnonzero(numbers[columns]):
                    codes = np.unique(x[:, column])
                    if 2 < len(codes) <= _MOST_FLAGS - len(flags):
                        flags += [(column, code) for code in codes]
        categories, codes = np.reshape(flags, (-1, 2)).T
        scaling = Scaling.of(x[:, numbers])
        return cls(np.flatnonzero(numbers), scaling, categories.astype(int), codes, tuple(grids))

    @cached_property
    def portable(self) -> Callable[[Array], Array]:
        return partial(
            read_inputs,
            numbers=self.numbers,
            scale=self.scaling.portable,
            categories=self.categories,
            codes=self.codes,
            grids=[grid.portable for grid in self.grids],
        )
