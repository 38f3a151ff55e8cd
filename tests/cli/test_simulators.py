"""The options for real simulators: wrappers, workers, budgets, tests and demonstrations."""

import csv
import json
from pathlib import Path

import pytest

from sparse_lspi import LSPI
from sparse_lspi.data.wrappers import as_text, named
from sparse_lspi.experiments.recipes.settings import read_settings

CORRIDOR = "corridor.py:Corridor"
TRAIN = f"train {CORRIDOR} --set schedule.first_round=200 --seed 0 --out run"
TOLL = """
import pathlib

import gymnasium

pathlib.Path("ran").touch()


class Toll(gymnasium.Wrapper):
    def __init__(self, env, price):
        super().__init__(env)
        self.price = price

    def step(self, action):
        at, reward, ended, cut, _ = self.env.step(action)
        return at, reward - self.price, ended, cut, {"at": at, "is_success": ended}
"""


@pytest.mark.parametrize(
    ("text", "table"),
    [
        ("gymnasium.wrappers.ClipAction", {"kind": "gymnasium.wrappers:ClipAction"}),
        (
            r"C:\a (1)\b.py:W(2, a='x:y(z)')",
            {"kind": r"C:\a (1)\b.py:W", "args": [2], "a": "x:y(z)"},
        ),
        ("a.b:W(size=(1, None))", {"kind": "a.b:W", "size": (1, None)}),
    ],
)
def test_a_wrapper_is_read_as_a_call(text, table):
    assert named(text) == named(as_text(table)) == table


def test_gymnasiums_wrappers_are_rebuilt_by_the_other_commands(run, no_curve):
    run("train CartPole-v1 --steps 300 --wrapper 'ClipReward(max_reward=0.5)' --out run")
    assert read_settings("run/recipe.toml")["wrappers"] == [
        "gymnasium.wrappers:ClipReward(max_reward=0.5)"
    ]
    run("train --out run --resume --steps 400 --test-episodes 0")
    score = json.loads(run("evaluate run --episodes 2 --json").stdout)
    assert score["mean"] == score["mean_length"] / 2 and score["success_rate"] is None
    assert (
        "plain Python values" in run("train CartPole-v1 --wrapper 'ClipReward(print(1))'", 1).stderr
    )


def test_your_own_wrapper_runs_only_where_you_name_it(run, no_curve):
    Path("toll.py").write_text(TOLL)
    toll = "--wrapper 'toll.py:Toll(2)'"
    said = run(f"{TRAIN} --steps 600 {toll} --info at --test-episodes 3").stdout
    assert "on 3 episodes" in said and "100% succeeded" in said and "sum 10, max 4" in said
    Path("ran").unlink()
    Path("toll.py").write_text(TOLL + "# Edited, so that it would run again.")
    assert "if you trust it, add --wrapper" in run(f"evaluate run --env {CORRIDOR}", 1).stderr
    assert "only if you name it" in run(f"{TRAIN} --steps 700 --resume", 1).stderr
    with pytest.raises(ValueError, match="cannot ask for code"):
        LSPI.load("run/agent.npz", env=CORRIDOR)
    assert not Path("ran").exists()
    score = json.loads(run(f"evaluate run --env {CORRIDOR} {toll} --json --workers 2").stdout)
    assert [score[key] for key in ("mean", "success_rate", "terminated_rate")] == [-12, 1, 1]
    study = f"compare {CORRIDOR} {toll} --info at --seeds 1 --evaluators lstd --steps 600"
    assert "Succeeded" in run(f"{study} --workers 1 --out study").stdout
    (row,) = csv.DictReader(Path("study/results.csv").read_text().splitlines())
    assert (row["success_rate"], row["mean_length"], row["at sum"]) == ("1.0", "4.0", "10.0")


def test_the_final_test_may_be_elsewhere_or_skipped(run, no_curve):
    assert "Mean return" not in run(f"{TRAIN} --steps 600 --test-episodes 0").stdout
    short = "--test-env-kwarg max_episode_steps=2 --test-episodes 2"
    assert "Mean return -2 " in run(f"{TRAIN} --steps 600 --resume {short}").stdout
    assert "made for the spaces" in run(f"train {CORRIDOR} --test-env CartPole-v1", 1).stderr


def test_training_goes_on_from_demonstrations(run, no_curve):
    run(f"collect {CORRIDOR} --steps 300 --seed 0 --out demos.npz")
    for steps in (200, 400):
        run(f"{TRAIN} --data demos.npz --steps {steps} --resume")
        agent = LSPI.load("run/checkpoint.npz")
        assert (agent.steps, len(agent.batch)) == (steps, 300 + steps)
    assert "name the environment" in run("train --data demos.npz --steps 9", 1).stderr
