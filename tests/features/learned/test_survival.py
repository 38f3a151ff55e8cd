"""The risk of losing: its accuracy where it is small, and when it is the default."""

import runpy

import numpy as np
import pytest
from gymnasium.spaces import Discrete

from sparse_lspi import LSPI, Schedule, Transitions, evaluate, export
from sparse_lspi.envs import ActionRows
from sparse_lspi.envs.tetris.game import Tetris
from sparse_lspi.features import Dictionary, Sample, Survival
from sparse_lspi.methods.survival import Surviving

TETRIS, RUNGS, UP = "sparse_lspi/Tetris-v0", 8, 0.25
SMALL = {"height": 6, "width": 6}


def test_a_risk_is_as_accurate_in_proportion_where_it_is_a_thousand_times_smaller():
    rng, lanes, steps = np.random.default_rng(0), 4000, 12
    moves = np.where(rng.random((lanes, steps + 1)) < UP, 1, -1)
    moves[:, 0] = rng.integers(RUNGS, size=lanes)
    rungs = moves.copy()
    for t in range(steps):
        rungs[:, t + 1] = np.maximum(rungs[:, t] + moves[:, t + 1], 0)
    alive = np.maximum.accumulate(rungs, axis=1)[:, :-1] < RUNGS
    here, there = (part[alive].reshape(-1, 1, 1) for part in (rungs[:, :-1], rungs[:, 1:]))
    zeros, ids = np.zeros(len(here), int), np.nonzero(alive)[0]
    batch = Transitions(here, zeros, zeros + 5, there, there == RUNGS, episode_ids=ids)
    agent = LSPI.from_spaces(ActionRows(0, RUNGS, (1, 1), ["rung"]), Discrete(1), Survival(16))
    sample = Sample(
        agent.problem.coordinates, here[:, 0], rng, agent.actions, batch, 0, [batch], 0.8
    )
    found = Surviving.train(Survival(16).fit(sample), sample).transform(np.arange(RUNGS)[:, None])[
        :, 0
    ]

    chain = UP * np.eye(RUNGS, k=1) + (1 - UP) * np.eye(RUNGS, k=-1)
    chain[0, 0] = 1 - UP
    exact = np.linalg.solve(np.eye(RUNGS) - 0.8 * chain, UP * np.eye(RUNGS)[-1])
    assert exact[-1] > 1000 * exact[0]
    assert np.abs(np.log(found / exact)).max() < np.log(1.5)


@pytest.fixture(scope="module")
def trained():
    return LSPI(TETRIS, seed=0, env_kwargs=SMALL).learn(500_000)


def test_the_default_agent_outlasts_the_best_published_controller(trained):
    assert trained.choices.basis == "survival"
    baseline = Tetris.baselines["dt-10"]
    published = evaluate(baseline, baseline.view(Tetris(**SMALL)), 1000, seed=0)
    assert evaluate(trained, trained.env, 1000, seed=0).mean > 1.1 * published.mean


def test_its_values_are_minus_a_chance(trained):
    rows, info = trained.env.reset(seed=0)
    assert -1 < trained.q_values(rows)[trained.act(rows, info["action_mask"])] < 0


def test_it_goes_on_with_its_network_however_few_steps_are_added(trained, tmp_path):
    trained.save_checkpoint(tmp_path / "agent.npz")
    resumed = LSPI.load(tmp_path / "agent.npz").learn(3000)
    assert resumed.choices.basis == "survival"
    before, after = (evaluate(agent, agent.env, 500, seed=0).mean for agent in (trained, resumed))
    assert after > 0.8 * before


def test_an_exported_file_acts_alike(trained, tmp_path):
    export(trained, tmp_path / "policy.py")
    act, (rows, info) = (
        runpy.run_path(str(tmp_path / "policy.py"))["act"],
        trained.env.reset(seed=0),
    )
    for step in range(100):
        action = trained.act(rows, info["action_mask"])
        assert act(rows, info["action_mask"]) == action
        rows, _, ended, _, info = trained.env.step(action)
        if ended:
            rows, info = trained.env.reset(seed=step)


def test_short_runs_and_a_users_own_settings_keep_the_rewards():
    assert LSPI(TETRIS, seed=0, env_kwargs=SMALL).learn(1000).choices.basis == "fixed"
    assert LSPI(TETRIS).default_steps == 6_000_000
    timed = {"env_kwargs": {"max_episode_steps": 100}}
    for settings in ({"features": Dictionary()}, {"schedule": Schedule()}, timed):
        assert LSPI(TETRIS, **settings).default_steps <= 500_000


def test_other_observations_are_refused():
    with pytest.raises(ValueError, match="one row for each action"):
        LSPI("CartPole-v1", Survival()).learn(600)
