"""A saved agent's way to a formula: where it is judged, and the folder that it is written to."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sparse_lspi.agent.lspi import LSPI
from sparse_lspi.experiments.policies.playing import (
    load_agent,
    log_for,
    open_player,
)
from sparse_lspi.experiments.running.folders import locked, write_text
from sparse_lspi.experiments.training.run import AGENT, RECIPE
from sparse_lspi.explain.simplify import Simplified

FORMULA, CURVE = "formula.txt", "terms.png"


def open_task(
    name: str,
    env: str | None,
    env_kwargs: Mapping[str, Any],
    data: str | None,
    columns: dict[str, Any],
    features: str | None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> tuple[LSPI, dict[str, Any]]:
    """The agent, and `simplify`'s `env` or `data`. A run on a log is judged on that log."""
    agent = load_agent(name, features)
    if data is not None or (env is None and agent.env_source is None):
        if (log := log_for(agent, name, data, columns)) is None:
            raise ValueError(
                "formulas need a judge: name an environment with --env, or a log with --data"
            )
        return agent, {"data": log.transitions}
    player = open_player(name, env, env_kwargs, None, features)
    agent.env_source, agent.env_kwargs = player.source, player.kwargs
    return agent, {"env": player.shared(workers, scheduler)}


@contextmanager
def formula_folder(name: str, out: Path | None, overwrite: bool) -> Iterator[Path]:
    """Holds the folder for a formula of the agent `name`. Only another formula can be replaced."""
    if out is None:
        source = Path(name).absolute() if Path(name).name in ("", "..") else Path(name)
        stem = source.resolve().name if source.is_dir() else source.stem
        out = source.parent / f"{stem}-short"
    with locked(out):
        if (out / RECIPE).exists() or ((out / AGENT).exists() and not (out / FORMULA).exists()):
            raise FileExistsError(f"{out} holds a trained agent; choose another --out")
        if any((out / file).exists() for file in (FORMULA, CURVE)) and not overwrite:
            raise FileExistsError(f"{out} holds a formula already; add --overwrite to replace it")
        yield out


def write_formula(folder: Path, found: Simplified) -> None:
    from sparse_lspi.experiments.report.portraits import draw_formulas

    write_text(folder / FORMULA, f"{found}\n")
    found.agent.save(folder / AGENT)
    draw_formulas(folder / CURVE, found)
