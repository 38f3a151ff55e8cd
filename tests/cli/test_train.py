import errno
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sparse_lspi import LSPI
from sparse_lspi.data.datasets import read_dataset
from sparse_lspi.experiments.recipes.settings import read_settings
from sparse_lspi.experiments.running.folders import locked

SCRIPTS = Path(__file__).parents[2] / "scripts"
CORRIDOR = "corridor.py:Corridor"
TRAIN = f"train {CORRIDOR} --set schedule.first_round=200 --steps 1000 --out run"


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def score(run, folder):
    return json.loads(run(f"evaluate {folder} --env {CORRIDOR} --episodes 2 --json").stdout)["mean"]


def test_training_ends_with_the_saved_agents_return_and_random_plays(run):
    lines = run(f"{TRAIN} --seed 0").stdout.splitlines()
    own, error, random, _ = map(float, re.findall(r"-?\d[\d.]*\d|-?\d", lines[-1]))
    assert (own, error) == (-4, 0) and random == pytest.approx(-20, abs=6)
    assert "no better than the constant action 1" in lines[-2]
    assert "apart from the budget" in lines[1] and LSPI.load("run/agent.npz").steps == 1000


def test_a_run_leaves_an_agent_a_curve_and_the_recipe_that_repeats_it(run, monkeypatch):
    monkeypatch.setattr("sparse_lspi.experiments.training.run._LONGEST_TEST", 0.01)
    result = run("train CartPole-v1 --steps 600 --gamma 0.9 --penalty 0.01 --out 'mon été'")
    assert "Uses all 4 inputs." in result.stdout and "return" in result.stderr
    files = contents("mon été")
    assert set(files) == {"agent.npz", "checkpoint.npz", "recipe.toml", "learning-curve.png"}
    assert files["learning-curve.png"].startswith(b"\x89PNG")
    monkeypatch.chdir("mon été")
    run("train --recipe recipe.toml")
    first, again = LSPI.load("agent.npz"), LSPI.load("runs/CartPole-v1-1/agent.npz")
    assert (first.steps, first.problem.gamma, first.history[-1].penalty) == (600, 0.9, 0.01)
    np.testing.assert_array_equal(first.weights, again.weights)


def test_a_folder_is_replaced_only_when_asked(run, no_curve):
    run(TRAIN)
    before = contents("run")
    assert "--overwrite" in run(TRAIN, code=1).stderr
    run("train Nothing-v0 --out run --overwrite", code=1)
    assert contents("run") == before
    run(f"{TRAIN} -e length=3 --overwrite")
    assert score(run, "run") == -2


@pytest.mark.parametrize("line", [TRAIN, f"{TRAIN} --resume", f"compare {CORRIDOR} --out run"])
def test_a_folder_in_use_is_refused(run, line):
    with locked(Path("run")):
        assert "another run is using run" in run(line, code=1).stderr
        assert "another run is using run" in run(f"{line} --overwrite", code=1).stderr


@pytest.mark.parametrize("step", [4, 450])
def test_an_overwriting_run_that_fails_leaves_the_old_one(run, no_curve, monkeypatch, step):
    run(TRAIN)
    before, shorter = contents("run"), f"{TRAIN} -e length=3 --overwrite"
    with monkeypatch.context() as patch:
        patch.setenv("FAULT", "raise")
        patch.setenv("FAULT_AT", str(step))
        assert "is unchanged" in run(shorter, code=1).stderr
    assert contents("run") == before
    progress = run(f"{shorter} --resume").stderr
    assert (int(progress.split()[0]) < 450) == (step == 4)
    assert score(run, "run") == -2
    assert {path.name for path in Path("run").iterdir()} == set(before)


def test_a_full_disk_leaves_the_old_run(run, no_curve, monkeypatch):
    def full(*given):
        raise OSError(errno.ENOSPC, "No space left on device")

    run(TRAIN)
    before = contents("run")
    monkeypatch.setattr(LSPI, "save_checkpoint", full)
    assert "No space" in run(f"{TRAIN} -e length=3 --overwrite", code=1).stderr
    assert contents("run") == before


@pytest.mark.parametrize("flag", ["", "--resume", "--overwrite"])
def test_the_users_own_recipe_is_never_replaced(run, flag):
    Path("recipe.toml").write_text(mine := "env = 'FrozenLake-v1'  # Mine.")
    assert "your own" in run(f"train --recipe recipe.toml --out . {flag}", code=1).stderr
    assert Path("recipe.toml").read_text() == mine


@pytest.mark.filterwarnings("default:at this pace")
def test_a_run_that_will_take_hours_says_so_once(run, no_curve, monkeypatch):
    monkeypatch.setattr("sparse_lspi.experiments.running.pace._TIMED_FOR", 0)
    assert "hours" not in run(TRAIN).stderr
    monkeypatch.setenv("FAULT", "raise")
    monkeypatch.setenv("FAULT_AT", "1200")
    assert run(f"train {CORRIDOR} --steps {10**12}", code=1).stderr.count("at this pace") == 1


@pytest.mark.parametrize(
    ("fault", "code", "said"),
    [
        ("SIGINT", 130, "best agent"),
        ("SIGTERM", 130, "best agent"),
        ("raise", 1, "the belt snapped"),
    ],
)
def test_a_broken_off_run_keeps_its_agent_and_resumes(
    run, no_curve, monkeypatch, fault, code, said
):
    monkeypatch.setenv("FAULT", fault)
    monkeypatch.setenv("FAULT_AT", "450")
    # A background job inherits a shell's order to ignore Ctrl-C.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert said in run(TRAIN, code).stderr
    finally:
        signal.signal(signal.SIGINT, previous)
    monkeypatch.delenv("FAULT_AT")
    assert score(run, "run") == -4
    assert len(LSPI.load("run/checkpoint.npz").batch) == 449
    run(f"{TRAIN} --resume")
    assert LSPI.load("run/agent.npz").steps == 1000


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")
def test_after_kill_9_the_last_checkpoint_resumes(run, no_curve):
    fault = os.environ | {"FAULT": "SIGKILL", "FAULT_AT": "450"}
    command = [sys.executable, SCRIPTS / "train.py", *TRAIN.split()[1:]]
    assert subprocess.run(command, env=fault, capture_output=True).returncode == -signal.SIGKILL
    assert 0 < LSPI.load("run/checkpoint.npz").steps < 450
    Path("run/.checkpoint.npz.0badf00d.partial").write_bytes(b"PK, and then the kill")
    run(f"{TRAIN} --resume")
    assert LSPI.load("run/agent.npz").steps == 1000
    assert len(contents("run")) == 4


def test_resuming_may_add_steps_and_change_nothing_else(run, no_curve):
    run("train FrozenLake-v1 --steps 3000 --seed 0 --out run")
    assert "cannot resume with gamma" in run("train --out run --resume --gamma 0.5", 1).stderr
    assert "3,000 steps already" in run("train --out run --resume --steps 10", 1).stderr
    run("train --out run --resume --steps 3500")
    assert LSPI.load("run/agent.npz").steps == read_settings("run/recipe.toml")["steps"] == 3500


def test_stored_files_cannot_ask_for_code_to_be_run(run, no_curve):
    run(TRAIN)
    Path("corridor.py").write_text("open('ran', 'w').close()")
    assert "only if you name it" in run("train --out run --resume", 1).stderr
    assert f"--env {CORRIDOR}" in run("evaluate run", 1).stderr
    assert not Path("ran").exists()


def test_a_data_set_is_enough_to_fit_on(run, no_curve):
    run(f"collect {CORRIDOR} --steps 300 --seed 0 --out log.npz")
    assert "--overwrite" in run(f"collect {CORRIDOR} --out log.npz", 1).stderr
    Path("online.toml").write_text("steps = 50\ngamma = 0.5")
    run("train --recipe online.toml --data log.npz --out run")
    assert score(run, "run") == -4
    estimate = json.loads(run("evaluate run --data log.npz --evaluator lstd --json").stdout)
    assert estimate["value"] == pytest.approx(-(1 + 0.5 + 0.25 + 0.125))


def test_collect_keeps_what_it_had_when_the_environment_fails(run, monkeypatch):
    monkeypatch.setenv("FAULT", "raise")
    monkeypatch.setenv("FAULT_AT", "30")
    assert "the belt snapped" in run(f"collect {CORRIDOR} --out log.npz", 1).stderr
    assert len(read_dataset("log.npz").transitions) == 29
    monkeypatch.setenv("FAULT_AT", "4")
    assert "as it was" in run(f"collect {CORRIDOR} --out log.npz --overwrite", 1).stdout
    sizes = {path.name: len(read_dataset(path).transitions) for path in Path().glob("*.npz")}
    assert sizes == {"log.npz": 29, f"log.{os.getpid()}.npz": 3}


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("train", "name an environment"),
        ("train CartPol-v1", "CartPole"),
        ("train corridor.py", "name the class"),
        ("train corridor.py:Coridor", "it defines Corridor"),
        ("train corridor.py:Corridor -e colour=red", "colour"),
        ("train CartPole-v1 --gamma 2", "gamma must lie between 0 and 1"),
        ("train CartPole-v1 --evaluator ltsd", "did you mean 'lstd'"),
        ("train CartPole-v1 --evaluator lstd --penalty 1", "'evaluator.penalty'"),
        ("train CartPole-v1 --penalty nan", "penalty must be a finite number"),
        ("train CartPole-v1 --set iteration.dampng=0.5", "did you mean 'damping'"),
        ("train --recipe acrobat", "did you mean 'acrobot'"),
        ("train --data corridor.py", "damaged"),
        ("train CartPole-v1 --resume", "--resume needs --out"),
        ("evaluate corridor.py", "name the function"),
        ("evaluate corridor.py:Corridor", "a policy is an agent"),
        ("evaluate absent.npz", "there is no agent absent.npz"),
        ("evaluate dt-10 --env CartPole-v1", "neither a file nor a baseline"),
        ("compare --out study", "name an environment"),
        ("compare CartPole-v1 --evaluators lstd,lstd --out study", "two evaluators"),
        ("compare CartPole-v1 --steps 100,many --out study", "steps[1] = 'many'"),
        ("compare CartPole-v1 --seeds 99999999 --out study", "past the limit"),
    ],
)
def test_a_mistake_gives_one_line_and_leaves_nothing_behind(run, line, said):
    (message,) = run(line, code=1).output.splitlines()
    assert message.startswith("Error: ") and said in message
    assert [path.name for path in Path().iterdir()] == ["corridor.py"]


def test_a_run_that_fails_at_its_first_step_leaves_no_folder_in_the_way(run, monkeypatch):
    monkeypatch.setenv("FAULT", "raise")
    monkeypatch.setenv("FAULT_AT", "1")
    assert "--resume" not in run(TRAIN, 1).stderr and not Path("run").exists()
    for command in ("evaluate", "inspect", "simplify", "export"):
        assert "there is no agent run" in run(f"{command} run.npz", 1).stderr
