"""The seven tetrominoes and their distinct orientations, as tables for the kernels."""

import numpy as np
from numpy.typing import NDArray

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


_SHAPES = [cells for piece in ORIENTATIONS for cells in piece]

# A shape is one orientation of one piece. Piece p has the shapes FIRST[p] to FIRST[p + 1] - 1.
FIRST = np.cumsum([0, *map(len, ORIENTATIONS)])
TALL = np.array([cells.shape[0] for cells in _SHAPES])
WIDE = np.array([cells.shape[1] for cells in _SHAPES])
BITS = np.array([np.pad(to_columns(cells), (0, 4 - cells.shape[1])) for cells in _SHAPES])
UNDER = np.array([np.pad(c[::-1].argmax(axis=0), (0, 4 - c.shape[1])) for c in _SHAPES])
"""The empty cells below each column of a shape, within its bounding box."""


def placements(piece: int, width: int) -> list[tuple[NDArray[np.bool_], int]]:
    """The cells and the leftmost column that each action stands for, in the order of actions."""
    return [
        (cells, column)
        for cells in ORIENTATIONS[piece]
        for column in range(width - cells.shape[1] + 1)
    ]


def action_count(width: int) -> int:
    """The most placements that any piece has."""
    return max(len(placements(piece, width)) for piece in range(len(PIECES)))
