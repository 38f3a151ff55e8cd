"""A board and its waiting piece, as text or as an image."""

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.envs.tetris.pieces import ORIENTATIONS, PIECES

_CELL = 20
_SKY, _EMPTY, _FILLED, _FIRST_PIECE = range(4)
_SKY_ROWS = 3
_COLOURS = np.array(
    [
        (18, 20, 28), (36, 40, 54), (170, 182, 204), (86, 180, 233), (240, 228, 66),
        (204, 121, 167), (0, 158, 115), (213, 94, 0), (0, 114, 178), (230, 159, 0),
    ],
    dtype=np.uint8,
)  # fmt: skip


def _scene(grid: Array, piece: int) -> Array:
    width = grid.shape[1]
    scene = np.vstack([np.full((_SKY_ROWS, width), _SKY), np.where(grid, _FILLED, _EMPTY)])
    rows, columns = np.nonzero(ORIENTATIONS[piece][0])
    scene[rows, columns + (width - columns.max() - 1) // 2] = _FIRST_PIECE + piece
    return scene


def as_text(grid: Array, piece: int, lines: int) -> str:
    """Two characters a cell, with the piece above the board and the score below it."""
    signs = ["  ", " .", *["[]"] * (1 + len(PIECES))]
    rows = ["".join(signs[cell] for cell in row) for row in _scene(grid, piece)]
    sky, board = rows[: _SKY_ROWS - 1], rows[_SKY_ROWS:]
    floor = f"+{'--' * grid.shape[1]}+"
    drawn = [*(f" {row} " for row in sky), *(f"|{row}|" for row in board), floor]
    return "\n".join([*drawn, f"lines: {lines}", ""])


def as_image(grid: Array, piece: int) -> Array:
    """RGB pixels, with the piece above the board."""
    image = _COLOURS[_scene(grid, piece)].repeat(_CELL, axis=0).repeat(_CELL, axis=1)
    image[::_CELL] = image[:, ::_CELL] = _COLOURS[_SKY]
    return np.asarray(image)
