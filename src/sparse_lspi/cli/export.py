"""sparse-lspi export"""

from pathlib import Path

import click

from sparse_lspi.cli import options


@click.command()
@click.argument("agent")
@click.option("--out", type=options.FILE, default="policy.py", show_default=True)
@click.option("--overwrite", is_flag=True, help="Replace --out even if export did not write it.")
def export(agent: str, out: Path, overwrite: bool) -> None:
    """Write an agent's policy as one Python file that needs numpy alone.

    AGENT is an agent's file or run folder. The file offers act(observation, mask=None).
    """
    from sparse_lspi.experiments.policies.playing import load_agent
    from sparse_lspi.explain.export import export as write

    write(load_agent(agent), out, overwrite=overwrite)
    click.echo(f"Wrote {out} ({out.stat().st_size / 1000:,.0f} kB).")
