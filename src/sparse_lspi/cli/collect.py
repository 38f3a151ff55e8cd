"""sparse-lspi collect"""

import os
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import click

from sparse_lspi.cli import options


@click.command()
@click.argument("env")
@click.option("--out", type=options.FILE, required=True, help="The data set's file (.npz).")
@click.option("--steps", type=options.COUNT, default=10_000, show_default=True)
@click.option("--policy", default="random", show_default=True, help="An agent, or a baseline.")
@click.option(
    "--exploration",
    type=click.FloatRange(0, 1),
    default=0.0,
    help="The share of the policy's actions to replace by random ones.",
)
@click.option("--seed", type=options.SEED)
@options.env_kwargs
@options.own_features
@click.option("--overwrite", is_flag=True, help="Replace the file, if all steps are recorded.")
def collect(
    env: str,
    out: Path,
    steps: int,
    policy: str,
    exploration: float,
    seed: int | None,
    env_kwargs: dict[str, Any],
    features: str | None,
    overwrite: bool,
) -> None:
    """Record transitions as a data set, for train --data."""
    from sparse_lspi.data.datasets import Dataset, write_dataset
    from sparse_lspi.data.play.interface import open_env, spaces_of
    from sparse_lspi.data.transitions import Transitions
    from sparse_lspi.experiments.policies.playing import open_player, record

    if out.exists() and not overwrite:
        raise FileExistsError(f"{out} exists; add --overwrite, or choose another --out")
    player = open_player(policy, env, env_kwargs, seed, features)
    if spaces_of(player.env) != spaces_of(open_env(env, **player.kwargs)):
        warnings.warn(
            f"this records the observations of {policy}, which are not those that an agent gets "
            f"from {env} with these arguments",
            stacklevel=1,
        )

    def save(batch: Transitions, replace: bool) -> None:
        path = out if replace or not out.exists() else out.with_suffix(f".{os.getpid()}.npz")
        write_dataset(path, Dataset(batch, *spaces_of(player.env), env, player.kwargs))
        unchanged = "" if path == out else f", and left {out} as it was"
        click.echo(f"Saved {len(batch):,} transitions to {path}{unchanged}.")

    rescue = partial(save, replace=False)
    save(record(player.policy, player.env, steps, exploration, seed, rescue), overwrite)
