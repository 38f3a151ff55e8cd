"""Tetris as an agent sees it: one row of measurements for each placement."""

from collections.abc import Callable
from functools import partial
from typing import Any, SupportsFloat

import gymnasium
from gymnasium import wrappers

from sparse_lspi.arrays import Array
from sparse_lspi.envs.tetris.bulk import BulkTetris, ExploringTetris
from sparse_lspi.envs.tetris.games import Games
from sparse_lspi.envs.tetris.rows import DEFAULT_SET, Columns, Rows

_HARMLESS = (wrappers.OrderEnforcing, wrappers.PassiveEnvChecker)


class TetrisFeatures(
    gymnasium.Wrapper[Array, int, Any, int], gymnasium.utils.RecordConstructorArgs
):
    """Observes, for each action, measurements of the board that it would leave.

    `features` is a published set ("dellacherie", "bcts", "thiery" or "bertsekas"), "dictionary",
    or a list of column names. The last two come as bytes, which stop at 255. `env` is the
    game to wrap.

    >>> env = TetrisFeatures(gymnasium.make("sparse_lspi/Tetris-v0"), ["holes", "max_height"])
    >>> env.reset(seed=0)[0].shape
    (34, 2)
    """

    def __init__(self, env: gymnasium.Env[Any, int], features: Columns = DEFAULT_SET) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, features=features)
        super().__init__(env)
        games = getattr(env.unwrapped, "games", None)
        if not isinstance(games, Games):
            raise TypeError(f"TetrisFeatures wraps sparse_lspi/Tetris-v0, not {env}")
        self._games, self._rows = games, Rows(features, games)
        self.observation_space = self._rows.space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        _, info = self.env.reset(seed=seed, options=options)
        return self._rows(self._games)[0], info

    def step(self, action: int) -> tuple[Array, SupportsFloat, bool, bool, dict[str, Any]]:
        _, reward, terminated, truncated, info = self.env.step(action)
        return self._rows(self._games)[0], reward, terminated, truncated, info

    def bulk(self, lanes: int) -> BulkTetris | None:
        """Many of these games at once; None if a wrapper or a subclass may have changed them."""
        return self._side_by_side(BulkTetris, lanes)

    def bulk_training(self, lanes: int) -> BulkTetris | None:
        """The same in short episodes, which start from boards that are up to half full.

        Above that, the luck of losing or not would drown all else in a least-squares fit.
        """
        return self._side_by_side(partial(ExploringTetris, highest=self._games.height // 2), lanes)

    def bulk_survival(self, lanes: int) -> BulkTetris | None:
        """The same from boards that are up to nearly full, to learn the risk of losing from.

        Only survival counts, since in the long run each piece clears the same share of a line.
        """
        return self._side_by_side(partial(ExploringTetris, highest=self._games.height - 3), lanes)

    def _side_by_side(
        self, kind: Callable[[Games, Rows], BulkTetris], lanes: int
    ) -> BulkTetris | None:
        inner: Any = self.env
        while type(inner) in _HARMLESS:
            inner = inner.env
        if not getattr(inner, "has_standard_rules", False) or type(self) is not TetrisFeatures:
            return None
        return kind(Games.blank(lanes, inner.height, inner.width), self._rows)
