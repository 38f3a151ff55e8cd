"""Many games at once, as Gymnasium vector environments that reset within the same step."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from sparse_lspi.arrays import Array
from sparse_lspi.envs.tetris import moves
from sparse_lspi.envs.tetris.games import Games
from sparse_lspi.envs.tetris.rows import Rows

EPISODE_STEPS = 12
_BOARDS_KEPT = 2048
_LOWEST = 1


class BulkTetris(VectorEnv[Array, Array, Array]):
    """After `reset(seed=s)`, lane i plays the game that a single one plays with the seed s + i."""

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}  # noqa: RUF012

    def __init__(self, games: Games, rows: Rows) -> None:
        self._games, self._rows = games, rows
        self.num_envs, actions = games.masks.shape
        self.single_observation_space = rows.space
        self.single_action_space = spaces.Discrete(actions)
        self.observation_space = batch_space(rows.space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        if options:
            raise ValueError(f"bulk play takes no reset options, but got {list(options)}")
        super().reset(seed=seed)
        for lane in range(self.num_envs):
            rng = self.np_random if seed is None else np.random.default_rng(seed + lane)
            self._games.seed(lane, rng)
        self._games.start(np.arange(self.num_envs))
        return self._rows(self._games), {"action_mask": self._games.masks.copy()}

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        games, actions = self._games, np.asarray(actions)
        if actions.shape != (self.num_envs,) or actions.dtype.kind not in "iu":
            raise ValueError(
                f"expected {self.num_envs} whole numbers as actions, not {actions.dtype} in the "
                f"shape {actions.shape}"
            )
        lines, terminated = games.advance(actions.astype(np.int64))
        truncated = self._cut(terminated)
        ended = terminated | truncated
        info: dict[str, Any] = {}
        if ended.any():
            lanes = np.flatnonzero(ended)
            finals = np.empty(self.num_envs, object)
            finals[lanes] = np.fromiter(self._rows(games.only(lanes)), object, len(lanes))
            last = {"action_mask": games.masks.copy(), "_action_mask": ended}
            info = {"final_obs": finals, "final_info": last}
            info |= {"_final_obs": ended, "_final_info": ended}
            self._restart(lanes)
        info["action_mask"] = games.masks.copy()
        return self._rows(games), lines, terminated, truncated, info

    def retire(self, lanes: Array) -> None:
        """Drop the lanes that are marked true. Later steps take and give only the others."""
        self._games = self._games.only(~lanes)
        self.num_envs = len(self._games.boards)

    def _cut(self, terminated: Array) -> Array:
        return np.zeros(self.num_envs, bool)

    def _restart(self, lanes: Array) -> None:
        self._games.start(lanes)


class ExploringTetris(BulkTetris):
    """Short episodes, which start from boards met earlier, evenly over the stack's mean height.

    A good player is so rarely in danger that whole games would not teach it to get out again. The
    starts go up to a mean height of `highest` rows, and a little more.
    """

    def __init__(self, games: Games, rows: Rows, highest: int) -> None:
        super().__init__(games, rows)
        self._highest = highest

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        levels = self._highest + 1
        self._kept = np.zeros((levels, _BOARDS_KEPT, self._games.boards.shape[1]), np.uint32)
        self._met = np.zeros(levels, np.int64)
        self._met[_LOWEST] = 1  # The empty board stands in until there is another.
        self._ages = np.arange(self.num_envs) % EPISODE_STEPS
        return super().reset(seed=seed, options=options)

    def retire(self, lanes: Array) -> None:
        super().retire(lanes)
        self._ages = self._ages[~lanes]

    def _cut(self, terminated: Array) -> Array:
        moves.keep_by_height(self._games.boards, ~terminated, self._kept, self._met)
        self._ages += 1
        return np.asarray((self._ages >= EPISODE_STEPS) & ~terminated)

    def _restart(self, lanes: Array) -> None:
        rng, games = self.np_random, self._games
        levels = _LOWEST + np.flatnonzero(self._met[_LOWEST:])
        levels = levels[rng.integers(len(levels), size=len(lanes))]
        places = rng.integers(np.minimum(self._met[levels], _BOARDS_KEPT))
        games.start(lanes, self._kept[levels, places])
        # An episode cannot begin lost. Some piece fits, or the board would not have been kept.
        while len(lost := lanes[~games.masks[lanes].any(axis=1)]):
            games.start(lost, games.boards[lost])
        self._ages[lanes] = 0
