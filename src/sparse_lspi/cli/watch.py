"""sparse-lspi watch"""

import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from sparse_lspi.cli import options

_FPS = 10


@click.command()
@click.argument("policy")
@options.other_env
@options.env_kwargs
@click.option("--gif", type=options.FILE, help="Write an animation instead.")
@click.option(
    "--steps", type=options.COUNT, default=500, show_default=True, help="The most to show."
)
@click.option("--fps", type=click.FloatRange(0.1), help="[default: the environment's own]")
@click.option("--seed", type=options.SEED)
@options.own_features
def watch(
    policy: str,
    env: str | None,
    env_kwargs: dict[str, Any],
    gif: Path | None,
    steps: int,
    fps: float | None,
    seed: int | None,
    features: str | None,
) -> None:
    """Play one episode in the terminal, or into a GIF.

    POLICY is as for evaluate.
    """
    from sparse_lspi.experiments.policies.playing import frames, open_player, write_gif

    if gif is not None and gif.suffix.lower() not in (".gif", ""):
        raise ValueError(f"--gif writes a GIF, not {gif.suffix}; name it {gif.with_suffix('.gif')}")
    player = open_player(policy, env, env_kwargs, seed, features)
    mode, metadata = "ansi" if gif is None else "rgb_array", player.env.metadata
    if mode in metadata.get("render_modes", ()):
        player = open_player(policy, env, env_kwargs | {"render_mode": mode}, seed, features)
    elif gif is not None:
        raise ValueError(f"{player.source} has no rgb_array render mode; leave out --gif")
    seconds = 1 / (fps or metadata.get("render_fps") or _FPS)
    if gif is None:
        _show(frames(player, steps, seed), seconds)
    else:
        write_gif(gif, (frame for frame, _ in frames(player, steps, seed)), seconds)
        click.echo(f"Wrote {gif}.")


def _show(frames: Iterable[tuple[str, float]], seconds: float) -> None:
    terminal = sys.stdout.isatty()
    for step, (frame, total) in enumerate(frames):
        text = f"{frame.rstrip()}\nstep {step}, return {total:g}"
        if terminal:
            click.clear()
            click.echo(text)
            time.sleep(seconds)
    if not terminal:  # Only the last frame.
        click.echo(text)
