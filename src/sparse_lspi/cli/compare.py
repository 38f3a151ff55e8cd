"""sparse-lspi compare"""

from pathlib import Path
from typing import Any

import click

from sparse_lspi.cli import options


def _listed(ctx: click.Context, option: click.Parameter, text: str | None) -> Any:
    from sparse_lspi.experiments.recipes.settings import parse_value

    if text is None:
        return None
    items = [item.strip() for item in text.split(",")]
    if option.name in ("steps", "penalties", "noise"):
        return [parse_value(item) for item in items]
    # One basis stays a name, so that --set can reach its settings.
    return items[0] if len(items) == 1 else items


def _list_option(name: str, metavar: str, help: str) -> options.Option:
    return click.option(name, metavar=f"{metavar},...", callback=_listed, help=help)


@click.command()
@click.argument("envs", nargs=-1)
@click.option("--out", type=options.FOLDER, required=True, help="The study's folder.")
@options.recipe
@_list_option("--evaluators", "NAME", "Names, or file.py:Name.  [default: l1-pbr,lstd,lars-td]")
@_list_option("--baselines", "POLICY", "Policies to test beside them: random, file.py:rule, a run.")
@click.option("--seeds", type=options.COUNT, help="How many seeds.  [default: 10]")
@click.option("--seed", type=options.SEED, help="The first seed.  [default: 0]")
@_list_option("--steps", "N", "The sample counts to try.  [default: the agent's own]")
@_list_option("--penalties", "X", "The penalties to try; auto is one.  [default: auto]")
@_list_option("--noise", "N", "The numbers of noise dimensions to try.  [default: 0]")
@click.option("--question", type=click.Choice(["control", "prediction"]), help="What to score.")
@click.option(
    "--batch", is_flag=True, default=None, help="Fit one batch that all share, not online."
)
@click.option("--data", metavar="FILE|ID", help="Fit on a table or a data set.")
@options.columns
@click.option(
    "--policy",
    metavar="POLICY",
    help="Who collects the batch, and whose values to predict.  [default: random]",
)
@click.option("--episodes", type=options.COUNT, help="Test episodes a run.  [default: 100]")
@options.max_steps
@options.info
@_list_option("--features", "NAME", "The bases to try, such as rbf, or file.py:Name.")
@options.gamma
@options.env_kwargs
@options.overrides
@click.option("--time-limit", type=float, help="Seconds until a run fails.  [default: 600]")
@click.option("--workers", type=options.COUNT, help="Runs at once.  [default: one a core]")
@options.scheduler
@click.option(
    "--overwrite", is_flag=True, help="Replace the study in --out, once this one is done."
)
def compare(
    envs: tuple[str, ...],
    out: Path,
    recipe: str | None,
    env_kwargs: dict[str, Any],
    columns: dict[str, Any],
    overrides: dict[str, Any],
    workers: int | None,
    scheduler: str | None,
    overwrite: bool,
    **flags: Any,
) -> None:
    """Compare evaluators over seeds, and write a report.

    Options override the recipe. The same command again resumes an interrupted study.
    """
    from sparse_lspi.cli.terminal import print_table, progress_line
    from sparse_lspi.experiments.comparison import run_study
    from sparse_lspi.experiments.study.standings import COLUMNS

    settings = options.settings_from(
        recipe, flags, {"envs": [*envs] or None}, overrides, env_kwargs=env_kwargs, columns=columns
    )
    try:
        with progress_line() as show:
            where = out, workers, scheduler, overwrite
            comparison = run_study(
                settings, *where, lambda i, n: show(i, n, f"of {n:,} runs"), click.echo
            )
    except KeyboardInterrupt:
        click.echo(f"The finished runs are in {out}; the same command resumes.", err=True)
        raise
    for contest in comparison.contests:
        click.echo(f"\n{contest.title}: {contest.measure}")
        print_table(COLUMNS, [standing.row() for standing in contest.standings])
        if outcomes := contest.outcomes():
            click.echo()
            print_table(outcomes[0], outcomes[1:])
        click.echo(contest.verdict)
    failures = [f"{run.evaluator}: {run.failure}" for run in comparison.results if run.failure]
    for failure in dict.fromkeys(failures):
        click.echo(f"Failed: {failure}", err=True)
    for name, note in {run.evaluator: run.note for run in comparison.results if run.note}.items():
        click.echo(f"Warning: {name}: {note}", err=True)
    click.echo(f"\nThe report is {comparison.report}.")
    if all(run.failure or run.baseline for run in comparison.results):
        raise click.ClickException("every run failed")
