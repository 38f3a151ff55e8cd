"""The compiled game against the plain one, and its Gymnasium interface."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sparse_lspi.envs import TetrisFeatures
from sparse_lspi.envs.tetris.game import Tetris
from sparse_lspi.envs.tetris.pieces import PIECES, placements
from sparse_lspi.envs.tetris.tile import NAMES

ID = "sparse_lspi/Tetris-v0"


def grid(*rows):
    return np.array([[cell == "#" for cell in row] for row in rows])


def random_board(height, width, seed):
    """A rough or a smooth stack with holes, and often a well in which lines can clear."""
    rng = np.random.default_rng(seed)
    tops = rng.integers(height + 1) + rng.integers(-rng.choice([1, 2, height]), 2, width)
    density = rng.choice([0.5, 0.9, 1.0])
    board = (np.arange(height)[::-1, None] < tops) & (rng.random((height, width)) < density)
    board[: rng.integers(2 * height), rng.integers(width)] = False
    board[board.all(axis=1), rng.integers(width)] = False
    return board


sizes = st.integers(4, 32), st.integers(4, 16)
cases = given(*sizes, st.sampled_from(PIECES), st.integers(0, 2**32))
quickly = settings(max_examples=60, deadline=None, derandomize=True, database=None)


@quickly
@cases
@example(32, 16, "I", 4)
def test_every_action_does_what_the_plain_game_does(plain, height, width, piece, seed):
    env, board = Tetris(height, width), random_board(height, width, seed)
    start = {"board": board, "piece": piece}
    mask = env.reset(seed=seed, options=start)[1]["action_mask"]
    options, (grids, cleared) = env.placements(), env.afterstates()
    assert not mask[len(options) :].any()
    for action, (cells, column) in enumerate(options):
        env.reset(options=start)
        outcome = plain.drop(board, cells, column)
        observation, reward, terminated, truncated, info = env.step(action)
        after, move = outcome or (board, {"lines": 0})
        assert mask[action] == (outcome is not None)
        assert np.array_equal(observation["board"], after)
        assert reward == move["lines"] == cleared[action]
        assert np.array_equal(grids[action], after * mask[action])
        following = placements(observation["piece"], width)
        stuck = outcome is None or all(plain.resting_row(after, *p) < 0 for p in following)
        assert (terminated, truncated, info["action_mask"].any()) == (stuck, False, not stuck)


@quickly
@cases
@example(32, 16, "I", 4)
@example(10, 10, "T", 1)
def test_every_measure_follows_its_definition(plain, height, width, piece, seed):
    board, game = random_board(height, width, seed), Tetris(height, width)
    names = [name for name in NAMES if not name.startswith(("height_", "difference_"))]
    env = TetrisFeatures(game, [*names, "heights", "differences"])
    rows, info = env.reset(options={"board": board, "piece": piece})
    assert not rows[info["action_mask"] == 0].any()
    for action in np.flatnonzero(info["action_mask"])[seed % 2 :: 2]:
        after, move = plain.drop(board, *game.placements()[action])
        measured = dict(zip(env.observation_space.names, rows[action].tolist(), strict=True))
        assert measured == move | plain.measures(after)


def test_a_worked_example_of_the_published_sets():
    board = grid("....", "....", "#...", "#.#.", ".##.", "###.")
    wanted = {
        # The upright I clears the bottom row, and leaves  .... .... .... #..# #.## .###
        "dellacherie": [1.5, 1, 12, 6, 1, 2],
        "bcts": [1.5, 1, 12, 6, 1, 2, 2, 1],
        "thiery": [1.5, 1, 12, 6, 1, 2, 2, 1, 2],
        "bertsekas": [3, 1, 2, 3, 2, 1, 1, 3, 1],
    }
    for name, row in wanted.items():
        rows, _ = TetrisFeatures(Tetris(6, 4), name).reset(options={"board": board, "piece": "I"})
        assert rows[4].tolist() == row


def test_the_pieces_have_the_published_numbers_of_placements():
    counts = {piece: len(placements(number, 10)) for number, piece in enumerate(PIECES)}
    assert counts == {"O": 9, "I": 17, "S": 17, "Z": 17, "T": 34, "J": 34, "L": 34}


def test_a_piece_that_sticks_out_loses_even_if_it_would_clear_lines():
    env = Tetris(4, 4)
    env.reset(options={"board": grid("###.", "###.", "###.", ".###"), "piece": "I"})
    assert env.step(4)[1:3] == (0.0, True)


def test_bytes_stop_at_255():
    board = np.ones((32, 16), bool)
    board[:2] = board[:, 0] = False
    rows, _ = TetrisFeatures(Tetris(32, 16), ["filled"]).reset(
        options={"board": board, "piece": "O"}
    )
    assert rows.dtype == np.uint8
    assert rows[0, 0] == 255


@pytest.mark.parametrize("size", [{}, {"height": 4, "width": 4}, {"height": 32, "width": 16}])
def test_gymnasium_accepts_it(size):
    check_env(gymnasium.make(ID, **size).unwrapped)


@pytest.mark.parametrize("features", ["thiery", "dictionary"])
def test_gymnasium_accepts_the_wrapper(features):
    with pytest.warns(UserWarning, match="different from the unwrapped"):
        check_env(TetrisFeatures(gymnasium.make(ID), features))


def test_rendering_shows_the_board_and_the_piece():
    start = {"board": grid("....", "....", "#...", "##.#"), "piece": "S"}
    text, image = Tetris(4, 4, render_mode="ansi"), Tetris(4, 4, render_mode="rgb_array")
    text.reset(options=start)
    image.reset(options=start)
    assert text.render().splitlines() == [
        "   [][]   ",
        " [][]     ",
        "| . . . .|",
        "| . . . .|",
        "|[] . . .|",
        "|[][] .[]|",
        "+--------+",
        "lines: 0",
    ]
    centres = image.render()[10::20, 10::20]
    assert np.array_equal((centres[3:] == centres[-1, 0]).all(axis=2), start["board"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"height": 33}, "height must be a whole number from 4 to 32"),
        ({"width": 3}, "width must be"),
        ({"width": 10.5}, "width must be"),
        ({"features": "thierry"}, "features must be one of"),
        ({"features": ["hole"]}, "the nearest is 'holes'"),
        ({"features": ["height_10"]}, "no column 'height_10'"),
        ({"features": []}, "at least one"),
        ({"render_mode": "human"}, "render_mode"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        Tetris(**settings)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"board": np.zeros((4, 5))}, r"shape \(4, 4\)"),
        ({"board": np.ones((4, 4))}, "row 0 of the board is full"),
        ({"piece": "IO"}, "one letter"),
        ({"peace": "I"}, "reset options"),
    ],
)
def test_bad_starts_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        Tetris(4, 4).reset(options=options)


@pytest.mark.parametrize("action", [-1, 34, 10**6])
def test_an_action_out_of_range_ends_the_game(action):
    env = Tetris()
    env.reset(seed=0)
    assert env.step(action)[1:3] == (0.0, True)


def test_the_wrapper_refuses_another_environment():
    with pytest.raises(TypeError, match="Tetris-v0"):
        TetrisFeatures(gymnasium.make("CartPole-v1"))
