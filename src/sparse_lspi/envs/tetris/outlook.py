"""Measures of what lies ahead of a board: the work to reopen its holes, and what fits on it.

All are patterns in the board's own cells. No further piece is dropped and no board is scored.
"""

from typing import Any

from numpy import int32, uint32

from sparse_lspi.arrays import Array
from sparse_lspi.envs.tetris.bits import bit_length, count_ones, kernel
from sparse_lspi.envs.tetris.pieces import FIRST, TALL, UNDER, WIDE
from sparse_lspi.envs.tetris.tile import AT

_HIGHEST_FLAT = 4


@kernel
def _top_bit(word: Any) -> int32:
    return int32(1 << ((bit_length(word) - 1) & 31)) if word else int32(0)


@kernel
def measure_digging(t: Array, n: int, width: int, height: int) -> None:
    """The two highest rows that have holes (`a` and `b`), what covers them and the rows above."""
    for i in range(n):
        t[AT.buried_rows, i] = bit_length(t[AT.holed, i])
        t[AT.a, i] = _top_bit(t[AT.holed, i])
        t[AT.b, i] = _top_bit(int32(t[AT.holed, i] & ~t[AT.a, i]))
        t[AT.min_height, i] = height
        t[AT.lowest_flat, i] = _HIGHEST_FLAT + 1
    for j in range(width):
        bit = int32(1 << j)
        for i in range(n):
            column = t[AT.column_0 + j, i]
            above = int32(column & -t[AT.a, i]) if int32(t[AT.a, i] & ~column) else int32(0)
            t[AT.covering, i] |= above
            t[AT.burden, i] += count_ones(above)
            t[AT.shafts, i] |= bit if above else int32(0)
            above = int32(column & -t[AT.b, i]) if int32(t[AT.b, i] & ~column) else int32(0)
            t[AT.covering_2, i] |= above
        for i in range(n):
            top, buried = t[AT.height_0 + j, i], t[AT.buried_rows, i]
            t[AT.min_height, i] = min(t[AT.min_height, i], top)
            t[AT.gaps, i] |= bit if top <= buried else int32(0)
            t[AT.gaps_2, i] |= bit if top <= int32(buried + 1) else int32(0)
            t[AT.pit, i] += max(int32(buried - top), int32(0))
        for i in range(n):
            rim = min(bit_length(t[AT.left_wall + j, i]), bit_length(t[AT.column_1 + j, i]))
            depth = int32(rim - bit_length(t[AT.column_0 + j, i]))
            t[AT.deepest_well, i] = max(t[AT.deepest_well, i], depth)
    for j in range(width):
        for i in range(n):
            t[AT.dig, i] += count_ones(t[AT.covering, i] & ~t[AT.column_0 + j, i])
            t[AT.dig_2, i] += count_ones(t[AT.covering_2, i] & ~t[AT.column_0 + j, i])
    for j in range(width + 1):
        for i in range(n):
            changes = uint32(t[AT.left_wall + j, i] ^ t[AT.column_0 + j, i])
            t[AT.open_transitions, i] += count_ones(changes >> (t[AT.buried_rows, i] & 31) & 0b111)
    for j in range(width - 1):
        for i in range(n):
            top = t[AT.height_0 + j, i]
            flat = (top == t[AT.height_1 + j, i]) & (top <= int32(height - 2))
            rise = min(int32(top - t[AT.min_height, i]), int32(_HIGHEST_FLAT))
            t[AT.lowest_flat, i] = min(t[AT.lowest_flat, i], rise if flat else t[AT.lowest_flat, i])
    for i in range(n):
        gaps, gaps_2, shafts = t[AT.gaps, i], t[AT.gaps_2, i], t[AT.shafts, i]
        t[AT.relief, i] = t[AT.total_height, i] - width * t[AT.min_height, i]
        t[AT.sound_rows, i] = t[AT.buried_rows, i] - t[AT.rows_with_holes, i]
        t[AT.top_holes, i] = count_ones(shafts)
        t[AT.cover, i] = count_ones(t[AT.covering, i])
        t[AT.cover_2, i] = count_ones(t[AT.covering_2, i])
        t[AT.gap, i] = count_ones(gaps)
        t[AT.runs, i] = count_ones(gaps & ~(gaps << 1))
        t[AT.span, i] = bit_length(gaps) - bit_length(gaps & -gaps) + 1
        t[AT.gap_2, i] = count_ones(gaps_2)
        t[AT.runs_2, i] = count_ones(gaps_2 & ~(gaps_2 << 1))
        t[AT.gap_by_hole, i] = count_ones((shafts << 1 | shafts >> 1) & gaps)


@kernel
def measure_fitting(t: Array, n: int, width: int, height: int) -> None:
    """Match the underside of each shape against the surface, at all columns at once.

    `a` holds the leftmost columns at which a shape sits flush. For each piece, `b` gathers those
    that are good and `c` those that span the gap.
    """
    for j in range(width):
        bit = int32(1 << j)
        for i in range(n):
            top = t[AT.height_0 + j, i]
            for k in range(4):
                t[AT.room_0 + k, i] |= bit if top < int32(height - k) else int32(0)
        for i in range(n if j < width - 1 else 0):
            step = int32(t[AT.height_1 + j, i] - t[AT.height_0 + j, i])
            for k in range(5):
                t[AT.step_0 + k, i] |= bit if step == k - 2 else int32(0)
    for piece in range(len(FIRST) - 1):
        for i in range(n):
            t[AT.b, i] = t[AT.c, i] = 0
        for shape in range(FIRST[piece], FIRST[piece + 1]):
            room = uint32(AT.room_0 + TALL[shape] - 1 - UNDER[shape, 0])
            for i in range(n):
                t[AT.a, i] = t[room, i]
            for k in range(WIDE[shape] - 1):
                wanted = uint32(AT.step_2 + UNDER[shape, k + 1] - UNDER[shape, k])
                for i in range(n):
                    t[AT.a, i] &= uint32(t[wanted, i]) >> (k & 3)
            # Narrow shapes repeat their last column, which changes nothing.
            k3 = (WIDE[shape] - 1) & 3
            k1, k2 = min(1, k3) & 3, min(2, k3) & 3
            for i in range(n):
                flush, shafts, gaps = t[AT.a, i], uint32(t[AT.shafts, i]), uint32(t[AT.gaps, i])
                clear = int32(flush & ~(shafts | shafts >> k1 | shafts >> k2 | shafts >> k3))
                low = int32(flush & (gaps | gaps >> k1 | gaps >> k2 | gaps >> k3))
                t[AT.flush_I + piece, i] += count_ones(flush)
                t[AT.open_I + piece, i] += count_ones(clear)
                t[AT.low_I + piece, i] += count_ones(low)
                t[AT.b, i] |= clear & low
            for i in range(n):
                first, last = int32(t[AT.gaps, i] & -t[AT.gaps, i]), _top_bit(t[AT.gaps, i])
                t[AT.c, i] |= t[AT.a, i] & (2 * first - 1) & -max(int32(last >> k3), int32(1))
        for i in range(n):
            t[AT.low_misfits, i] += t[AT.low_I + piece, i] == 0
            t[AT.good_misfits, i] += t[AT.b, i] == 0
            t[AT.closers, i] += t[AT.c, i] != 0
