"""The scratch array in which afterstates are measured: a row a quantity, a column an afterstate.

Every innermost loop runs along its rows, with no branch, and the rows' numbers are constants: the
form that the compiler turns into vector code. docs/tetris.md defines each measure.

numba's cache notices only a kernel's own file: delete __pycache__ here after changing another.
"""

from collections import namedtuple
from typing import Any

from sparse_lspi.envs.tetris.pieces import MAX_WIDTH, PIECES

LENGTH = 128

STACK = (
    "landing_height", "eroded_cells", "lines", "row_transitions", "column_transitions", "holes",
    "hole_depth", "rows_with_holes", "diversity", "max_height", "filled", "total_height",
    "wells", "well_depths",
    *(f"height_{j}" for j in range(MAX_WIDTH)),
    *(f"difference_{j}" for j in range(MAX_WIDTH - 1)),
)  # fmt: skip
DIGGING = (
    "min_height", "relief", "deepest_well", "lowest_flat", "buried_rows", "sound_rows", "pit",
    "top_holes", "burden", "cover", "dig", "cover_2", "dig_2",
    "gap", "runs", "span", "gap_2", "runs_2", "gap_by_hole", "open_transitions",
)  # fmt: skip
FITTING = (
    "closers", "low_misfits", "good_misfits",
    *(f"{kind}_{piece}" for kind in ("flush", "open", "low") for piece in PIECES),
)  # fmt: skip
NAMES = (*STACK, *DIGGING, *FITTING)

# Sets of a board's rows, of its steps or of its columns, as bits; then the board between two walls.
_ROWS = (
    "holed", "steps_seen", *NAMES, "covering", "covering_2", "shafts", "gaps", "gaps_2",
    *(f"step_{k}" for k in range(5)),
    *(f"room_{k}" for k in range(4)),
    "a", "b", "c", "left_wall",
    *(f"column_{j}" for j in range(MAX_WIDTH + 1)),
)  # fmt: skip
AT: Any = namedtuple("AT", _ROWS)(*range(len(_ROWS)))
"""The row of each quantity."""
