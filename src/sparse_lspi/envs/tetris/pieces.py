"""The seven tetrominoes and their distinct orientations, as tables for the kernels."""

import numpy as np
from numpy.typing import NDArray

MAX_WIDTH = 16
PIECES = "IOTSZJL"
_DRAWINGS = ("####", "##/##", "###/.#.", ".##/##.", "##./.##", "#../###", "..#/###")


def _orientations(drawing: str) -> list[NDArray[np.bool_]]:
    cells = np.array([[cell == "#" for cell in row] for row in drawing.split("/")])
    distinct: list[NDArray[np.bool_]] = []
    for turns in range(4):
        turned = np.rot90(cells, -turns)
        if not any(np.array_equal(turned, seen) for seen in distinct):
            distinct.append(turned)
    return distinct


ORIENTATIONS = tuple(_orientations(drawing) for drawing in _DRAWINGS)
"""For each piece, its cells after each clockwise quarter turn, with row 0 at the top."""


def to_columns(cells: NDArray[np.bool_]) -> NDArray[np.uint32]:
    """A grid with row 0 at the top as one integer per column, whose bit 0 is the bottom cell."""
    return np.asarray((1 << np.arange(len(cells))) @ cells[::-1], dtype=np.uint32)


_CELLS = [cells for piece in ORIENTATIONS for cells in piece]

# A shape is one orientation of one piece. Piece p has the shapes FIRST[p] to FIRST[p + 1] - 1.
FIRST = np.cumsum([0, *map(len, ORIENTATIONS)])
TALL = np.array([cells.shape[0] for cells in _CELLS])
WIDE = np.array([cells.shape[1] for cells in _CELLS])
BITS = np.array([np.pad(to_columns(cells), (0, 4 - cells.shape[1])) for cells in _CELLS])
UNDER = np.array(
    [np.pad(c[::-1].argmax(axis=0), (0, 4 - c.shape[1]), constant_values=64) for c in _CELLS]
)
"""The empty cells below each column of a shape; beyond its width, more than any board is high."""


def _number_placements() -> tuple[NDArray[np.int64], NDArray[np.uint8], NDArray[np.uint8]]:
    counts = np.zeros((MAX_WIDTH + 1, len(PIECES)), np.int64)
    table = np.zeros((2, *counts.shape, 4 * MAX_WIDTH), np.uint8)
    for width, piece in np.ndindex(counts.shape):
        shapes = range(FIRST[piece], FIRST[piece + 1])
        pairs = [(shape, left) for shape in shapes for left in range(width - WIDE[shape] + 1)]
        counts[width, piece] = len(pairs)
        table[:, width, piece, : len(pairs)] = np.transpose(pairs)
    return counts, table[0], table[1]


COUNTS, SHAPES, LEFTS = _number_placements()
"""By the board's width and the piece: its placements, and each one's shape and leftmost column."""


def placements(piece: int, width: int) -> list[tuple[NDArray[np.bool_], int]]:
    """The cells and the leftmost column that each action stands for, in the order of actions."""
    return [
        (_CELLS[SHAPES[width, piece, action]], int(LEFTS[width, piece, action]))
        for action in range(COUNTS[width, piece])
    ]


def action_count(width: int) -> int:
    """The most placements that any piece has."""
    return int(COUNTS[width].max())
