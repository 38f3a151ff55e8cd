"""A training run and its folder: the agent, its recipe, a learning curve and a checkpoint."""

import itertools
import math
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from sparse_lspi.agent.lspi import LSPI
from sparse_lspi.agent.progress import Round
from sparse_lspi.data.datasets import read_dataset
from sparse_lspi.data.environments import make_env, needs_import
from sparse_lspi.experiments.recipes.recipe import Recipe, Table, as_toml, read_table, write_text
from sparse_lspi.experiments.recipes.validation import DEFAULT_EVALUATOR, build
from sparse_lspi.experiments.running.sources import short_name, with_files

AGENT, CHECKPOINT, RECIPE, CURVE = (
    "agent.npz",
    "checkpoint.npz",
    "recipe.toml",
    "learning-curve.png",
)
_FILES = AGENT, CHECKPOINT, RECIPE, CURVE
_CHECKPOINT_SECONDS = 5.0
_WORK_PER_CHECKPOINT = 20
"""Learning goes on for at least this many times as long as the last checkpoint took to write."""


class Training:
    """Prepares a run from a recipe's table; `run` carries it out.

    Nothing in the folder changes until there is something learned to put there.
    """

    def __init__(
        self,
        table: Table,
        out: Path | None = None,
        *,
        resume: bool = False,
        overwrite: bool = False,
    ) -> None:
        if resume and (out is None or overwrite):
            raise ValueError("--resume needs --out, the run's folder, and excludes --overwrite")
        self._resumed = resume and out is not None and (out / RECIPE).exists()
        if self._resumed and out is not None:
            table = _continued(table, out / RECIPE)
        elif out is not None and not overwrite and any((out / name).exists() for name in _FILES):
            advice = f"it has no {RECIPE} to resume from, so add" if resume else "add --resume or"
            raise FileExistsError(
                f"{out} already holds a run; {advice} --overwrite, or choose another --out"
            )
        self._may_replace = self._resumed or overwrite
        self.recipe: Recipe = build(Recipe, table)
        recipe = self.recipe
        if recipe.data is not None and recipe.steps is not None:
            raise ValueError("training on a data set takes no steps; leave out one of the two")
        self._dataset = None if recipe.data is None else read_dataset(recipe.data)
        if self._resumed and out is not None and self._dataset is None:
            self.agent = _restored(recipe, out)
        else:
            self.agent = recipe.agent(self._dataset)
        self.steps = None if self._dataset else recipe.steps or self.agent.default_steps
        if self.steps is not None and self.steps < self.agent.steps:
            raise ValueError(f"{out} has taken {self.agent.steps:,} steps already; ask for more")
        chosen = {"seed": self.agent.problem.seed, "gamma": recipe.gamma, "steps": self.steps}
        self._toml = as_toml(
            {"evaluator": DEFAULT_EVALUATOR, **table}
            | {k: v for k, v in chosen.items() if v is not None}
        )
        self.name = short_name(recipe.env or recipe.data)
        self.folder = out or _new_folder(self.name)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.saved, self._due = False, 0.0

    def run(self, callback: Callable[[Round], Any] | None = None) -> LSPI:
        """Learn, and write the folder. Whatever ends the run, the best agent so far is kept."""
        agent = self.agent

        def after_round(_: LSPI, record: Round) -> None:
            if time.monotonic() >= self._due:
                self._save()
            if callback is not None:
                callback(record)

        try:
            if self._dataset is not None:
                agent.fit(self._dataset.transitions)
            elif self.steps is not None and self.steps > agent.steps:
                agent.learn(self.steps - agent.steps, after_round)
            elif not agent.fitted and agent.batch is not None:
                agent.fit(agent.batch)
        finally:
            if agent.fitted or agent.steps:
                self._save()
                self._draw()
            with suppress(OSError):
                self.folder.rmdir()  # Only if empty.
        return agent

    def _save(self) -> None:
        began = time.monotonic()
        if not self.saved:
            if not self._may_replace and (self.folder / RECIPE).exists():
                raise FileExistsError(f"another run has taken {self.folder}; choose another --out")
            # The recipe goes last, so that it never stands beside another run's checkpoint.
            stale = [] if self._resumed else [self.folder / name for name in _FILES]
            partial = [path for name in _FILES for path in self.folder.glob(f".{name}.*.partial")]
            for path in stale + partial:
                path.unlink(missing_ok=True)
            write_text(self.folder / RECIPE, self._toml)
            self.saved = True
        if self.agent.fitted:
            self.agent.save(self.folder / AGENT)
        if self._dataset is None:
            self.agent.save_checkpoint(self.folder / CHECKPOINT)
        ended = time.monotonic()
        self._due = ended + max(_CHECKPOINT_SECONDS, _WORK_PER_CHECKPOINT * (ended - began))

    def _draw(self) -> None:
        from sparse_lspi.experiments.report.drawing import LEARNING_AXES, draw_curve

        points, labels = learning_curve(self.agent), LEARNING_AXES
        if self._dataset is not None:
            points = [[i + 1, solve.changed] for i, solve in enumerate(self.agent.history)]
            labels = "Policy iteration", "Share of greedy actions that changed"
        draw_curve(self.folder / CURVE, self.name, points, *labels)


def learning_curve(agent: LSPI) -> list[list[float]]:
    """Steps and mean return, for the rounds in which an episode ended."""
    return [[r.steps, r.mean_return] for r in agent.rounds if not math.isnan(r.mean_return)]


def _continued(given: Table, recipe: Path) -> Table:
    """The stored recipe, which what the user gives now may only confirm, or extend in steps."""
    stored, given = read_table(recipe), with_files(given, Path.resolve)
    for key in given.keys() - {"steps"}:
        if given[key] != stored.get(key):
            raise ValueError(
                f"cannot resume with {key} = {given[key]!r}: {recipe} has {stored.get(key)!r}"
            )
    for key in ("env", "features", "evaluator"):
        if key not in given and _names_code(stored.get(key)):
            raise ValueError(
                f"the {key} of this run is your own code, which runs only if you name it; "
                f"repeat the first command with --resume, or add --recipe {recipe}"
            )
    return {**stored, **given}


def _names_code(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_names_code, value.values()))
    if isinstance(value, list):
        return any(map(_names_code, value))
    return isinstance(value, str) and needs_import(value)


def _restored(recipe: Recipe, folder: Path) -> LSPI:
    if not (folder / CHECKPOINT).exists():
        if (folder / CURVE).exists():  # It is written last, so the checkpoint has been deleted.
            raise ValueError(f"{folder} has no {CHECKPOINT} to resume from; use --overwrite")
        return recipe.agent()
    assert recipe.env is not None
    env = make_env(recipe.env, **recipe.env_kwargs)
    agent = LSPI.load(folder / CHECKPOINT, env, recipe.features, recipe.evaluator)
    agent.env_source, agent.env_kwargs = recipe.env, recipe.env_kwargs
    return agent


def _new_folder(name: str) -> Path:
    stem = re.sub(r"[^\w.-]+", "-", name.rpartition("/")[2])
    Path("runs").mkdir(exist_ok=True)
    for number in itertools.count(1):
        with suppress(FileExistsError):
            (folder := Path("runs", f"{stem}-{number}")).mkdir()
            break
    return folder
