"""Which of an episode's past the agent needs."""

from collections.abc import Sequence

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import Actions, AnyActions
from sparse_lspi.data.factored import component_names
from sparse_lspi.evaluators.base import Evaluator
from sparse_lspi.features.layouts.action_code import ActionCode
from sparse_lspi.features.memory import Column, Memory
from sparse_lspi.features.placing.scaling import standardised
from sparse_lspi.methods.admission.choices import (
    DECAYS,
    DELAYS,
    HELPFUL,
    HIDDEN_CHANGE,
    HIDDEN_REWARD,
    HIDDEN_ROWS,
    HIDDEN_VALUE,
    LEAST_LEFT,
    MOST_ACTION_CODE,
    MOST_TARGETS,
    NARROW,
    THOROUGH_UNITS,
    UNITS,
)
from sparse_lspi.methods.admission.weighing import weigh
from sparse_lspi.methods.admission.window import Explainer, Window, tamed


def needed(
    window: Window,
    columns: Array,
    offered: list[Column],
    errors: Array | None,
    evaluator: Evaluator,
    rng: np.random.Generator,
) -> Array:
    """Flags for the `offered` columns, which end the window: none, unless `columns` fall short.

    `errors` are the agent's Bellman errors. A smooth model of the present always leaves something
    that the past can explain, so the past must explain most of what even a thorough one leaves.
    """
    changing = rng.permutation(columns[columns < window.width])[:MOST_TARGETS]
    targets = np.hstack([window.changes(changing), window.outcomes[:, :1]])
    enough = [HIDDEN_CHANGE] * len(changing) + [np.interp(len(window), HIDDEN_ROWS, HIDDEN_REWARD)]
    if errors is not None:
        # That an episode ends by an unseen clock changes its values, but seldom its best actions.
        live = ~window.batch.terminated[:, None]
        targets = np.hstack([targets, live * (errors - errors[live].mean())])
        enough.append(np.interp(len(window), HIDDEN_ROWS, HIDDEN_VALUE))
    for units in (UNITS, THOROUGH_UNITS):
        unexplained = Explainer(window, window.here[:, columns], rng, units)
        left, past = (
            unexplained(targets),
            standardised(unexplained(window.here[:, window.here.shape[1] - len(offered) :]))[0],
        )
        counts = left.var(axis=0) >= LEAST_LEFT
        # Outliers among rewards are the stakes, so there they count in full.
        moves, values = np.split(left, [len(changing)], axis=1)
        left = np.hstack([tamed(moves), standardised(values)[0]])
        verdict = weigh(
            evaluator, past, np.ones((len(past), 1), np.float32), left * counts, HELPFUL
        )
        if not (verdict.shares >= enough).any():
            return np.zeros(past.shape[1], bool)
    # What shows only in the rewards is most often a stock that the actions fill, or a clock.
    unseen = not (verdict.shares >= enough)[: len(changing)].any()
    slow = [unseen and c.signal != "change" and c.decay >= max(DECAYS) for c in offered]
    return np.asarray(verdict.kept.any(axis=0) | np.array(slow, bool))


def with_needed(memory: Memory, offered: Memory, flags: Array) -> Memory:
    """The memory with the flagged columns of those that were `offered` after its own.

    Choosing costs more than it saves once the past matters, so a change brings those of a few other
    inputs, and the last action. A sum of actions brings the other components' and the step,
    and a delayed action the later ones.
    """
    columns = offered.columns
    wanted = {len(memory) + j for j in np.flatnonzero(flags).tolist()}
    latest = {j for j, c in enumerate(columns) if c.signal in ("change", "action") and not c.decay}
    if len(latest) <= NARROW and any(columns[j].signal == "change" for j in wanted):
        wanted |= latest
    if sums := {columns[j].decay for j in wanted if columns[j].signal == "action"} - {0.0}:
        wanted |= {j for j, c in enumerate(columns) if c.signal == "action" and c.decay in sums}
        wanted |= {j for j, c in enumerate(columns) if c.signal == "one"}
    for j in reversed(range(len(columns))):
        if j in wanted and columns[j].signal == "column":
            wanted.add(columns[j].source)
    kept = sorted(wanted | set(range(len(memory))))
    return memory.adding(
        [
            c._replace(source=kept.index(c.source)) if (c := columns[j]).signal == "column" else c
            for j in kept[len(memory) :]
        ]
    )


def candidates(memory: Memory, names: Sequence[str], columns: Array, actions: AnyActions) -> Memory:
    """The memory with every column that it lacks, of those that the inputs `columns` can give."""
    offered = [Column("step in the episode", "one", 0, 1.0)]
    for j in columns.tolist():
        offered.append(Column(f"change of {names[j]}", "change", j))
        offered += [
            Column(f"{names[j]} less its mean over {_span(d)} steps", "change", j, d)
            for d in DECAYS
        ]
    entries = _entries(actions)
    for k, entry in entries.items():
        offered += [Column(f"sum of {entry} over {_span(d)} steps", "action", k, d) for d in DECAYS]
        offered.append(Column(_ago(entry, 1), "action", k))
    memory = memory.adding([column for column in offered if column.name not in memory.names])
    for steps in range(2, DELAYS + 1):
        later = {_ago(e, steps): memory.names.index(_ago(e, steps - 1)) for e in entries.values()}
        memory = memory.adding(
            [Column(n, "column", j) for n, j in later.items() if n not in memory.names]
        )
    return memory


def _entries(actions: AnyActions) -> dict[int, str]:
    """The name of each entry of the action's code, but for one flag of each pair."""
    levels = ActionCode.of(actions).levels
    parts = list(zip(component_names(len(levels)), levels, strict=True))
    names = [part for part, count in parts if not count]
    for part, count in parts:
        shown = [actions.name(k) if isinstance(actions, Actions) else k for k in range(count)]
        names += ["", part] if count == 2 else [f"{part}={k}" for k in shown]
    return {k: name for k, name in enumerate(names) if name and len(names) <= MOST_ACTION_CODE}


def _ago(name: str, steps: int) -> str:
    return f"{name} {steps} step{'s' * (steps > 1)} ago"


def _span(decay: float) -> int:
    return round(1 / (1 - decay))
