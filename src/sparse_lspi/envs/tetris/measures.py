"""The published measures of afterstates, and the loop over tiles of them."""

import numpy as np
from numpy import int32, uint32

from sparse_lspi.arrays import Array
from sparse_lspi.envs.tetris.bits import bit_length, count_ones, kernel, upside_down
from sparse_lspi.envs.tetris.moves import CLEARED, ERODED, SLOT, TWICE_LANDING
from sparse_lspi.envs.tetris.outlook import measure_digging, measure_fitting
from sparse_lspi.envs.tetris.tile import AT, LENGTH


@kernel
def _measure_stack(t: Array, n: int, width: int) -> None:
    for j in range(width):
        for i in range(n):
            column = t[AT.column_0 + j, i]
            top = bit_length(column)
            below_top = uint32(0xFFFFFFFF) >> uint32((32 - top) & 31) if top else uint32(0)
            t[AT.height_0 + j, i] = top
            t[AT.max_height, i] = max(t[AT.max_height, i], int32(top))
            t[AT.total_height, i] += top
            t[AT.filled, i] += count_ones(column)
            t[AT.hole_depth, i] += count_ones(column & (column + 1))
            t[AT.column_transitions, i] += 1 + 2 * count_ones(column & ~(column << 1 | 1))
            t[AT.holed, i] |= below_top & ~column
    for j in range(width + 1):
        for i in range(n):
            t[AT.row_transitions, i] += count_ones(t[AT.left_wall + j, i] ^ t[AT.column_0 + j, i])
    for j in range(width - 1):
        for i in range(n):
            step = int32(t[AT.height_1 + j, i] - t[AT.height_0 + j, i])
            size = max(step, int32(-step))
            t[AT.difference_0 + j, i] = size
            t[AT.steps_seen, i] |= int32(1 << ((step + 2) & 31)) if size <= 2 else int32(0)
    for i in range(n):
        t[AT.rows_with_holes, i] = count_ones(t[AT.holed, i])
        t[AT.diversity, i] = count_ones(t[AT.steps_seen, i])
        t[AT.holes, i] = t[AT.total_height, i] - t[AT.filled, i]


@kernel
def _measure_wells(t: Array, n: int, width: int, depths: bool) -> None:
    """Sink each well cell through the empty cells below it, counting it in `b` at every stop.

    Columns are turned upside down, so that the carry of an addition runs down an empty stretch.
    """
    for i in range(n):
        t[AT.b, i] = 0
    for j in range(width):
        for i in range(n):
            empty = t[AT.c, i] = upside_down(~t[AT.column_0 + j, i])
            wells = int32(empty & upside_down(t[AT.left_wall + j, i] & t[AT.column_1 + j, i]))
            # Well depths treat every cell below a well cell as one too.
            t[AT.a, i] = wells | (empty & ~(empty + wells)) if depths else wells
        sinking = int32(1)
        while sinking:
            sinking = int32(0)
            for i in range(n):
                wells, empty = t[AT.a, i], t[AT.c, i]
                for _ in range(4):
                    t[AT.b, i] += count_ones(wells)
                    wells = int32((wells << 1) & empty)
                t[AT.a, i] = wells
                sinking = int32(sinking | wells)
    for i in range(n):
        t[AT.well_depths if depths else AT.wells, i] = t[AT.b, i]


@kernel
def measure(
    after: Array, moves: Array, used: int, height: int, chosen: Array, most: int, rows: Array
) -> None:
    """Write the `chosen` measures of each afterstate, capped at `most`, to its slot in `rows`."""
    width, last = len(after), 0
    wanted = np.zeros(len(AT), np.bool_)
    for row in chosen:
        wanted[row], last = True, max(last, row)
    t = np.empty((len(AT), LENGTH), int32)
    for start in range(0, used, LENGTH):
        count = min(LENGTH, used - start)
        n = (count + 31) & ~31  # Whole vectors are quicker than a scalar remainder.
        for row in range(AT.a if last >= AT.min_height else AT.wells):
            for i in range(n):
                t[row, i] = 0
        for i in range(n):
            t[AT.left_wall, i] = t[AT.column_0 + width, i] = (1 << height) - 1
        for j in range(width):
            for i in range(count):
                t[AT.column_0 + j, i] = after[j, uint32(start + i)]
            for i in range(count, n):
                t[AT.column_0 + j, i] = 0
        for i in range(count):
            t[AT.landing_height, i] = moves[TWICE_LANDING, uint32(start + i)]
            t[AT.eroded_cells, i] = moves[ERODED, uint32(start + i)]
            t[AT.lines, i] = moves[CLEARED, uint32(start + i)]
        _measure_stack(t, n, width)
        for row in (AT.wells, AT.well_depths):
            if wanted[row]:
                _measure_wells(t, n, width, row == AT.well_depths)
        if last >= AT.min_height:
            measure_digging(t, n, width, height)
        if last >= AT.closers:
            measure_fitting(t, n, width, height)
        _write(t, moves[SLOT, start : start + count], chosen, most, rows)


@kernel
def _write(t: Array, slots: Array, chosen: Array, most: int, rows: Array) -> None:
    """Convert each measure as a vector, and then copy them out four at a time."""
    converted = np.empty((len(chosen), LENGTH), rows.dtype)
    for c, row in enumerate(chosen):
        for i in range(len(slots)):
            converted[c, i] = min(t[row, i], int32(most))
        for i in range(len(slots) if row == AT.landing_height else 0):
            converted[c, i] = t[row, i] / 2
    whole = len(chosen) & ~3
    for c in range(0, whole, 4):
        for i, slot in enumerate(slots):
            for k in range(4):
                rows[uint32(slot), uint32(c + k)] = converted[uint32(c + k), i]
    for c in range(whole, len(chosen)):
        for i, slot in enumerate(slots):
            rows[uint32(slot), uint32(c)] = converted[uint32(c), i]
