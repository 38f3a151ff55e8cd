"""The regularisation path of an agent's evaluator, by feature name."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sparse_lspi.agent.lspi import LSPI
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.base import Evaluator
from sparse_lspi.evaluators.penalties.column_weights import ColumnWeights
from sparse_lspi.evaluators.penalties.with_path import WithPath
from sparse_lspi.experiments.policies.playing import agent_file, log_for
from sparse_lspi.experiments.training.run import AGENT, CHECKPOINT

_FEATURES = 25
_POINTS = 60


@dataclass(frozen=True)
class NamedPath:
    """Each feature's weight at each of the falling `penalties`."""

    penalties: list[float]
    weights: dict[str, list[float]]


def layers(evaluator: Any) -> list[Any]:
    """The evaluator, and then each one that it wraps."""
    return [evaluator, *layers(evaluator.inner)] if hasattr(evaluator, "inner") else [evaluator]


def named_path(outermost: Evaluator, make_system: Callable[[], BellmanSystem]) -> NamedPath | None:
    """The first penalised features to enter, or None if the evaluator has no path to follow."""
    *wrappers, evaluator = layers(outermost)
    if not isinstance(evaluator, WithPath):
        return None
    system = make_system()
    for layer in wrappers:
        if isinstance(layer, ColumnWeights):
            system = layer.weigh(system)
    penalised = system.penalty_weights > 0
    path = evaluator.path(system, 0.0, _FEATURES + int(np.count_nonzero(~penalised)))
    entered = np.flatnonzero(path.weights.any(axis=0) & penalised)
    if not len(entered):
        return None
    # The path is straight between breakpoints only on a linear axis, and a plot's is logarithmic.
    breaks = path.penalties[path.penalties > 0]
    lowest = path.penalties[-1] or breaks[-1] / 30
    penalties = np.union1d(breaks, np.geomspace(lowest, breaks[0], _POINTS).clip(lowest))[::-1]
    weights = np.array([path.at(penalty)[entered] for penalty in penalties])
    names = system.names
    return NamedPath(
        penalties.tolist(),
        {names[j]: w for j, w in zip(entered.tolist(), weights.T.tolist(), strict=True)},
    )


def plot_path(
    picture: Path, agent: LSPI, name: str, data: str | None, columns: dict[str, Any]
) -> None:
    """Draws the path on a data set, or else on the transitions of the agent's run `name`."""
    from sparse_lspi.experiments.report.drawing import draw_path

    log, file = log_for(agent, name, data, columns), agent_file(name)
    batch = agent.batch if log is None else log.transitions
    if batch is None and file.name == AGENT and file.with_name(CHECKPOINT).exists():
        batch = LSPI.load(file.with_name(CHECKPOINT), features=agent.problem.features).batch
    if batch is None:
        raise ValueError(
            f"a path needs transitions, and {file} has no checkpoint beside it; "
            f"give --data, which `sparse-lspi collect` can record"
        )
    if (path := named_path(agent.problem.evaluator, lambda: agent.system(batch))) is None:
        raise ValueError("there is no path: the evaluator has none, or no feature ever enters")
    draw_path([picture], "Regularisation path", path.penalties, path.weights)
