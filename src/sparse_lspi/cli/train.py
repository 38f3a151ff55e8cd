"""sparse-lspi train"""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sparse_lspi.cli import options

if TYPE_CHECKING:
    from sparse_lspi.experiments.training.run import Training


@click.command()
@click.argument("env", required=False)
@options.recipe
@click.option("--data", metavar="FILE|ID", help="Fit on a data set, ours or Minari's, instead.")
@click.option("--steps", type=options.COUNT, help="Steps in all.  [default: the agent's own]")
@click.option("--seed", type=options.SEED, help="[default: a new one, kept in recipe.toml]")
@click.option("--evaluator", metavar="NAME", help="Such as l1-pbr or lstd, or file.py:Name.")
@click.option("--penalty", type=float, help="[default: chosen from the data]")
@options.basis
@options.gamma
@options.env_kwargs
@options.overrides
@click.option("--out", type=options.FOLDER, help="The run's folder.  [default: a new one in runs/]")
@click.option("--resume", is_flag=True, help="Go on from the checkpoint in --out.")
@click.option("--overwrite", is_flag=True, help="Replace the run in --out, once this one is done.")
def train(
    recipe: str | None,
    penalty: float | None,
    env_kwargs: dict[str, Any],
    overrides: dict[str, Any],
    out: Path | None,
    resume: bool,
    overwrite: bool,
    **flags: Any,
) -> None:
    """Train an agent.

    ENV is an id, module:Env-v0 or path/to/file.py:Class. Options override the recipe. Ctrl-C or
    SIGTERM keeps the best agent so far.
    """
    from sparse_lspi.experiments.training.run import AGENT, Training, run_folder

    if resume and out is None:
        raise ValueError("--resume needs --out, the run's folder")
    given = flags, {"evaluator.penalty": penalty}, overrides
    settings = options.settings_from(recipe, env_kwargs, *given)
    if flags["data"] is not None and flags["steps"] is None:
        settings.pop("steps", None)  # The recipe's own, which are for learning online.
    with run_folder(out, settings) as folder:
        training = Training(settings, folder, resume=resume, overwrite=overwrite)
        agent = training.agent
        try:
            _run(training)
        except BaseException:
            if training.folder != folder:
                click.echo(f"The run that was in {folder} is unchanged.", err=True)
            if training.saved:
                kept = "The best agent so far is" if agent.fitted else "The transitions so far are"
                click.echo(f"{kept} in {training.folder}; add --resume to go on.", err=True)
            raise
    if flagged := [solve for solve in agent.history if not solve.converged]:
        counts = f"{len(flagged)} of {len(agent.history)} solves did not converge"
        click.echo(f"Warning: {counts}; the last said: {flagged[-1].note}", err=True)
    click.echo(
        f"Saved {training.folder / AGENT}: {len(agent.selected_features()):,} active features "
        f"after {len(agent.history):,} iterations ({agent.stop_reason})."
    )


def _run(training: "Training") -> None:
    from sparse_lspi.cli.terminal import progress_bar
    from sparse_lspi.experiments.study.results import brief

    with progress_bar() as bar:
        task = bar.add_task(training.name, total=training.steps, completed=training.agent.steps)

        def show(record: Any) -> None:
            text = f"{record.active_features:,} active features"
            for words, name in (("while exploring", "mean_return"), ("return", "greedy_return")):
                known = [x for r in training.agent.rounds if not math.isnan(x := getattr(r, name))]
                text = f"{words} {brief(known[-1]) if known else '-'}, {text}"
            bar.update(task, completed=record.steps, description=text)
            if not bar.console.is_terminal:
                click.echo(f"{record.steps:,} steps: {text}", err=True)

        training.run(show)
