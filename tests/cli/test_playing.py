import io
import itertools
import json
import subprocess
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import click
import pytest
from PIL import Image

from sparse_lspi import LSPI, evaluate
from sparse_lspi.cli.group import Commands
from sparse_lspi.cli.terminal import print_table
from sparse_lspi.data.datasets import read_dataset
from sparse_lspi.experiments.running import pace

TETRIS = "--env sparse_lspi/Tetris-v0 -e height=6"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    agent = LSPI("CartPole-v1", seed=0).learn(1000)
    agent.save(folder / "agent.npz")
    agent.save_checkpoint(folder / "checkpoint.npz")
    return agent, folder.as_posix()


def test_evaluate_prints_what_the_function_returns(run, trained):
    agent, folder = trained
    printed = json.loads(run(f"evaluate {folder}/agent.npz --episodes 3 --seed 1 --json").stdout)
    expected = evaluate(agent, "CartPole-v1", episodes=3, seed=1)
    assert (printed["mean"], printed["standard_error"]) == (expected.mean, expected.standard_error)
    assert "3 were cut at 5 steps" in run(f"evaluate {folder} --episodes 3 --max-steps 5").stdout
    assert "was made for the spaces" in run(f"evaluate {folder} --env Acrobot-v1", 1).stderr


def test_a_baseline_beats_random_play(run):
    good, bad = (
        json.loads(run(f"evaluate {policy} {TETRIS} --episodes 10 --json").stdout)["mean"]
        for policy in ("dt-10", "random")
    )
    assert good > 10 > bad


def test_inspect_lists_the_features_and_draws_their_path(run, trained):
    agent, folder = trained
    kept = agent.selected_features()
    listed = json.loads(run(f"inspect {folder} --json").stdout)["features"]
    assert [(f["name"], f["weight"]) for f in listed] == [(f.name, f.weight) for f in kept]
    assert kept[0].name in run(f"inspect {folder} --top 1 --plot path.svg").stdout
    assert ">Penalty<" in Path("path.svg").read_text(encoding="utf-8")
    agent.save("alone.npz")
    assert "give --data" in run("inspect alone.npz --plot path.png", 1).stderr


def test_collect_records_the_agents_own_actions(run, trained):
    agent, folder = trained
    for exploration, all_greedy in ((0, True), (0.5, False)):
        options = f"--policy {folder} --exploration {exploration} --steps 200 --seed 0"
        run(f"collect CartPole-v1 {options} --out log.npz --overwrite")
        batch = read_dataset("log.npz").transitions
        assert len(batch) == 200
        assert (agent.act_many(batch.observations) == batch.actions).all() == all_greedy


def test_watch_shows_text_or_writes_a_gif(run):
    assert "step 5, return" in run(f"watch dt-10 {TETRIS} --steps 5 --seed 0").stdout
    run(f"watch dt-10 {TETRIS} --steps 5 --seed 0 --gif game.gif")
    with Image.open("game.gif") as gif:
        assert gif.n_frames == 6
    assert "name it clip.gif" in run(f"watch dt-10 {TETRIS} --gif clip.mp4", 1).stderr
    assert "no rgb_array" in run("watch random --env corridor.py:Corridor --gif x.gif", 1).stderr


def test_watch_takes_a_reward_that_is_an_array(run):
    Path("odd.py").write_text(Path("corridor.py").read_text().replace("-1.0,", "[-1.0],"))
    Path("mine.py").write_text("def right(state):\n    return 1")
    assert "step 4, return -4" in run("watch mine.py:right --env odd.py:Corridor").stdout


def test_a_function_in_a_file_is_a_policy(run):
    Path("mine.py").write_text("def right(state):\n    return 1")
    played = run("evaluate mine.py:right --env corridor.py:Corridor --json").stdout
    assert json.loads(played)["mean"] == -4
    assert "--env" in run("evaluate mine.py:right", 1).stderr
    options = "--policy mine.py:right --exploration 0.2 --steps 500 --seed 0 --out log.npz"
    run(f"collect corridor.py:Corridor {options}")
    assert 0.7 < read_dataset("log.npz").transitions.actions.mean() < 1


@pytest.mark.parametrize("encoding", ["cp1252", "cp932", "ascii"])
def test_redirected_output_survives_any_encoding(encoding, monkeypatch):
    @click.command()
    def show():
        click.echo("π ≤ – ±")
        print_table(("Feature", "Weight"), [("cos(π·x) ≤ 1 –", "0.5")])

    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), encoding))
    Commands("group", [show]).main(["show"], standalone_mode=False)
    assert b"0.5" in written.getvalue()


@pytest.mark.parametrize(
    "line",
    [
        "evaluate random --env corridor.py:Corridor --episodes 1000000",
        f"collect corridor.py:Corridor --steps {10**12} --out log.npz",
    ],
)
def test_play_that_will_take_hours_says_so(run, monkeypatch, line):
    clock = itertools.count(step=5)
    monkeypatch.setattr(pace, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    monkeypatch.setenv("FAULT", "raise")
    monkeypatch.setenv("FAULT_AT", "500")
    with warnings.catch_warnings(action="default"):
        assert run(line, 1).stderr.count("at this pace") == 1


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from sparse_lspi.cli import main; main(['--help'], standalone_mode=False); "
        "print(*sys.modules, file=sys.stderr)"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "compare" in result.stdout
    heavy = {"scipy", "numba", "cvxpy", "matplotlib", "pandas", "distributed"}
    assert not heavy & set(result.stderr.split())


def test_one_episode_claims_no_standard_error(run):
    printed = run("evaluate random --env CartPole-v1 --episodes 1").stdout
    assert "± ? (standard error) over 1 episode of" in printed
