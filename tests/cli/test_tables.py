"""The commands on a table of logged decisions."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sparse_lspi import compare

NAMED = "--column action=Offer --column reward=profit --column ignore=later"


@pytest.fixture
def log(run):
    """A call earns the customer's interest, and mail nothing. The logger tossed a coin."""
    rng = np.random.default_rng(0)
    interest, offer = rng.uniform(-1, 1, 600), rng.choice(["call", "mail"], 600)
    profit = interest * (offer == "call")
    frame = pd.DataFrame({"interest": interest, "Offer": offer, "profit": profit, "later": profit})
    frame.to_csv("log.csv", index=False)
    frame.to_parquet("log.parquet")
    Path("mine.py").write_text(
        "def rule(row):\n    return 'call' if row['interest'] > 0 else 'mail'"
    )
    return frame


def test_from_a_table_to_a_decision(run, log):
    printed = run(f"train --data log.csv {NAMED} --out run").stdout
    assert "'Offer' as the action" in printed and "Left out 'later'" in printed
    assert "clear" in printed.splitlines()[-1] and "no clear" not in printed
    assert Path("run/learning-curve.png").read_bytes().startswith(b"\x89PNG")
    for policy in ("run", f"mine.py:rule {NAMED}"):
        found = json.loads(run(f"evaluate {policy} --data log.parquet --json").stdout)
        assert found["low"] < 0.25 < found["high"] < 0.35 and found["supported"] > 0.95
        assert found["logger_value"] == pytest.approx(log.profit.mean(), abs=0.01)
    found = json.loads(run("evaluate run --data log.csv --baseline mine.py:rule --json").stdout)
    assert found["baseline_value"] == pytest.approx(0.25, abs=0.05) and found["gain"]["low"] <= 0
    assert found["constant"]["gain"]["low"] > 0.1
    run("inspect run --plot path.svg")  # On the run's own log, with the columns that it named.
    assert "interest" in Path("path.svg").read_text(encoding="utf-8")
    assert "evaluate --data" in run("evaluate run", 1).stderr
    assert "did you mean 'action'" in run("train --data log.csv --column acton=Offer", 1).stderr


def test_a_table_compares_policies_on_held_out_rows(run, log, monkeypatch):
    monkeypatch.setattr("sparse_lspi.experiments.report.page.render_report", lambda *a, **k: "")
    options = "--evaluators lstd --baselines logger,mine.py:rule --seeds 1 --workers 1 --out o"
    assert "'Offer' as the action" in run(f"compare --data log.csv {NAMED} {options}").stdout
    rows = csv.DictReader(Path("o/results.csv").read_text().splitlines())
    scores = {row["evaluator"]: float(row["score"]) for row in rows}
    assert scores == pytest.approx({"lstd": 0.25, "logger": 0, "mine.py:rule": 0.25}, abs=0.1)
    frame = log.drop(columns="later").rename(columns={"Offer": "action", "profit": "reward"})
    (result,) = compare(data=frame, evaluators="lstd", seeds=1, workers=1).results
    assert result.score == pytest.approx(scores["lstd"], abs=0.01)
