"""Any number of games side by side: the state that the plain and the bulk environments share."""

from dataclasses import dataclass, replace

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.envs.tetris import moves
from sparse_lspi.envs.tetris.pieces import action_count


@dataclass(frozen=True, eq=False)
class Games:
    """For each game a board, the state of its piece generator, its piece and that piece's mask."""

    height: int
    boards: Array
    streams: Array
    pieces: Array
    masks: Array

    @classmethod
    def blank(cls, count: int, height: int, width: int) -> "Games":
        """Games that have not started: no action is legal."""
        return cls(
            height,
            np.zeros((count, width), np.uint32),
            np.zeros(count, np.uint64),
            np.zeros(count, np.int64),
            np.zeros((count, action_count(width)), np.int8),
        )

    def seed(self, game: int, rng: np.random.Generator) -> None:
        """Start one game's sequence of pieces afresh."""
        self.streams[game] = rng.integers(2**63)

    def start(self, games: Array, boards: Array | int = 0) -> None:
        """Put `games` on these boards, empty by default, and deal each a piece."""
        self.boards[games] = boards
        moves.deal(games, self.boards, self.height, self.streams, self.pieces, self.masks)

    def give(self, game: int, piece: int) -> None:
        """Replace one game's piece."""
        self.pieces[game] = piece
        moves.mark_fitting(np.array([game]), self.boards, self.height, self.pieces, self.masks)

    def advance(self, actions: Array) -> tuple[Array, Array]:
        """Play one action in each game. Returns the lines cleared and which games ended."""
        return moves.advance(
            actions, self.boards, self.height, self.streams, self.pieces, self.masks
        )

    def only(self, games: Array) -> "Games":
        """A copy of some of the games."""
        return replace(
            self,
            boards=self.boards[games],
            streams=self.streams[games],
            pieces=self.pieces[games],
            masks=self.masks[games],
        )
