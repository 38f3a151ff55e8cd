"""Progress bars and tables. Every name is shown as it is, never read as markup."""

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column, Table


def progress_bar() -> Progress:
    """A bar on standard error, followed by its task's description."""
    columns = BarColumn(20), MofNCompleteColumn(), TimeElapsedColumn()
    return Progress(
        *columns, TextColumn("{task.description}", markup=False), console=Console(stderr=True)
    )


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column is text and the rest are numbers."""
    first, *rest = headings
    columns = [Column(heading, justify="right", overflow="fold") for heading in rest]
    table = Table(Column(first, overflow="fold"), *columns, box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*row)
    # A file or a pipe has no width to fit.
    width = None if sys.stdout.isatty() else 1000
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)
