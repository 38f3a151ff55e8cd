"""The environments in the top-level envs/ folder, which users copy from."""

from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from sparse_lspi.data.environments import make_env
from sparse_lspi.envs.model import Model

FOLDER = Path(__file__).parents[2] / "envs"
INVENTORY = f"{FOLDER}/inventory.py:Inventory"
ADMISSION = f"{FOLDER}/admission.py:QueueAdmission"
RIVER = f"{FOLDER}/navigation.py:RiverCrossing"


@pytest.mark.parametrize("source", [INVENTORY, ADMISSION, RIVER])
def test_gymnasium_accepts_it(source):
    check_env(make_env(source), skip_render_check=True)


@pytest.mark.parametrize("source", [INVENTORY, ADMISSION])
def test_steps_are_drawn_from_the_model(source):
    env, rng = make_env(source), np.random.default_rng(0)
    model = Model(env)
    number = {state: index for index, state in enumerate(model.states)}
    probes = np.column_stack([model.states, model.optimal_values(0.9)])
    expected = model.transitions @ probes
    env.reset(seed=0)
    assert model.start[number[env.state]] > 0
    surprises = []
    for _ in range(4000):
        state = number[env.state]
        action = rng.choice(np.flatnonzero(model.masks[state]))
        observation, reward, *_ = env.step(action)
        row, reached = state * len(model.actions) + action, number[env.state]
        np.testing.assert_equal(observation, model.observation(reached))
        surprises.append([reward - model.rewards[state, action], *probes[reached] - expected[row]])
    limit = 4 * np.std(surprises, axis=0) / np.sqrt(len(surprises)) + 1e-9
    assert (np.abs(np.mean(surprises, axis=0)) < limit).all()


@pytest.mark.parametrize("source", [INVENTORY, ADMISSION])
def test_neither_chance_nor_greed_comes_close(source):
    model = Model(make_env(source))
    uniform = model.masks / model.masks.sum(axis=1, keepdims=True)
    assert model.optimality(uniform, 0.99) < 0.7
    assert model.optimality(model.optimal_policy(0.0), 0.99) < 0.7


def test_sailing_round_the_shoal_beats_heading_for_the_jetty():
    def crossing(waypoint):
        env = make_env(RIVER)
        seen, total, moored = env.reset(seed=3)[0], 0.0, False
        while not moored:
            target = waypoint if seen[0] < waypoint[0] - 0.05 else env.JETTY
            seen, reward, moored, truncated, _ = env.step(np.sign(target - seen[:2]))
            assert not truncated
            total += reward
        return total

    assert crossing(np.array([0.8, 0.15])) > crossing(np.array([0.7, 0.55])) + 10
