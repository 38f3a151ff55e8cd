"""Lines a game of Tetris players whose games are too long to finish.

    python scripts/tetris_lines.py agents/tetris-10x20.npz dt-20 --height 20

The method is the weighted ensemble of Huber & Kim (1996). Many games are played side by side, each
with a weight. After every piece they are drawn anew, so that each band of total height holds as
many games as any other, and the weights make up for it. Rare high stacks are then always in play,
and the weight that is lost in a step estimates the chance of losing in a step. A piece clears
4/width lines in the long run, which turns that chance into lines a game.
"""

import argparse

import numpy as np

from sparse_lspi import LSPI
from sparse_lspi.envs.tetris.controllers import CONTROLLERS
from sparse_lspi.envs.tetris.game import Tetris
from sparse_lspi.envs.tetris.games import Games
from sparse_lspi.envs.tetris.rows import Rows

LANES, WIDTH, BAND = 1000, 10, 6
STEPS_UNCOUNTED_A_ROW = 15


def open_player(name, height):
    """The player, and the columns that it reads."""
    if name in CONTROLLERS:
        return CONTROLLERS[name], CONTROLLERS[name].view(Tetris(height)).observation_space.names
    agent = LSPI.load(name)
    return agent, agent.problem.observation_space.names


def chance_of_losing(player, columns, height, steps, rng):
    games, lanes = Games.blank(LANES, height, WIDTH), np.arange(LANES)
    games.streams[:] = rng.integers(2**63, size=LANES)
    games.start(lanes)
    rows, weights, lost = Rows(columns, games), np.full(LANES, 1 / LANES), []
    for _ in range(STEPS_UNCOUNTED_A_ROW * height + steps):
        ended = games.advance(player.act_many(rows(games), games.masks))[1]
        lost.append(weights[ended].sum())
        games.boards[ended] = 0
        bands = np.frexp(games.boards)[1].sum(axis=1) // BAND
        totals, order = np.bincount(bands, weights), np.argsort(bands, kind="stable")
        shares = np.cumsum((weights / totals[bands])[order])
        drawn = order[shares[:-1].searchsorted((lanes + rng.random()) * shares[-1] / LANES)]
        weights = totals[bands[drawn]] / totals[bands[drawn]].sum()
        # Each copy gets a piece of its own: one that fits, since this game was not lost.
        games.start(lanes, games.boards[drawn])
        while len(stuck := lanes[~games.masks.any(axis=1)]):
            games.start(stuck, games.boards[stuck])
    return np.mean(lost[-steps:])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("players", nargs="+", help="agent files, or names such as dt-20")
    parser.add_argument("--height", type=int, default=10)
    parser.add_argument("--steps", type=int, default=1000, help="that count, in each run")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--seed", type=int, default=1000)
    given = parser.parse_args()
    for name in given.players:
        player, rng = open_player(name, given.height), np.random.default_rng(given.seed)
        runs = [
            chance_of_losing(*player, given.height, given.steps, rng) for _ in range(given.runs)
        ]
        chance, error = np.mean(runs), np.std(runs, ddof=1) / np.sqrt(len(runs))
        print(f"{name}: {4 / WIDTH / chance:,.0f} lines a game ± {error / chance:.0%}", flush=True)


if __name__ == "__main__":
    main()
