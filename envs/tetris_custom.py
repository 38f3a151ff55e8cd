"""Tetris with features of your own, in plain numpy. Copy this file and edit `measure`.

sparse-lspi train envs/tetris_custom.py:CustomTetris --gamma 0.95 --set schedule.exploration=0.02
"""

import gymnasium
import numpy as np

from sparse_lspi.envs import ActionRows


def measure(boards, lines):
    """One named column for each feature, from boards of shape (actions, height, width)."""
    covered = np.maximum.accumulate(boards, axis=1)  # Row 0 is at the top.
    heights, holes = covered.sum(axis=1), covered > boards
    walled = np.pad(boards, ((0, 0), (0, 0), (1, 1)), constant_values=1)
    return {
        # Keep these two: together they account for nearly all of the reward.
        "lines": lines,
        "filled": boards.sum(axis=(1, 2)),
        "max_height": heights.max(axis=1),
        "bumpiness": np.abs(np.diff(heights)).sum(axis=1),
        "holes": holes.sum(axis=(1, 2)),
        "rows_with_holes": holes.any(axis=2).sum(axis=1),
        "row_transitions": np.count_nonzero(np.diff(walled), axis=(1, 2)),
    }


class CustomTetris(gymnasium.Wrapper):
    """Observes one row for each action, which describes the board that the action would leave.

    `ActionRows` tells the agent to share one set of weights among the rows.
    """

    def __init__(self, height=10, width=10, max_episode_steps=1000, render_mode=None):
        super().__init__(
            gymnasium.make(
                "sparse_lspi/Tetris-v0",
                height=height,
                width=width,
                max_episode_steps=max_episode_steps,
                render_mode=render_mode,
            )
        )
        names = list(measure(*self.unwrapped.afterstates()))
        shape = self.action_space.n, len(names)
        self.observation_space = ActionRows(0, height * (width + 1), shape, names, np.int16)

    def reset(self, *, seed=None, options=None):
        _, info = self.env.reset(seed=seed, options=options)
        return self._rows(), info

    def step(self, action):
        _, reward, terminated, truncated, info = self.env.step(action)
        return self._rows(), reward, terminated, truncated, info

    def _rows(self):
        columns = measure(*self.unwrapped.afterstates())
        return np.column_stack(list(columns.values())).astype(self.observation_space.dtype)
