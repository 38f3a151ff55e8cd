"""What surrounds every command: how it is stopped, and how errors and warnings are shown."""

import io
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click

_INTERRUPTED = 130


class Commands(click.Group):
    """Shows an error or a warning as one line. SPARSE_LSPI_TRACEBACK=1 brings tracebacks back."""

    def main(self, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # Redirected output has the system's encoding, which may lack a name's letters.
            sys.stdout.reconfigure(errors="backslashreplace")
        return super().main(*arguments, **keywords)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings(), _termination_as_interrupt():
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except KeyboardInterrupt:
            raise click.exceptions.Exit(_INTERRUPTED) from None
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            if os.environ.get("SPARSE_LSPI_TRACEBACK"):
                raise
            raise click.ClickException(" ".join(_explain(error).split())) from error


@contextmanager
def _termination_as_interrupt() -> Iterator[None]:
    """A job scheduler's SIGTERM and a closed terminal's SIGHUP do what Ctrl-C does."""
    owner = os.getpid()

    def interrupt(number: int, frame: Any) -> None:
        if os.getpid() != owner:  # A forked environment has nothing to save.
            os._exit(128 + number)
        # `timeout` and others send it twice, and the second would break off the saving.
        signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in {signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)}:
                if signal.getsignal(number) == signal.SIG_DFL:  # Not under nohup.
                    restore.callback(signal.signal, number, signal.signal(number, interrupt))
        yield


def _explain(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    ours = Path(frame.filename).is_relative_to(Path(__file__).parents[1])
    if isinstance(error, OSError) or (
        ours and isinstance(error, ValueError | TypeError | ImportError)
    ):
        return str(error)
    # Raised in the user's code, or unforeseen: the place matters as much as the message.
    return f"{type(error).__name__}: {error} ({frame.filename}:{frame.lineno})"


def _show_warning(message: Warning | str, *place: Any, **more: Any) -> None:
    erase = "\r\x1b[K" if sys.stderr.isatty() else ""  # A progress bar may be on this line.
    click.echo(f"{erase}Warning: {message}", err=True)
