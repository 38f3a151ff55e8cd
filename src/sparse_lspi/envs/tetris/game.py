"""The Tetris of the reinforcement learning literature, as a Gymnasium environment."""

import operator
from collections.abc import Mapping
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces

from sparse_lspi.arrays import Array
from sparse_lspi.envs.baselines import Baseline
from sparse_lspi.envs.tetris import moves, picture
from sparse_lspi.envs.tetris.controllers import CONTROLLERS
from sparse_lspi.envs.tetris.games import Games
from sparse_lspi.envs.tetris.pieces import MAX_WIDTH, PIECES, placements, to_columns
from sparse_lspi.envs.tetris.rows import DEFAULT_SET, Columns, columns
from sparse_lspi.envs.tetris.view import TetrisFeatures

_SMALLEST, _MAX_HEIGHT = 4, 32
_THE_GAME = np.zeros(1, np.int64)


class Tetris(gymnasium.Env[dict[str, Any], int]):
    """Drop each piece straight down, for a reward of one a line.

    Pieces are independent and uniform, with no preview. Action `a` is the `a`-th of the piece's
    distinct placements, by orientation and then by column. A placement fits if the piece stays
    within the board before any line clears; `info["action_mask"]` marks those. The game ends when
    none fits, or on any other action.

    `height` and `width` are the board's, in cells. `features` names the columns that
    `learning_view` shows an agent. `render_mode` is "ansi", "rgb_array" or None.

    >>> _, info = Tetris(height=10).reset(seed=0, options={"piece": "O"})
    >>> int(info["action_mask"].sum())
    9
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 8}  # noqa: RUF012
    baselines: ClassVar[Mapping[str, Baseline]] = CONTROLLERS

    def __init__(
        self,
        height: int = 20,
        width: int = 10,
        features: Columns = DEFAULT_SET,
        render_mode: str | None = None,
    ) -> None:
        for name, size, most in (("height", height, _MAX_HEIGHT), ("width", width, MAX_WIDTH)):
            if not isinstance(size, int | np.integer) or not _SMALLEST <= size <= most:
                raise ValueError(
                    f"{name} must be a whole number from {_SMALLEST} to {most}, not {size!r}"
                )
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise ValueError(f"render_mode must be 'ansi' or 'rgb_array', not {render_mode!r}")
        self.height, self.width, self.render_mode = int(height), int(width), render_mode
        columns(features, self.width)
        self.features = features
        self.games = Games.blank(1, self.height, self.width)
        self.lines = 0
        self._dealer: np.random.Generator | None = None
        self.action_space: spaces.Space[Any] = spaces.Discrete(self.games.masks.shape[1])
        self.observation_space = spaces.Dict(
            board=spaces.Box(0, 1, (self.height, self.width), np.int8),
            piece=spaces.Discrete(len(PIECES)),
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Start a game. `options` may give a "board" to start from and a first "piece"."""
        super().reset(seed=seed)
        rest = dict(options or {})
        board, piece = rest.pop("board", None), rest.pop("piece", None)
        if rest:
            raise ValueError(f"the reset options are 'board' and 'piece', not {list(rest)}")
        if piece is not None and piece not in tuple(PIECES):
            raise ValueError(f"piece must be one letter of {PIECES!r}, not {piece!r}")
        start = 0 if board is None else self._start_board(board)
        # With the same generator the pieces simply go on, as they do in a lane of bulk play.
        if self.np_random is not self._dealer:
            self._dealer = self.np_random
            self.games.seed(0, self.np_random)
        self.games.start(_THE_GAME, start)
        if piece is not None:
            self.games.give(0, PIECES.index(piece))
        self.lines = 0
        return self._observation(), {"action_mask": self.games.masks[0].copy()}

    def step(self, action: int) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        lines, ended = self.games.advance(np.array([operator.index(action)]))
        reward = lines.item()
        self.lines += int(reward)
        info = {"action_mask": self.games.masks[0].copy()}
        return self._observation(), reward, ended.item(), False, info

    def render(self) -> Any:
        grid, piece = self._observation().values()
        if self.render_mode == "ansi":
            return picture.as_text(grid, piece, self.lines)
        return picture.as_image(grid, piece) if self.render_mode else None

    @property
    def has_standard_rules(self) -> bool:
        """False for a subclass, whose changes compiled bulk play would leave out."""
        return type(self) is Tetris

    def learning_view(self, env: gymnasium.Env[Any, Any]) -> TetrisFeatures:
        """What an agent sees in place of the raw board of `env`."""
        return TetrisFeatures(env, self.features)

    def placements(self) -> list[tuple[Array, int]]:
        """For each action of the current piece, its cells and its leftmost column."""
        return placements(self.games.pieces[0], self.width)

    def afterstates(self) -> tuple[Array, Array]:
        """For each action, the board after lines clear and their number. Zeros if not legal."""
        games = self.games
        after, made, used = moves.afterstates(games.boards, games.pieces, games.masks)
        grids = np.zeros((games.masks.size, self.height, self.width), np.int8)
        lines = np.zeros(games.masks.size, np.int64)
        actions = made[moves.SLOT, :used]
        grids[actions] = moves.to_grids(after[:, :used].T.copy(), self.height)
        lines[actions] = made[moves.CLEARED, :used]
        return grids, lines

    def _observation(self) -> dict[str, Any]:
        grid = moves.to_grids(self.games.boards, self.height)[0]
        return {"board": grid, "piece": self.games.pieces.item()}

    def _start_board(self, board: Any) -> Array:
        cells = np.asarray(board)
        if cells.shape != (self.height, self.width) or cells.dtype.kind not in "biuf":
            raise ValueError(
                f"board must be numbers in the shape {(self.height, self.width)}, not "
                f"{cells.dtype} in the shape {cells.shape}"
            )
        full = np.flatnonzero(cells.all(axis=1))
        if len(full):
            raise ValueError(f"row {full[0]} of the board is full, which no game leaves; clear it")
        return to_columns(cells != 0)
