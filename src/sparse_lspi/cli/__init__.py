"""The `sparse-lspi` command. Each subcommand imports what it needs only when it runs."""

import click

from sparse_lspi.cli.collect import collect
from sparse_lspi.cli.compare import compare
from sparse_lspi.cli.evaluate import evaluate
from sparse_lspi.cli.export import export
from sparse_lspi.cli.group import Commands
from sparse_lspi.cli.inspect import inspect
from sparse_lspi.cli.simplify import simplify
from sparse_lspi.cli.train import train
from sparse_lspi.cli.watch import watch

main = Commands(
    "sparse-lspi",
    [train, evaluate, compare, inspect, simplify, export, collect, watch],
    help="Train, score and compare agents that learn by least-squares policy iteration.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
click.version_option(package_name="sparse-lspi")(main)
