"""The rules, compiled. A board is one 32-bit integer per column, with bit 0 at the bottom.

Every kernel takes a stack of boards, so one game and a thousand run the same code.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sparse_lspi.envs.tetris.bits import bit_length, count_ones, kernel
from sparse_lspi.envs.tetris.pieces import BITS, FIRST, PIECES, TALL, UNDER, WIDE

Array: TypeAlias = NDArray[Any]

SLOT, CLEARED, TWICE_LANDING, ERODED = range(4)
"""The rows of the `moves` that `afterstates` returns."""
_PIECE_COUNT = len(PIECES)
_FAR_BELOW = 64


@kernel
def _landing_row(boards: Array, game: int, shape: int, column: int) -> int:
    row = 0
    for k in range(WIDE[shape]):
        row = max(row, bit_length(boards[game, column + k]) - UNDER[shape, k])
    return row


@kernel
def _without_rows(column: Any, rows: int) -> Any:
    while rows:
        below = (1 << (bit_length(rows) - 1)) - 1
        column = (column & below) | ((column >> 1) & ~below)
        rows &= below
    return column


@kernel
def deal(
    games: Array, boards: Array, height: int, streams: Array, pieces: Array, masks: Array
) -> None:
    """Give each of `games` the next piece of its stream (SplitMix64), and that piece's mask."""
    for game in games:
        streams[game] += np.uint64(0x9E3779B97F4A7C15)
        z = streams[game]
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        pieces[game] = (z ^ (z >> np.uint64(31))) % np.uint64(_PIECE_COUNT)
        mark_fitting(boards, game, height, pieces[game], masks)


@kernel
def mark_fitting(boards: Array, game: int, height: int, piece: int, masks: Array) -> None:
    """Set `masks[game]` to the placements of `piece` that stay within the board."""
    width = boards.shape[1]
    stack = 0
    for j in range(width):
        stack = max(stack, bit_length(boards[game, j]))
    for action in range(masks.shape[1]):
        masks[game, action] = 0
    action = 0
    for shape in range(FIRST[piece], FIRST[piece + 1]):
        highest = height - TALL[shape]
        for column in range(width - WIDE[shape] + 1):
            fits = stack <= highest or _landing_row(boards, game, shape, column) <= highest
            masks[game, action] = fits
            action += 1


@kernel
def advance(
    actions: Array, boards: Array, height: int, streams: Array, pieces: Array, masks: Array
) -> tuple[Array, Array]:
    """Play one action in each game, in place. Returns the lines cleared and which games ended."""
    count, width = boards.shape
    lines = np.zeros(count)
    ended = np.ones(count, np.bool_)
    games = np.arange(count)
    for game in range(count):
        column = actions[game]
        if not (0 <= column < masks.shape[1] and masks[game, column]):
            masks[game] = 0
            continue
        shape = FIRST[pieces[game]]
        while column > width - WIDE[shape]:
            column -= width - WIDE[shape] + 1
            shape += 1
        row = _landing_row(boards, game, shape, column)
        for k in range(WIDE[shape]):
            boards[game, column + k] |= np.int64(BITS[shape, k]) << row
        full = -1
        for j in range(width):
            full &= boards[game, j]
        if full:
            lines[game] = count_ones(full)
            for j in range(width):
                boards[game, j] = _without_rows(np.int64(boards[game, j]), full)
        deal(games[game : game + 1], boards, height, streams, pieces, masks)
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
    after = np.empty((width, count * actions), np.uint32)
    moves = np.empty((4, count * actions), np.int32)
    heights = np.zeros(width + 3, np.int64)
    # The rows that are full in all columns left of j, and in j and all columns right of it.
    left = np.full(width + 1, -1)
    right = np.full(width + 1, -1)
    used = np.uint64(0)
    for game in range(count):
        for j in range(width):
            bits = boards[game, j]
            heights[j] = bit_length(bits)
            left[j + 1] = left[j] & bits
            right[width - 1 - j] = right[width - j] & boards[game, width - 1 - j]
            for action in range(actions):
                after[j, used + np.uint64(action)] = bits
        action = -1
        for shape in range(FIRST[pieces[game]], FIRST[pieces[game] + 1]):
            wide = WIDE[shape]
            for column in range(width - wide + 1):
                action += 1
                if not masks[game, action]:
                    continue
                row = 0
                for k in range(4):
                    under = UNDER[shape, k] if k < wide else _FAR_BELOW
                    row = max(row, heights[column + k] - under)
                full = left[column] & right[np.uint64(column + wide)]
                for k in range(wide):
                    bits = boards[game, column + k] | (np.int64(BITS[shape, k]) << row)
                    after[column + k, used] = bits
                    full &= bits
                own = 0
                if full:
                    for k in range(wide):
                        own += count_ones(full & (np.int64(BITS[shape, k]) << row))
                    for j in range(width):
                        after[j, used] = _without_rows(np.int64(after[j, used]), full)
                moves[SLOT, used] = game * actions + action
                moves[CLEARED, used] = count_ones(full)
                moves[TWICE_LANDING, used] = 2 * row + TALL[shape] - 1
                moves[ERODED, used] = own * count_ones(full)
                used += np.uint64(1)
    return after, moves, int(used)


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
