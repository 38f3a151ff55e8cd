"""What the commands share: options, and how errors and warnings are shown."""

import os
import traceback
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import click

Option: TypeAlias = Callable[[Callable[..., None]], Callable[..., None]]

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
COUNT = click.IntRange(min=1)
SEED = click.IntRange(min=0)
_INTERRUPTED = 130


class Commands(click.Group):
    """Shows an error or a warning as one line. SPARSE_LSPI_TRACEBACK=1 brings tracebacks back."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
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
    click.echo(f"Warning: {message}", err=True)


def _pairs(ctx: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any]:
    from sparse_lspi.experiments.recipes.recipe import parse_value

    if wrong := [text for text in texts if "=" not in text]:
        raise click.BadParameter(f"write {wrong[0]!r} as NAME=VALUE")
    pairs = (text.split("=", 1) for text in texts)
    return {name.strip(): parse_value(value) for name, value in pairs}


def _pair_option(*names: str, help: str) -> Option:
    return click.option(*names, metavar="NAME=VALUE", multiple=True, callback=_pairs, help=help)


env_kwargs = _pair_option(
    "-e", "--env-kwarg", "env_kwargs", help="An argument for the environment's constructor."
)
overrides = _pair_option(
    "--set", "overrides", help="Any key of a recipe, as in --set iteration.damping=0.5."
)
recipe = click.option("--recipe", metavar="FILE|NAME", help="A TOML file, or a shipped recipe.")
gamma = click.option("--gamma", type=float, help="The discount.")
basis = click.option("--features", metavar="NAME", help="A basis such as rbf, or file.py:Name.")
own_features = click.option(
    "--features", metavar="FILE.PY:NAME", help="Your own features, if the agent uses them."
)
other_env = click.option(
    "--env",
    metavar="ENV",
    help="The environment, if it is not the agent's own or it has to be imported.",
)
max_steps = click.option(
    "--max-steps", type=COUNT, help="Cut test episodes here.  [default: the environment's limit]"
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def table_from(
    recipe: str | None, env_kwargs: Mapping[str, Any], *layers: Mapping[str, Any]
) -> dict[str, Any]:
    """The recipe's table, with each layer of given options over it."""
    from sparse_lspi.experiments.recipes.recipe import assign, read_table

    table = {} if recipe is None else read_table(recipe)
    for layer in ({f"env_kwargs.{name}": value for name, value in env_kwargs.items()}, *layers):
        for key, value in layer.items():
            if value is not None:
                assign(table, key, value)
    return table
