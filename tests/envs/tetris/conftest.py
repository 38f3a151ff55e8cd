"""Tetris on grids of booleans, written from the definitions with no thought of speed."""

import itertools

import numpy as np
import pytest

from sparse_lspi.envs.tetris.pieces import PIECES, placements


class Plain:
    """Grids have row 0 at the top, as in observations."""

    @staticmethod
    def resting_row(grid, cells, column):
        """Where the top of a piece stops as it falls; negative if it sticks out."""
        tall, wide = cells.shape
        shaft = np.vstack([np.zeros((4, wide), bool), grid[:, column : column + wide]])
        row = 0
        while row + tall < len(shaft) and not (shaft[row + 1 : row + 1 + tall] & cells).any():
            row += 1
        return row - 4

    def drop(self, grid, cells, column):
        """The next grid and the measures of the move, or None if the piece does not fit."""
        if (row := self.resting_row(grid, cells, column)) < 0:
            return None
        piece = np.zeros_like(grid)
        piece[row : row + len(cells), column : column + cells.shape[1]] = cells
        full = (grid | piece).all(axis=1)
        after = np.vstack([np.zeros_like(grid[full]), (grid | piece)[~full]])
        return after, {
            "lines": full.sum(),
            "eroded_cells": full.sum() * piece[full].sum(),
            "landing_height": len(grid) - row - len(cells) + (len(cells) - 1) / 2,
        }

    def measures(self, grid):
        cells = grid[::-1]
        height, width = cells.shape
        tops = np.array([max(np.flatnonzero(column) + 1, default=0) for column in cells.T])
        holes = ~cells & (np.arange(height)[:, None] < tops)
        walled = np.pad(cells, ((0, 0), (1, 1)), constant_values=True)
        floored = np.vstack([np.ones(width, bool), cells, np.zeros(width, bool)])
        changes = (walled[:, 1:] != walled[:, :-1]).sum(axis=1)
        wells = depths = 0
        for j in range(width):
            for filled, run in itertools.groupby(range(height), cells[:, j].__getitem__):
                deep = [d for d, r in enumerate(run, 1) if walled[r, j] and walled[r, j + 2]]
                if deep and not filled:
                    wells, depths = wells + sum(deep), depths + deep[-1] * (deep[-1] + 1) // 2
        rims = np.pad(tops, 1, constant_values=height)
        flats = [a for a, b in itertools.pairwise(tops) if a == b <= height - 2]
        found = {
            "row_transitions": changes.sum(),
            "column_transitions": (floored[1:] != floored[:-1]).sum(),
            "holes": holes.sum(),
            "hole_depth": (cells & (np.cumsum(~cells, axis=0) > 0)).sum(),
            "rows_with_holes": holes.any(axis=1).sum(),
            "wells": wells,
            "well_depths": depths,
            "diversity": len(set(np.diff(tops)) & {-2, -1, 0, 1, 2}),
            "filled": cells.sum(),
            "total_height": tops.sum(),
            "max_height": tops.max(),
            "min_height": tops.min(),
            "relief": (tops - tops.min()).sum(),
            "deepest_well": max(0, (np.minimum(rims[:-2], rims[2:]) - tops).max()),
            "lowest_flat": min(4, min(flats) - tops.min()) if flats else 5,
        }
        found |= {f"height_{j}": top for j, top in enumerate(tops)}
        found |= {f"difference_{j}": abs(step) for j, step in enumerate(np.diff(tops))}

        holed = np.flatnonzero(holes.any(axis=1))[::-1]
        buried = holed[0] + 1 if len(holed) else 0
        shafts = holes[buried - 1] if buried else np.zeros(width, bool)
        for rank, suffix in enumerate(("", "_2")):
            covering = np.zeros(height, bool)
            if rank < len(holed):
                covering[holed[rank] :] = cells[holed[rank] :, holes[holed[rank]]].any(axis=1)
            gaps = tops <= buried + rank
            found[f"cover{suffix}"] = covering.sum()
            found[f"dig{suffix}"] = (~cells[covering]).sum()
            found[f"gap{suffix}"] = gaps.sum()
            found[f"runs{suffix}"] = sum(empty for empty, _ in itertools.groupby(gaps.tolist()))
        gap = set(np.flatnonzero(tops <= buried))
        found |= {
            "buried_rows": buried,
            "sound_rows": buried - len(holed),
            "pit": np.maximum(buried - tops, 0).sum(),
            "top_holes": shafts.sum(),
            "burden": cells[buried:, shafts].sum(),
            "span": max(gap) - min(gap) + 1,
            "gap_by_hole": len(gap & {j + d for j in np.flatnonzero(shafts) for d in (-1, 1)}),
            "open_transitions": changes[buried : buried + 3].sum(),
        }
        return found | self._fitting(tops, height, gap, set(np.flatnonzero(shafts)))

    @staticmethod
    def _fitting(tops, height, gap, shafts):
        found = {"closers": 0, "low_misfits": 0, "good_misfits": 0}
        for number, piece in enumerate(PIECES):
            flush = []
            for cells, column in placements(number, len(tops)):
                under = range(column, column + cells.shape[1])
                bases = set((tops[under] - cells[::-1].argmax(axis=0)).tolist())
                if len(bases) == 1 and bases.pop() + len(cells) <= height:
                    flush.append(set(under))
            low = [columns for columns in flush if columns & gap]
            found[f"flush_{piece}"], found[f"low_{piece}"] = len(flush), len(low)
            found[f"open_{piece}"] = sum(not columns & shafts for columns in flush)
            found["closers"] += any(columns >= gap for columns in flush)
            found["low_misfits"] += not low
            found["good_misfits"] += all(columns & shafts for columns in low)
        return found


@pytest.fixture(scope="session")
def plain():
    return Plain()
