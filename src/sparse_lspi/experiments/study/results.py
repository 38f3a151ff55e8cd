"""What a comparison records about each run, and the CSV file of those records."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

HELD_OUT = 0.2
"""The share of a data set's episodes that a run is scored on, where it has no environment."""
RETURN, OFF_POLICY = "mean return", "estimated value"
EXACT_ERROR, SAMPLED_ERROR = "RMS error against exact values", "RMS error against returns"
MEASURES = {
    RETURN: "The score is the final policy's mean return on the same test episodes.",
    OFF_POLICY: "The score is a policy's discounted value, estimated on the episodes that its seed "
    "holds out. The seeds share one log, so the paired intervals are widened for that.",
    EXACT_ERROR: "The score is the error of predicted action values: lower is better.",
    SAMPLED_ERROR: "The score is the error of predicted action values: lower is better.",
}
_DETAIL = {"detail": True}


@dataclass(frozen=True)
class Result:
    """One evaluator on one problem with one seed. A failed run has a `failure` and no `score`."""

    problem: str
    evaluator: str
    seed: int
    steps: int | None
    noise: int
    penalty: float | None
    score: float | None = None
    """The mean return, or the root mean squared error of the predicted values."""
    measure: str = ""
    """What the score is."""
    features_kept: int | None = None
    iterations: int | None = None
    unconverged: int | None = None
    """How many of the iterations ended in an estimate that its evaluator flagged."""
    penalty_used: float | None = None
    steps_used: int | None = None
    capped_episodes: int | None = None
    fit_seconds: float | None = None
    batch: str = ""
    """A checksum of the transitions, where evaluators share them."""
    note: str = ""
    failure: str = ""
    baseline: bool = False
    """Whether `evaluator` names a given policy, which was tested without any learning."""
    success_rate: float | None = None
    terminated_rate: float | None = None
    mean_length: float | None = None
    info: dict[str, dict[str, float]] = field(default_factory=dict, metadata=_DETAIL)
    """These four describe the test episodes, as in an `Evaluation`."""
    curve: list[list[float]] = field(default_factory=list, metadata=_DETAIL)
    """Steps taken and the greedy policy's return, for the rounds of learning."""
    selected: list[str] = field(default_factory=list, metadata=_DETAIL)
    """The names of the weightiest features kept."""
    inputs: dict[str, float] = field(default_factory=dict, metadata=_DETAIL)
    """Each input's share in the agent's decisions."""
    path_penalties: list[float] = field(default_factory=list, metadata=_DETAIL)
    path_weights: dict[str, list[float]] = field(default_factory=dict, metadata=_DETAIL)


def as_csv(results: Sequence[Result]) -> str:
    """A header, then one row for each run."""
    columns = [column.name for column in fields(Result) if column.metadata != _DETAIL]
    named = dict.fromkeys((name, of) for r in results for name in r.info for of in r.info[name])
    writer = csv.writer(text := io.StringIO())
    writer.writerow([*columns, *(_cell(f"{name} {of}") for name, of in named)])
    for result in results:
        numbers = (result.info.get(name, {}).get(of) for name, of in named)
        writer.writerow([*(_cell(getattr(result, name)) for name in columns), *numbers])
    return text.getvalue()


def _cell(value: Any) -> Any:
    # A spreadsheet would run text that starts like a formula.
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value
