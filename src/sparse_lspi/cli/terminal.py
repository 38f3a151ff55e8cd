"""Progress, tables and wrapped lines as plain text."""

import re
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

import click

_BAR = 8
_GLUE = "\N{NO-BREAK SPACE}"


@contextmanager
def progress_line() -> Iterator[Callable[[int, int, str], None]]:
    """Gives `show(done, total, text)`, which writes to standard error.

    A terminal gets one bar that is redrawn, and a file or a pipe a line for each call.
    """
    began, drawn = time.monotonic(), False

    def show(done: int, total: int, text: str) -> None:
        nonlocal drawn
        if not sys.stderr.isatty():
            return click.echo(f"{done:,} {text}", err=True)
        bar = "#" * (total and _BAR * done // total)  # A total of 0 is unknown.
        taken = timedelta(0, int(time.monotonic() - began))
        line, room = f"{bar:-<{_BAR}} {taken} {done:,} {text}", terminal_width() - 1
        click.echo(f"\r{line:{room}.{room}}", nl=False, err=True)
        drawn = True

    try:
        yield show
    finally:
        if drawn:
            click.echo(err=True)


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """A column of names, then numbers. Columns that do not fit go on in a second table."""
    width = (
        terminal_width() if sys.stdout.isatty() else 1000
    )  # A file or a pipe has no width to fit.
    widths = [2 + max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    room, parts = width - min(widths[0], width // 2), [[1]]
    for at in range(2, len(headings)):
        if sum(widths[i] for i in [*parts[-1], at]) > room:
            parts.append([])
        parts[-1].append(at)
    for part in parts:
        first = max(10, min(widths[0] - 2, width - sum(widths[i] for i in part)))
        for row in (headings, *rows):
            name, *rest = textwrap.wrap(row[0], first) or [""]
            line = name.ljust(first) + "".join(row[i].rjust(widths[i]) for i in part)
            click.echo("\n".join([line, *(["-" * len(line)] if row is headings else rest)]))


def echo_wrapped(text: str, indent: str = "") -> None:
    """Lines that are too long for the terminal go on below, after `indent`."""
    width = terminal_width()
    for line in text.split("\n"):
        wrapped = textwrap.fill(line, width, subsequent_indent=indent, break_on_hyphens=False)
        click.echo(wrapped.replace(_GLUE, " "))


def echo_formula(formula: str) -> None:
    """A long line is broken between terms."""
    echo_wrapped(re.sub(r" (?![+-] |if |else )", _GLUE, formula), " " * 6)


def terminal_width() -> int:
    return shutil.get_terminal_size().columns
