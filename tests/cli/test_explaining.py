import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
from gymnasium import spaces

from sparse_lspi import LSPI, Transitions
from sparse_lspi.features import Bumps, Learned


def test_a_logged_run_is_inspected_simplified_and_exported(run, no_curve):
    rng, name = np.random.default_rng(0), "wear\x1b[2J"
    wear, did = rng.random(600), rng.choice(["run", "service"], 600)
    gain = (did == "service") * (wear - 0.7)
    columns = {name: wear, "site": rng.choice(["a", "b"], 600), "did": did, "reward": gain}
    pd.DataFrame(columns | {"episode": range(600), "terminated": True}).to_csv(
        "log.csv", index=False
    )
    run("train --data log.csv --column action=did --seed 0 --out run")
    shown = run("inspect run --policy policy.svg").stdout
    assert shown.split("\n")[2].startswith("wear\\x1b[2J") and "\x1b" not in shown
    assert ">action service<" in Path("policy.svg").read_text(encoding="utf-8")
    record = json.loads(run("inspect run --json").stdout)
    assert record["inputs"][name] > 0.95 and 0.2 < record["actions"]["service"] < 0.4

    found = json.loads(run("simplify run --json").stdout)
    assert found["as_good"] and found["terms"] == 2 and "service if wear" in found["formula"]
    assert found["formula"] in run("inspect run-short").stdout
    assert "--overwrite" in run("simplify run", 1).stderr
    assert "trained agent" in run("simplify run --out run --overwrite", 1).stderr
    assert "--data" in run("simplify run-short --out again", 1).stderr

    run("export run-short")
    assert runpy.run_path("policy.py")["act"]({name: 0.9, "site": "a"}) == "service"


def test_an_environment_in_a_file_is_played_only_when_named(run, no_curve):
    run("train corridor.py:Corridor --steps 500 --seed 0 --out run")
    assert "--env" in run("simplify run", 1).stderr
    shown = run("simplify run --env corridor.py:Corridor --out short").stdout
    assert "action = 1\n" in shown and "environment steps" in shown
    assert Path("short/terms.png").exists()


def test_the_shares_of_several_components_are_not_summed(run):
    x, actions = np.random.default_rng(0).random((2, 200, 9))
    batch = Transitions(x, actions, (x * actions).sum(axis=1), x, np.ones(200, bool))
    box = spaces.Box(0, 1, (9,))
    LSPI.from_spaces(box, box, Learned(8), seed=0).fit(batch).save("agent.npz")
    assert "17 more rows" in run("inspect agent.npz").stdout


def test_a_wide_grid_fits_a_terminal_and_gets_a_heat_map(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    rng = np.random.default_rng(0)
    x, actions = rng.random((300, 8, 8, 2)), rng.integers(2, size=300)
    batch = Transitions(x, actions, actions * (x[:, 2, 5, 1] - 0.5), x, np.ones(300, bool))
    agent = LSPI.from_spaces(spaces.Box(0, 1, (8, 8, 2)), spaces.Discrete(2), Bumps(10), seed=0)
    agent.fit(batch).save("agent.npz")
    lines = run("inspect agent.npz --policy map.svg").stdout.split("\n")
    assert lines[2].startswith("x[2,5,1]")
    assert len(lines) < 45 and max(map(len, lines)) <= 80
    assert ">Column<" in Path("map.svg").read_text(encoding="utf-8")
