"""The rules, compiled. A board is one 32-bit integer per column, with bit 0 at the bottom.

Every kernel takes a stack of boards, so one game and a thousand run the same code.
"""

from typing import Any

import numpy as np
from numpy import uint64

from sparse_lspi.arrays import Array
from sparse_lspi.envs.tetris.bits import bit_length, count_ones, kernel
from sparse_lspi.envs.tetris.pieces import BITS, COUNTS, FIRST, LEFTS, PIECES, SHAPES, TALL, UNDER

SLOT, CLEARED, TWICE_LANDING, ERODED = range(4)
"""The rows of the `moves` that `afterstates` returns."""
_PIECE_COUNT = len(PIECES)
_TALLEST = np.maximum.reduceat(TALL, FIRST[:-1])


@kernel
def _without_rows(column: Any, rows: int) -> Any:
    while rows:
        below = (1 << (bit_length(rows) - 1)) - 1
        column = (column & below) | ((column >> 1) & ~below)
        rows &= below
    return column


@kernel
def _landing_row(heights: Array, shape: Any, column: Any) -> int:
    row = 0
    for k in range(4):
        row = max(row, heights[column + uint64(k)] - UNDER[shape, k])
    return row


@kernel
def deal(
    games: Array, boards: Array, height: int, streams: Array, pieces: Array, masks: Array
) -> None:
    """Give each of `games` the next piece of its stream (SplitMix64), and that piece's mask."""
    for game in games:
        streams[game] += uint64(0x9E3779B97F4A7C15)
        z = streams[game]
        z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
        pieces[game] = (z ^ (z >> uint64(31))) % uint64(_PIECE_COUNT)
    mark_fitting(games, boards, height, pieces, masks)


@kernel
def mark_fitting(games: Array, boards: Array, height: int, pieces: Array, masks: Array) -> None:
    """Set the mask of each of `games` to the placements that keep its piece within the board."""
    width = boards.shape[1]
    heights = np.zeros(width + 3, np.int64)
    for at in games:
        game, piece, stack = uint64(at), uint64(pieces[at]), 0
        for j in range(width):
            heights[j] = bit_length(boards[game, j])
            stack = max(stack, heights[j])
        count = COUNTS[width, piece]
        for action in range(masks.shape[1]):
            masks[game, action] = action < count
        for action in range(count if stack + _TALLEST[piece] > height else 0):
            shape, column = SHAPES[width, piece, action], LEFTS[width, piece, action]
            masks[game, action] = _landing_row(heights, shape, column) + TALL[shape] <= height


@kernel
def advance(
    actions: Array, boards: Array, height: int, streams: Array, pieces: Array, masks: Array
) -> tuple[Array, Array]:
    """Play one action in each game, in place. Returns the lines cleared and which games ended."""
    count, width = boards.shape
    lines, played = np.zeros(count), np.zeros(count, np.bool_)
    heights = np.zeros(width + 3, np.int64)
    for game in range(count):
        action, piece = actions[game], pieces[game]
        played[game] = 0 <= action < masks.shape[1] and masks[game, action]
        if not played[game]:
            masks[game] = 0
            continue
        shape, column = SHAPES[width, piece, action], LEFTS[width, piece, action]
        for j in range(width):
            heights[j] = bit_length(boards[game, j])
        row = _landing_row(heights, shape, column)
        for k in range(4):
            boards[game, min(column + k, width - 1)] |= np.int64(BITS[shape, k]) << row
        full = -1
        for j in range(width):
            full &= boards[game, j]
        if full:
            lines[game] = count_ones(full)
            for j in range(width):
                boards[game, j] = _without_rows(np.int64(boards[game, j]), full)
    deal(np.flatnonzero(played), boards, height, streams, pieces, masks)
    ended = np.ones(count, np.bool_)
    for game in range(count):
        for action in range(masks.shape[1]):
            if masks[game, action]:
                ended[game] = False
                break
    return lines, ended


@kernel
def afterstates(boards: Array, pieces: Array, masks: Array) -> tuple[Array, Array, int]:
    """Every legal placement of every game, after its lines clear.

    Returns `after` (width, room), `moves` (4, room) and how many of their columns are used. A
    move's SLOT is its position in the flattened masks.
    """
    count, width = boards.shape
    actions = masks.shape[1]
    # Three full columns stand right of the board, so that every shape can be taken as four wide.
    after = np.empty((width + 3, count * actions), np.uint32)
    moves = np.empty((4, count * actions), np.int32)
    columns, heights = np.full(width + 3, -1), np.zeros(width + 3, np.int64)
    # The rows that are full in all columns left of j, and in j and all columns right of it.
    left, right = np.full(width + 1, -1), np.full(width + 4, -1)
    used = uint64(0)
    for game in range(count):
        for j in range(width):
            bits = columns[j] = boards[game, j]
            heights[j] = bit_length(bits)
            left[j + 1] = left[j] & bits
            right[width - 1 - j] = right[width - j] & boards[game, width - 1 - j]
            for action in range(actions):
                after[j, used + uint64(action)] = bits
        piece = uint64(pieces[game])
        for action in range(COUNTS[width, piece]):
            if not masks[game, action]:
                continue
            shape, column = SHAPES[width, piece, action], LEFTS[width, piece, action]
            row = _landing_row(heights, shape, column)
            full = left[column] & right[column + uint64(4)]
            for k in range(4):
                placed = columns[column + uint64(k)] | (np.int64(BITS[shape, k]) << row)
                after[column + uint64(k), used] = placed
                full &= placed
            own = 0
            if full:
                for k in range(4):
                    own += count_ones(full & (np.int64(BITS[shape, k]) << row))
                for j in range(width):
                    after[j, used] = _without_rows(np.int64(after[j, used]), full)
            moves[SLOT, used] = game * actions + action
            moves[CLEARED, used] = count_ones(full)
            moves[TWICE_LANDING, used] = 2 * row + TALL[shape] - 1
            moves[ERODED, used] = own * count_ones(full)
            used += uint64(1)
    return after[:width], moves, int(used)


@kernel
def to_grids(boards: Array, height: int) -> Array:
    """Boards as cells of 0 and 1, with row 0 at the top."""
    count, width = boards.shape
    grids = np.empty((count, height, width), np.int8)
    for game in range(count):
        for row in range(height):
            for j in range(width):
                grids[game, row, j] = (boards[game, j] >> (height - 1 - row)) & 1
    return grids


@kernel
def keep_by_height(boards: Array, going_on: Array, kept: Array, met: Array) -> None:
    """Copy each board over the oldest of its mean height in `kept`, and count it in `met`."""
    count, width = boards.shape
    for game in range(count):
        total = 0
        for j in range(width):
            total += bit_length(boards[game, j])
        height = total // width
        if going_on[game] and height < len(met):
            for j in range(width):
                kept[height, met[height] % kept.shape[1], j] = boards[game, j]
            met[height] += 1
