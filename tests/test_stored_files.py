"""Files that each format version wrote must keep opening. Never write them again to pass."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from gymnasium.spaces import Dict

from sparse_lspi import LSPI, Iteration, collect, compare
from sparse_lspi.cli import main
from sparse_lspi.data.datasets import read_dataset

FIXTURES = Path(__file__).parent / "fixtures"
WRITER = runpy.run_path(str(FIXTURES / "write.py"), run_name="fixtures")
FOLDERS = sorted(FIXTURES.glob("format-*"))
EXPECTED = {
    folder / f"{name}.npz": expected
    for folder in FOLDERS
    for name, expected in json.loads((folder / "expected.json").read_text()).items()
}
every_folder = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def files(wanted):
    chosen = [path for path, expected in EXPECTED.items() if wanted(path.stem, expected)]
    return pytest.mark.parametrize("path", chosen, ids=lambda p: f"{p.parent.name}/{p.stem}")


def load(path, name=None):
    return LSPI.load(path, **WRITER["OWN"].get((name or path.stem).removesuffix("-checkpoint"), {}))


def includes(found, expected):
    """Whether every setting is as it was. Later releases may have more."""
    if isinstance(expected, dict):
        return all(includes(found[key], part) for key, part in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(includes, found, expected))
    return found == expected


def assert_as_recorded(agent, expected):
    problem = agent.problem
    assert (agent.steps, agent.stop_reason) == (expected["steps"], expected["stop_reason"])
    assert agent.env_source == expected["env"]
    assert [repr(problem.observation_space), repr(problem.action_space)] == expected["spaces"]
    for name, setting in expected["settings"].items():
        assert includes(WRITER["settings"](getattr(problem, name)), setting), name
    assert [record.steps for record in agent.rounds] == expected["round_steps"]
    assert [solve.samples for solve in agent.history] == expected["samples"]
    assert agent.fitted == ("actions" in expected)
    if agent.fitted:
        space = problem.observation_space
        seen = expected.get("rows") or space.from_jsonable(expected["observations"])
        masks = [mask and np.array(mask) for mask in expected["masks"]]
        np.testing.assert_array_equal(list(map(agent.act, seen, masks)), expected["actions"])
        q_values = list(map(agent.q_values, seen, masks))
        np.testing.assert_allclose(q_values, expected["q_values"], rtol=1e-5, atol=1e-5)
        assert agent.selected_features()[0].name == expected["first_feature"]


@files(lambda name, expected: "settings" in expected)
def test_an_agent_acts_as_it_did_and_so_does_a_new_copy(path, tmp_path):
    assert_as_recorded(agent := load(path), EXPECTED[path])
    agent.save_checkpoint(tmp_path / "copy.npz")
    assert_as_recorded(load(tmp_path / "copy.npz", path.stem), EXPECTED[path])


@files(lambda name, expected: "transitions" in expected)
def test_a_checkpoint_holds_its_transitions_and_learns_on(path):
    agent, expected = load(path), EXPECTED[path]
    before, rounds = agent.batch, len(agent.rounds)
    assert WRITER["totals"](before) == pytest.approx(expected["transitions"])
    agent.learn(200)
    assert expected["steps"] + 190 < agent.steps <= expected["steps"] + 200
    assert agent.fitted and len(agent.rounds) > rounds
    if before and not getattr(agent.problem.schedule, "window", None):
        np.testing.assert_array_equal(agent.batch.observations[: len(before)], before.observations)


@files(lambda name, expected: name.startswith(("basis-", "own-")))
def test_the_stored_settings_can_be_fitted_again(path):
    agent = load(path)
    assert agent.fit(collect(agent.env, 60, seed=1)).history[-1].samples == 60


@every_folder
def test_a_resumed_checkpoint_finds_the_best_policy(folder):
    agent = LSPI.load(folder / "checkpoint.npz").learn(2000)
    assert [agent.act(1), agent.act(18)] == [0, 1]


@every_folder
def test_a_data_set_holds_what_it_did_and_can_be_fitted(folder):
    data, expected = read_dataset(folder / "dataset.npz"), EXPECTED[folder / "dataset.npz"]
    totals = {name: getattr(data.transitions, name).sum(dtype=float) for name in expected}
    assert totals == pytest.approx(expected)
    assert isinstance(data.observation_space, Dict) and data.env.endswith(":QueueAdmission")
    brief = Iteration(max_iterations=2)
    agent = LSPI.from_spaces(data.observation_space, data.action_space, iteration=brief, seed=0)
    assert agent.fit(data.transitions).history[-1].samples == 100


def succeeds(*words):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


@every_folder
def test_a_run_resumes(folder, tmp_path):
    run = shutil.copytree(folder / "run", tmp_path / "run")
    before = LSPI.load(run / "checkpoint.npz").batch.observations
    succeeds("train", "--resume", "--steps", 900, "--out", run)
    assert LSPI.load(run / "agent.npz").steps == 900
    after = LSPI.load(run / "checkpoint.npz").batch.observations
    np.testing.assert_array_equal(after[: len(before)], before)


def test_the_runs_of_an_earlier_release_are_kept_and_not_mixed_with_new_ones(tmp_path):
    folder = FIXTURES / "format-1"
    study = shutil.copytree(folder / "study", tmp_path / "study")
    before = {path: path.read_bytes() for path in study.rglob("*.*")}
    with pytest.raises(FileExistsError, match=r"holds 4 runs.*another release"):
        compare(recipe=study / "study.toml", out=study)
    assert {path: path.read_bytes() for path in study.rglob("*.*")} == before
