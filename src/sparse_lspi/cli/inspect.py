"""sparse-lspi inspect"""

import json
from dataclasses import asdict
from pathlib import Path

import click

from sparse_lspi.cli import options


@click.command()
@click.argument("agent")
@click.option("--top", type=options.COUNT, default=20, show_default=True, help="Rows to print.")
@click.option("--plot", type=options.FILE, help="Draw the regularisation path: .png, .svg or .pdf.")
@click.option("--data", metavar="FILE|ID", help="For the path.  [default: the run's checkpoint]")
@options.own_features
@options.as_json
def inspect(
    agent: str, top: int, plot: Path | None, data: str | None, features: str | None, as_json: bool
) -> None:
    """List the features that an agent kept, and plot their path.

    AGENT is an agent's file or run folder. Importance is the standard deviation of what a term
    adds to an action's score. --json lists every feature.
    """
    from sparse_lspi.cli.terminal import print_table
    from sparse_lspi.experiments.paths import plot_path
    from sparse_lspi.experiments.playing import agent_file, load_agent

    loaded = load_agent(agent, features)
    kept = loaded.selected_features()
    if as_json:
        click.echo(json.dumps({"env": loaded.env_source, "features": [asdict(f) for f in kept]}))
    else:
        click.echo(f"{len(kept):,} nonzero weights, on {len({f.name for f in kept}):,} features.")
        rows = [
            (
                f.name,
                "all" if f.action is None else str(f.action),
                f"{f.weight:.4g}",
                f"{f.importance:.3g}",
            )
            for f in kept[:top]
        ]
        print_table(("Feature", "Action", "Weight", "Importance"), rows)
    if plot is not None:
        plot_path(plot, loaded, agent_file(agent), data)
        click.echo(f"Wrote {plot}.", err=True)
