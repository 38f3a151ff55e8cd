"""Measure speed and memory, with peers in the same run. Times are CPU time on one thread.

Name the ROWS to run, or none for all of them. The peers need the `bench` extra.
"""

import os

# Before numpy is imported. Every process started from here, the peers' too, inherits these.
os.environ.update({f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL", "RAYON")})

from types import SimpleNamespace

import click
from benchmarks import lassos, latency, logged, online, reference, sizes, survey, threads
from benchmarks.measuring import isolated

ROWS = {
    row.__name__: row
    for row in (
        *(reference.reference, reference.update, reference.scaling),
        *(lassos.lasso, lassos.path),
        *(sizes.tabular, sizes.tiles, sizes.wide, sizes.disk),
        *(online.states, online.inputs, online.actions, online.steps, online.tiled),
        *(latency.act, latency.start, latency.install, threads.threads, logged.tables),
        *(survey.learning, survey.evaluators, survey.bases, survey.readers, survey.commands),
    )
}


def report(name, options):
    for line in ROWS[name](options):
        click.echo(f"  {line}")


@click.command(
    help=__doc__, epilog="\b\n" + "\n".join(f"{name:11}{row.__doc__}" for name, row in ROWS.items())
)
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)), metavar="[ROWS]...")
@click.option(
    "--mushroom-python",
    type=click.Path(exists=True, dir_okay=False),
    help="The interpreter of an environment that has mushroom-rl, which needs an older numpy.",
)
@click.option(
    "--peer-iterations",
    type=click.IntRange(1),
    default=reference.ITERATIONS,
    show_default=True,
    help="Time this many of the peers' iterations on the reference job, and scale up.",
)
@click.option("--disk-transitions", type=click.IntRange(1000), default=10**7, show_default=True)
def main(rows, **options):
    for name in rows or ROWS:
        click.echo(f"{name}: {ROWS[name].__doc__}")
        isolated(report, name, SimpleNamespace(**options))


if __name__ == "__main__":
    main()
