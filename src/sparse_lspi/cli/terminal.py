"""Progress bars and tables. Every name is shown as it is, never read as markup."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import click
from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column, Table


@contextmanager
def progress(units: str) -> Iterator[Callable[..., None]]:
    """Gives `show(done, total, text)`: a bar on a terminal's standard error, or else a line."""
    console = Console(stderr=True)
    columns = BarColumn(12), MofNCompleteColumn(), TimeElapsedColumn()
    bar = Progress(*columns, TextColumn("{task.description}", markup=False), console=console)
    task = bar.add_task("")

    def show(done: int, total: int, text: str = "") -> None:
        if console.is_terminal:
            bar.update(task, completed=done, total=total, description=text or units)
            bar.start()
        else:
            click.echo(f"{done:,} {units}" + (f": {text}" if text else f" of {total:,}"), err=True)

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """A column of names, then numbers. Columns that do not fit go on in a second table."""
    # A file or a pipe has no width to fit.
    width = None if sys.stdout.isatty() else 1000
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    widths = [2 + max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    room, parts = console.width - min(widths[0], console.width // 2), [[1]]
    for at in range(2, len(headings)):
        if sum(widths[i] for i in [*parts[-1], at]) > room:
            parts.append([])
        parts[-1].append(at)
    for part in parts:
        numbers = [Column(headings[i], justify="right", no_wrap=True) for i in part]
        names = Column(headings[0], overflow="fold")
        table = Table(names, *numbers, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
        for row in rows:
            table.add_row(*(row[i] for i in [0, *part]))
        console.print(table)
