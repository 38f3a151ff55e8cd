"""sparse-lspi train"""

import math
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sparse_lspi.cli import options

if TYPE_CHECKING:
    from sparse_lspi.experiments.training.run import Training


@click.command()
@click.argument("env", required=False)
@options.recipe
@click.option("--data", metavar="FILE|ID", help="A table or data set to fit on first.")
@options.columns
@click.option("--steps", type=options.COUNT, help="Steps in all.  [default: the agent's own]")
@click.option("--minutes", type=float, help="A budget of wall time, the final test included.")
@options.workers
@options.scheduler
@click.option("--seed", type=options.SEED, help="[default: a new one, kept in recipe.toml]")
@click.option("--evaluator", metavar="NAME", help="Such as l1-pbr or lstd, or file.py:Name.")
@click.option("--penalty", type=float, help="[default: chosen from the data]")
@options.basis
@options.gamma
@options.env_kwargs
@click.option("--test-episodes", type=click.IntRange(min=0), help="For the final test; 0 skips it.")
@click.option("--test-env", metavar="ENV", help="Another environment for the final test.")
@options.test_env_kwargs
@options.info
@options.overrides
@click.option("--out", type=options.FOLDER, help="The run's folder.  [default: a new one in runs/]")
@click.option("--resume", is_flag=True, help="Go on from the checkpoint in --out.")
@click.option("--overwrite", is_flag=True, help="Replace the run in --out, once this one is done.")
def train(
    recipe: str | None,
    penalty: float | None,
    env_kwargs: dict[str, Any],
    test_env_kwargs: dict[str, Any],
    scheduler: str | None,
    columns: dict[str, Any],
    overrides: dict[str, Any],
    out: Path | None,
    resume: bool,
    overwrite: bool,
    **flags: Any,
) -> None:
    """Train an agent, and test it.

    ENV is an id, module:Env-v0 or path/to/file.py:Class. Options override the recipe. Ctrl-C or
    SIGTERM keeps the best agent so far.
    """
    began = time.monotonic()  # Loading counts towards --minutes.
    from sparse_lspi.experiments.training.run import Training, run_folder

    if resume and out is None:
        raise ValueError("--resume needs --out, the run's folder")
    given = flags, {"evaluator.penalty": penalty}, overrides
    tables = {"env_kwargs": env_kwargs, "test_env_kwargs": test_env_kwargs, "columns": columns}
    settings = options.settings_from(recipe, *given, **tables)
    if flags["data"] is not None and flags["steps"] is None:
        settings.pop("steps", None)  # The recipe's own, which are for learning online.
    how: dict[str, Any] = {"resume": resume, "overwrite": overwrite, "scheduler": scheduler}
    with (
        run_folder(out, settings) as folder,
        closing(Training(settings, folder, began=began, **how)) as training,
    ):
        for note in training.recipe.dataset.notes if training.recipe.dataset else ():
            click.echo(note)
        began = time.monotonic()
        try:
            _run(training)
        except BaseException:
            if training.folder != folder:
                click.echo(f"The run that was in {folder} is unchanged.", err=True)
            if training.saved:
                kept = "best agent so far is" if training.agent.fitted else "transitions so far are"
                click.echo(f"The {kept} in {training.folder}; add --resume to go on.", err=True)
            raise
        _report(training, time.monotonic() - began)


def _report(training: "Training", seconds: float) -> None:
    from sparse_lspi.experiments.training.run import AGENT
    from sparse_lspi.explain.summary import inputs_in_words

    agent = training.agent
    if flagged := [solve for solve in agent.history if not solve.converged]:
        counts = f"{len(flagged)} of {len(agent.history)} solves did not converge"
        click.echo(f"Warning: {counts}; the last said: {flagged[-1].note}", err=True)
    steps = f"{agent.steps:,} steps and " if agent.steps else ""
    click.echo(
        f"Saved {training.folder / AGENT} "
        f"after {steps}{len(agent.history):,} iterations ({agent.stop_reason}). "
        + inputs_in_words(agent)
    )
    if not training.online:
        click.echo(training.judge())
    if (training.recipe.env or training.recipe.test_env) and training.recipe.test_episodes != 0:
        click.echo(training.test(seconds))


def _run(training: "Training") -> None:
    from sparse_lspi.cli.terminal import progress_line
    from sparse_lspi.digits import short_number

    def after_round(record: Any) -> None:
        known = [r for r in training.checks.rounds if not math.isnan(r.greedy_return)]
        text = f"return {short_number(known[-1].greedy_return) if known else '-'}"
        if known and known[-1].steps < record.steps:
            text += f" at {known[-1].steps:,}"
        if not math.isnan(record.mean_return):
            text += f" ({short_number(record.mean_return)} exploring)"
        show(record.steps, training.steps or 0, f"steps: {text}")

    with progress_line() as show:
        training.run(after_round)
