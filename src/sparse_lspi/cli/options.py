"""The options that several commands share."""

from collections.abc import Callable, Mapping
from functools import wraps
from pathlib import Path
from typing import Any, TypeAlias

import click

Option: TypeAlias = Callable[[Callable[..., None]], Callable[..., None]]

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
COUNT = click.IntRange(min=1)
SEED = click.IntRange(min=0)


def _split(texts: tuple[str, ...]) -> list[tuple[str, str]]:
    if wrong := [text for text in texts if "=" not in text]:
        raise click.BadParameter(f"write {wrong[0]!r} as NAME=VALUE")
    return [(name.strip(), value) for name, value in (text.split("=", 1) for text in texts)]


def _columns(ctx: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for role, name in _split(texts):
        several = role in ("observations", "ignore", "categories")
        named[role] = [*named.get(role, ()), *name.split(",")] if several else name
    return named


def _pairs(ctx: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any]:
    from sparse_lspi.experiments.recipes.settings import parse_value

    return {name: parse_value(value) for name, value in _split(texts)}


def _pair_option(*names: str, help: str) -> Option:
    return click.option(*names, metavar="NAME=VALUE", multiple=True, callback=_pairs, help=help)


def env_kwargs(command: Callable[..., None]) -> Callable[..., None]:
    """The options that build an environment, as the one argument `env_kwargs`."""

    @_pair_option(
        "-e", "--env-kwarg", "env_kwargs", help="An argument for the environment's constructor."
    )
    @click.option(
        "--wrapper",
        "wrappers",
        metavar="MODULE:NAME(ARGS)",
        multiple=True,
        help="A wrapper, such as 'ClipReward(-1, 1)' or file.py:Name. The first is innermost.",
    )
    @wraps(command)
    def joined(env_kwargs: dict[str, Any], wrappers: tuple[str, ...], **others: Any) -> None:
        from sparse_lspi.data.wrappers import WRAPPERS, named

        more = {WRAPPERS: [named(text) for text in wrappers]} if wrappers else {}
        command(env_kwargs=env_kwargs | more, **others)

    return joined


test_env_kwargs = _pair_option(
    "--test-env-kwarg", "test_env_kwargs", help="An argument for the final test's environment."
)
overrides = _pair_option(
    "--set", "overrides", help="Any key of a recipe, as in --set iteration.damping=0.5."
)
columns = click.option(
    "--column",
    "columns",
    metavar="ROLE=NAME",
    multiple=True,
    callback=_columns,
    help="A table's column for episode, step, action, reward, terminated, truncated or "
    "propensity; or its columns, with commas, for action, observations, ignore or categories.",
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
workers = click.option(
    "--workers", type=COUNT, help="Play so many copies of the environment, each in a process."
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
info = click.option(
    "--info",
    metavar="NAME",
    multiple=True,
    callback=lambda ctx, option, texts: [n for text in texts for n in text.split(",")] or None,
    help="A number in the steps' info to report. Repeat it, or use commas.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def settings_from(
    recipe: str | None, *layers: Mapping[str, Any], **tables: Mapping[str, Any]
) -> dict[str, Any]:
    """The recipe's settings, with the entries of `tables` and then each layer of options on top."""
    from sparse_lspi.data.wrappers import WRAPPERS
    from sparse_lspi.experiments.recipes.settings import assign, read_settings

    settings = {} if recipe is None else read_settings(recipe)
    layers = {"wrappers": tables.get("env_kwargs", {}).get(WRAPPERS)}, *layers
    entries = {f"{key}.{name}": tables[key][name] for key in tables for name in tables[key]}
    entries.pop(f"env_kwargs.{WRAPPERS}", None)
    for layer in (entries, *layers):
        for key, value in layer.items():
            if value is not None:
                assign(settings, key, value)
    return settings
