"""sparse-lspi simplify"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import click

from sparse_lspi.cli import options
from sparse_lspi.cli.terminal import echo_formula, echo_wrapped, print_table, progress_line

_QUIET_SECONDS = 20
"""After this long, the progress also goes to a file or a pipe."""


@click.command()
@click.argument("agent")
@click.option("--out", type=options.FOLDER, help="Where to write.  [default: AGENT-short]")
@click.option("--overwrite", is_flag=True, help="Replace a formula that is in --out already.")
@click.option("--terms", type=options.COUNT, help="[default: the fewest that are good enough]")
@click.option("--tolerance", type=float, help="The share that may be lost.  [default: 0.03]")
@click.option(
    "--steps", type=options.COUNT, help="End the search here.  [default: 400000, or fewer if slow]"
)
@click.option("--seed", type=options.SEED, default=0, show_default=True)
@options.other_env
@options.env_kwargs
@options.max_steps
@options.workers
@options.scheduler
@click.option("--data", metavar="FILE|ID", help="Judge on a log.  [default: the run's, if any]")
@options.columns
@options.own_features
@options.as_json
def simplify(
    agent: str,
    out: Path | None,
    overwrite: bool,
    env: str | None,
    env_kwargs: dict[str, Any],
    data: str | None,
    columns: dict[str, Any],
    features: str | None,
    workers: int | None,
    scheduler: str | None,
    as_json: bool,
    **search: Any,
) -> None:
    """Find the shortest formula that does about as well as an agent.

    AGENT is an agent's file or run folder. The formula is saved as an ordinary agent.
    """
    from sparse_lspi.experiments.policies.simplifying import (
        formula_folder,
        open_task,
        write_formula,
    )
    from sparse_lspi.explain.simplify import simplify as find

    if data is not None and (env or env_kwargs or workers or scheduler):
        raise click.UsageError("--data plays no episodes, so leave out the options for them")
    search = {name: value for name, value in search.items() if value is not None}
    loaded, task = open_task(agent, env, env_kwargs, data, columns, features, workers, scheduler)
    with formula_folder(agent, out, overwrite) as folder, progress_line() as show:
        began = time.monotonic()

        def note(terms: int, steps: int) -> None:
            if sys.stderr.isatty() or time.monotonic() - began > _QUIET_SECONDS:
                show(steps, 0, f"steps, trying {terms} terms")

        found = find(loaded, **task, **search, callback=note if "env" in task else None)
        write_formula(folder, found)
    if as_json:
        click.echo(json.dumps(_record(found)))
        return
    scores = found.curve | {"agent": found.original}
    headings = "Terms", f"{found.measure.capitalize()} (95% interval)"
    print_table(headings, [(str(name), str(score)) for name, score in scores.items()])
    echo_formula(f"\n{found.formula}\n")
    echo_wrapped(found.verdict)
    used = "" if found.off_policy else f"That took {found.steps:,} environment steps. "
    click.echo(f"{used}Wrote {folder}.")


def _record(found: Any) -> dict[str, Any]:
    return {
        **{key: getattr(found, key) for key in ("formula", "terms", "as_good", "measure", "steps")},
        "score": found.score.as_dict(),
        "original": found.original.as_dict(),
        "curve": [{"terms": count, **one.as_dict()} for count, one in found.curve.items()],
    }
