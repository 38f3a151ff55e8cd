"""Whole studies, in child processes and on a Dask cluster."""

import base64
import csv
import os
import re
import shutil
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from sparse_lspi import LSPI
from sparse_lspi.cli import main
from sparse_lspi.experiments.comparison import compare, run_study
from sparse_lspi.experiments.report import page as report
from sparse_lspi.experiments.report.drawing import COLOURS
from sparse_lspi.processes.isolation import Children, Failure

CHAIN = "sparse_lspi/ChainWalk4-v0"
SMALL = {"seeds": 3, "steps": 200, "episodes": 5, "gamma": 0.9}
HOSTILE = "=1+1 <script>alert(1)</script> $x$"
WALK = """
import os, pathlib, time
from walk_size import STATES
from sparse_lspi.envs.chains import ChainWalk

def Walk():
    # The first run on a worker waits there to be killed.
    if (marks := os.environ.get("MARKS")) and not pathlib.Path(marks, "killed").exists():
        pathlib.Path(marks, f"{os.getppid()}.pid").touch()
        while not pathlib.Path(marks, "killed").exists():
            time.sleep(0.05)
    return ChainWalk(STATES, rbfs=3)
"""


def numbers(study):
    return [replace(result, fit_seconds=None) for result in study.results]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(report, "render_report", lambda *given, **named: "")


def test_the_command_reports_every_run_and_keeps_names_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(
        "class Broken:\n    def solve(self, system, start=None):\n        raise KeyError('<b>')"
    )
    Path("s.toml").write_text(
        f"evaluators = ['l1-pbr', {{kind = 'lstd', name = '{HOSTILE}'}}, 'mine.py:Broken']"
    )
    line = f"compare {CHAIN} --recipe s.toml --seeds 3 --steps 200 --episodes 5 --workers 1 --out o"
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert HOSTILE in result.stdout and "Broken failed in 3 of 3 runs" in result.stdout

    rows = list(csv.DictReader(Path("o/results.csv").read_text(encoding="utf-8").splitlines()))
    assert [(row["evaluator"], row["seed"]) for row in rows] == [
        (name, seed) for seed in "012" for name in ("l1-pbr", f"'{HOSTILE}", "Broken")
    ]
    assert [bool(row["score"]) for row in rows] == [True, True, False] * 3
    assert rows[2]["failure"] == "KeyError: '<b>'"

    page = Path("o/report.html").read_text(encoding="utf-8")
    assert re.findall("<h2>(.*)</h2>", page) == [
        *("Verdict", "Results", "Learning curves", "Every seed", "Regularisation paths"),
        *(
            "Inputs that matter",
            "Selected features",
            "Time against quality",
            "Failures",
            "To repeat this",
        ),
    ]
    assert "<script" not in page and "&lt;script&gt;" in page and "&#39;&lt;b&gt;&#39;" in page
    assert "sparse-lspi compare --recipe study.toml" in page
    sources = re.findall('(?:src|href)="([^"]*)"', page)
    inside = {base64.b64decode(s.removeprefix("data:image/svg+xml;base64,")) for s in sources}
    assert inside == {path.read_bytes() for path in Path("o/figures").glob("*.svg")}
    assert len(list(Path("o/figures").glob("*.pdf"))) == len(inside) == 4
    assert all(COLOURS[0].lower().encode() in svg and b"<script" not in svg for svg in inside)
    # The recipe that it wrote calls for the very same runs.
    monkeypatch.setattr(report, "render_report", lambda *given, **named: "")
    kept = Path("o/results.csv").read_bytes()
    compare(recipe="o/study.toml", out="o", workers=1)
    assert Path("o/results.csv").read_bytes() == kept


def test_a_sweep_of_penalties_is_drawn_whatever_the_names_hold(tmp_path):
    study = compare(
        CHAIN, {"l2\x1b": "l2-pbr", "lstd": "lstd"}, question="prediction", name="bell\a",
        penalties=[1e-9, 1e3], workers=1, out=tmp_path, **SMALL,
    )  # fmt: skip
    assert [contest.penalty for contest in study.contests] == [1e-9, 1e3]
    assert study.contests[1].standings[0].evaluator == "lstd"
    assert len([ElementTree.parse(svg) for svg in tmp_path.glob("figures/*.svg")]) == 3
    assert "Score against penalty" in study.report.read_text(encoding="utf-8")


def test_an_interrupted_study_resumes_and_another_study_is_kept_out(tmp_path, no_report):
    table, starts = {"env": CHAIN, "evaluators": ["lstd"], **SMALL}, []

    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_study(table, tmp_path, workers=1, progress=interrupt)
    kept = {path: path.read_bytes() for path in (tmp_path / "finished").iterdir()}
    with pytest.raises(FileExistsError, match="2 runs with other settings"):
        run_study(table | {"gamma": 0.5}, tmp_path)
    study = run_study(table | {"seeds": 4}, tmp_path, 1, progress=lambda *n: starts.append(n))
    assert starts == [(2, 4), (3, 4), (4, 4)]
    assert [result.seed for result in study.results if result.score] == [0, 1, 2, 3]
    assert all(path.read_bytes() == content for path, content in kept.items())


def test_overwriting_keeps_the_old_study_until_the_new_has_finished(tmp_path, no_report):
    def files():
        paths = [*tmp_path.glob("*.*"), *tmp_path.glob("finished/*")]
        return {path: path.read_bytes() for path in paths if path.is_file()}

    class Broken:
        def solve(self, system, start=None):
            raise KeyError

    (mine := tmp_path / "study.toml").write_text("# My own notes.")
    (theirs := tmp_path / "finished" / "homework.json").parent.mkdir()
    theirs.write_text("{}")
    where = SMALL | {"seeds": 1, "out": tmp_path, "workers": 1}
    compare(CHAIN, "lstd", **where)
    before = files()
    assert compare(CHAIN, Broken(), overwrite=True, **where).results[0].failure
    assert files() == before
    compare(CHAIN, "omp-td", overwrite=True, **where)
    assert "omp-td" in (tmp_path / "results.csv").read_text()
    assert len(files()) == len(before) and not (tmp_path / ".replacement").exists()
    assert (mine.read_text(), theirs.read_text()) == ("# My own notes.", "{}")


def test_baselines_stand_in_the_same_table(tmp_path, monkeypatch, no_report):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text("def rule(x):\n    return int(x[2] + x[3] > 0)")
    LSPI("CartPole-v1", seed=0).learn(100).save("runs/x/agent.npz")
    line = "compare CartPole-v1 --evaluators lstd --baselines random,mine.py:rule,runs/x --seeds 3"
    line += " --steps 100 --episodes 2 --workers 1 --out o"
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert "rule wins" in result.stdout
    rows = list(csv.DictReader(Path("o/results.csv").read_text().splitlines()))
    scores = {
        (r["evaluator"], r["seed"]): float(r["score"]) for r in rows if r["baseline"] == "True"
    }
    assert list(scores) == [
        (name, seed) for seed in "012" for name in ("random", "mine.py:rule", "runs/x")
    ]
    assert all(scores["mine.py:rule", seed] > 200 > scores["random", seed] for seed in "012")


def test_a_job_that_hangs_or_crashes_costs_only_itself():
    children = Children()
    try:
        hung = children.run(0.2, re.fullmatch, "(a+)+b", "a" * 99)  # In C, and holding the GIL.
        assert hung == Failure("stopped at the time limit of 0.2 s")
        assert "died" in children.run(600, os._exit, 3).reason
        assert children.run(600, os.getenv, "OPENBLAS_NUM_THREADS") == "1"
    finally:
        children.close()


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
@pytest.mark.filterwarnings("ignore:.*has no workers yet")
def test_serial_parallel_and_a_cluster_that_loses_a_worker_agree(tmp_path, cluster):
    address, home = cluster
    (mine := tmp_path / "mes modèles").mkdir()
    (mine / "walk.py").write_text(WALK)
    (mine / "walk_size.py").write_text("STATES = 6")

    class Halved:
        def solve(self, system, start=None):
            from sparse_lspi.evaluators import LSTD

            estimate = LSTD().solve(system)
            return replace(estimate, weights=estimate.weights / 2)

    def study(**where):
        limit = {"env_kwargs": {"max_episode_steps": 20}}
        evaluators = {"ours": "l1-pbr", "mine": Halved()}
        return numbers(compare(f"{mine}/walk.py:Walk", evaluators, **limit, **SMALL, **where))

    serial = study(workers=1)
    assert [result.failure for result in serial] == [""] * 6
    assert len({result.score for result in serial}) > 1
    assert study(workers=2) == serial
    with ThreadPoolExecutor(1) as thread:
        remote = thread.submit(study, scheduler=address)
        try:
            busy = wait_for(lambda: remote.done() or list(home.glob("*.pid")))
            assert not remote.done(), remote.result()
            shutil.rmtree(mine)  # From here on, only the copies that were sent exist.
            os.kill(int(busy[0].stem), signal.SIGKILL)
        finally:
            (home / "killed").touch()
        assert remote.result() == serial


def test_a_missing_extra_gives_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[dask\]"'):
        compare(CHAIN, scheduler="tcp://127.0.0.1:1")
