"""The published controllers, the shipped agent, and learning from nothing."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from sparse_lspi import LSPI, evaluate
from sparse_lspi.data.environments import make_env
from sparse_lspi.envs.baselines import Baseline
from sparse_lspi.envs.tetris.game import Tetris
from sparse_lspi.experiments.recipes.recipe import load_recipe

ROOT = Path(__file__).parents[3]
CUSTOM = f"{ROOT}/envs/tetris_custom.py:CustomTetris"


def test_a_baseline_takes_the_first_best_legal_action():
    baseline, rows = Baseline(lambda env: env, (1.0, -1.0)), [[9, 0], [3, 1], [2, 0], [0, 0]]
    assert baseline.act(rows) == 0
    assert baseline.act(rows, [0, 1, 1, 1]) == 1
    assert baseline.act_many([rows, rows], [[0, 0, 1, 1], [0, 0, 0, 1]]).tolist() == [2, 3]
    with pytest.raises(ValueError, match=r"row of 2 numbers .* shape \(4, 2\) and the mask \(3,\)"):
        baseline.act(rows, [1, 1, 1])


@pytest.mark.parametrize(
    ("name", "lines"), [("dellacherie", 2366), ("bcts", 3992), ("dt-10", 4978), ("dt-20", 4597)]
)
def test_the_controllers_lose_as_often_as_in_the_reference_simulator(name, lines):
    baseline = Tetris.baselines[name]
    played = evaluate(baseline, baseline.view(Tetris(10)), episodes=200, seed=0, max_steps=1500)
    expected = played.returns.sum() / lines
    assert abs(200 - played.capped - expected) < 3 * np.sqrt(expected)


def test_the_shipped_agent_seldom_loses_and_is_the_recipes():
    agent = LSPI.load(ROOT / "agents/tetris-10x10.npz")
    played = evaluate(agent, agent.env, episodes=200, seed=0, max_steps=1250)
    assert played.returns.sum() > 15_000 * (200 - played.capped)  # DT-10 would lose 20 games.
    recipe = load_recipe(ROOT / "agents/tetris.toml")
    assert (agent.problem.features, agent.steps) == (recipe.features, recipe.steps)


def test_the_quick_recipe_learns():
    recipe = load_recipe(ROOT / "agents/tetris-quick.toml")
    agent = replace(recipe, seed=0).agent().learn(90_000)
    played = evaluate(agent, agent.env, episodes=100, seed=1, max_steps=500)
    assert played.returns.sum() / (100 - played.capped) > 500


@pytest.mark.parametrize("path", sorted(ROOT.glob("agents/tetris*.toml")), ids=lambda p: p.name)
def test_each_recipe_runs(path):
    agent = load_recipe(path).agent()
    assert agent.learn(20_000).weights.any()


def test_the_custom_example_measures_what_the_game_does(plain):
    env = make_env(CUSTOM)
    with pytest.warns(UserWarning, match="different from the unwrapped"):
        check_env(env, skip_render_check=True, skip_close_check=True)
    env.reset(seed=0)
    for _ in range(5):
        rows, *_, info = env.step(2)
    names, boards = env.observation_space.names, env.unwrapped.afterstates()[0]
    for action in np.flatnonzero(info["action_mask"]):
        wanted = plain.measures(boards[action] != 0)
        wanted |= {"lines": 0, "bumpiness": sum(wanted[f"difference_{j}"] for j in range(9))}
        assert rows[action].tolist() == [wanted[name] for name in names]
