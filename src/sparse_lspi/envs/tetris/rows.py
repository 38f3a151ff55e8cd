"""The named sets of measurements, and the rows of them that an agent observes."""

import difflib
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.envs.spaces import ActionRows
from sparse_lspi.envs.tetris import moves
from sparse_lspi.envs.tetris.games import Games
from sparse_lspi.envs.tetris.measures import measure
from sparse_lspi.envs.tetris.pieces import MAX_WIDTH
from sparse_lspi.envs.tetris.tile import AT, DIGGING, NAMES

Columns: TypeAlias = str | Sequence[str]
"""The name of a set of columns, or the names of the columns."""

DEFAULT_SET = "dictionary"
_MOVE = ("landing_height", "eroded_cells", "row_transitions", "column_transitions", "holes")
_SETS = {
    "dellacherie": (*_MOVE, "wells"),
    "bcts": (*_MOVE, "wells", "hole_depth", "rows_with_holes"),
    "thiery": (*_MOVE, "well_depths", "hole_depth", "rows_with_holes", "diversity"),
    "bertsekas": ("heights", "differences", "max_height", "holes"),
    "dictionary": (
        "lines", "filled", "total_height", "max_height", "heights", "holes", "hole_depth",
        "rows_with_holes", "row_transitions", "column_transitions", "well_depths", *DIGGING,
        "flush_O", "open_O", "open_T", "low_T", "closers", "low_misfits", "good_misfits",
    ),
}  # fmt: skip


def columns(features: Columns, width: int) -> list[str]:
    """The names of the columns that `features` stands for on a board of this width."""
    if isinstance(features, str) and features not in _SETS:
        raise ValueError(
            f"features must be one of {', '.join(_SETS)} or a list of columns, not {features!r}"
        )
    groups = {
        "heights": [f"height_{j}" for j in range(width)],
        "differences": [f"difference_{j}" for j in range(width - 1)],
    }
    beyond = {f"{kind}_{j}" for kind in ("height", "difference") for j in range(MAX_WIDTH)}
    known = [name for name in NAMES if name not in beyond]
    known += [*groups["heights"], *groups["differences"]]
    wanted = _SETS[features] if isinstance(features, str) else features
    names = [name for entry in wanted for name in groups.get(entry, [entry])]
    for name in names:
        if name not in known:
            nearest = difflib.get_close_matches(str(name), known, n=1, cutoff=0)[0]
            raise ValueError(f"Tetris has no column {name!r}; the nearest is {nearest!r}")
    if not names:
        raise ValueError("features must name at least one column")
    return names


class Rows:
    """Measures every legal placement of some games. The rows of other actions are zero."""

    def __init__(self, features: Columns, games: Games) -> None:
        height, width = games.height, games.boards.shape[1]
        names = columns(features, width)
        published = isinstance(features, str) and features != DEFAULT_SET
        # A byte a column keeps a million observations in memory, but holds no half rows.
        exact = published or "landing_height" in names
        self._most = width * height * (height + 1) // 2 if exact else 255
        self.iterate = np.array([getattr(AT, name) for name in names], np.uint32)
        shape = games.masks.shape[1], len(names)
        self.space = ActionRows(0, self._most, shape, names, np.float32 if exact else np.uint8)

    def __call__(self, games: Games) -> Array:
        after, made, used = moves.afterstates(games.boards, games.pieces, games.masks)
        rows = np.zeros((len(games.boards), *self.space.shape), self.space.dtype)
        flat = rows.reshape(-1, len(self.iterate))
        measure(after, made, used, games.height, self.iterate, self._most, flat)
        return rows
