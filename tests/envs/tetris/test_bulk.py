"""Bulk play against the plain `step` loop."""

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import TransformReward

from sparse_lspi import collect, evaluate
from sparse_lspi.envs import TetrisFeatures
from sparse_lspi.envs.tetris.bulk import EPISODE_STEPS
from sparse_lspi.envs.tetris.game import Tetris

DT_10 = Tetris.baselines["dt-10"]


@pytest.mark.parametrize("features", ["thiery", "dictionary"])
def test_bulk_collects_what_gymnasiums_own_vector_of_single_games_does(features):
    def single():
        return TetrisFeatures(Tetris(6, 5), features)

    stepped = SyncVectorEnv([single] * 7, autoreset_mode=AutoresetMode.SAME_STEP)
    one, other = (collect(env, 700, seed=3) for env in (single().bulk(7), stepped))
    assert one.terminated.sum() > 50
    assert one.rewards.sum() > 10
    for name, array in vars(one).items():
        assert np.array_equal(array, getattr(other, name)), name


def test_retired_lanes_leave_the_others_as_they_were():
    env = DT_10.view(Tetris(5, 6))
    bulk, lanes, totals = env.bulk(12), np.arange(12), np.zeros(12)
    rows, info = bulk.reset(seed=40)
    masks = info["action_mask"]
    while len(lanes):
        rows, rewards, ended, _, info = bulk.step(DT_10.act_many(rows, masks))
        totals[lanes] += rewards
        bulk.retire(ended)
        lanes, rows, masks = lanes[~ended], rows[~ended], info["action_mask"][~ended]
    for lane, total in enumerate(totals):
        (row, info), ended = env.reset(seed=40 + lane), False
        while not ended:
            row, reward, ended, _, info = env.step(DT_10.act(row, info["action_mask"]))
            total -= reward
        assert total == 0
    assert len(set(totals)) > 3


def test_evaluation_agrees_with_and_without_bulk_play():
    fast = evaluate(DT_10, DT_10.view(Tetris(5, 6)), episodes=3000, seed=0)
    wrapped = gymnasium.Wrapper(DT_10.view(Tetris(5, 6)))
    slow = evaluate(DT_10, wrapped, episodes=300, seed=0)
    assert abs(fast.mean - slow.mean) < 3 * np.hypot(fast.standard_error, slow.standard_error)


def test_training_episodes_are_short_real_play_from_boards_of_every_height():
    env = TetrisFeatures(Tetris(10, 10), ["lines", "filled", "total_height", "holes"])

    class Tidy:
        def act(self, rows, mask):
            return np.where(mask, rows @ [9.0, 0, 0, -1], -np.inf).argmax(axis=-1)

        act_many = act

    batch = collect(env.bulk_training(100), 10_000, Tidy(), seed=0)
    steps = np.arange(len(batch))
    lines, filled, *_ = batch.observations[steps, batch.actions].astype(int).T
    following = batch.next_observations[steps, batch.next_action_masks.argmax(axis=1)].astype(int)
    assert np.array_equal(lines, batch.rewards)
    assert np.array_equal(
        (following @ [10, 1, 0, 0] - 4)[~batch.terminated], filled[~batch.terminated]
    )
    ended = batch.terminated | batch.truncated
    assert np.diff(np.flatnonzero(ended[::100])).max() == EPISODE_STEPS
    before = (filled + 10 * lines - 4)[100:][ended[:-100]]
    assert set(before // 10) == {0, 1, 2, 3, 4, 5}


def test_pieces_are_uniform_and_independent():
    bulk = TetrisFeatures(Tetris(), ["lines"]).bulk(20_000)
    bulk.reset()
    bulk._games.streams[:] = np.arange(20_000)
    dealt = []
    for _ in range(2):
        bulk.step(np.zeros(20_000, int))
        dealt.append(bulk._games.pieces.copy())
    counts = np.bincount(7 * dealt[0] + dealt[1], minlength=49)
    assert ((counts - counts.mean()) ** 2 / counts.mean()).sum() < 85  # χ², 48 degrees, 0.1%.


def test_a_changed_game_is_never_played_in_bulk():
    class Generous(Tetris):
        def step(self, action):
            observation, reward, *rest = super().step(action)
            return observation, reward + 1, *rest

    assert TetrisFeatures(gymnasium.make("sparse_lspi/Tetris-v0")).bulk(2) is not None
    for changed in (Generous(), TransformReward(Tetris(), abs)):
        assert TetrisFeatures(changed).bulk(2) is None
        assert TetrisFeatures(changed).bulk_training(2) is None


@pytest.mark.parametrize("actions", [[0], [0.0, 1.0], [[0, 1]]])
def test_the_wrong_actions_are_refused(actions):
    bulk = TetrisFeatures(Tetris()).bulk(2)
    bulk.reset(seed=0)
    with pytest.raises(ValueError, match="expected 2 whole numbers"):
        bulk.step(actions)


def test_a_training_episode_never_starts_with_a_piece_that_does_not_fit():
    env = TetrisFeatures(gymnasium.make("sparse_lspi/Tetris-v0", height=5, width=4))
    bulk, rng = env.bulk_training(64), np.random.default_rng(0)
    masks = bulk.reset(seed=0)[1]["action_mask"]
    for _ in range(50):
        masks = bulk.step((masks + rng.random(masks.shape)).argmax(axis=1))[-1]["action_mask"]
        assert masks.any(axis=1).all()
