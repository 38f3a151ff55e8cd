"""sparse-lspi inspect"""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from sparse_lspi.cli import options
from sparse_lspi.cli.terminal import echo_formula, echo_wrapped, print_table, terminal_width

_ROWS, _FEATURE_ROWS, _BAR, _LONGEST_NAME = 10, 5, 20, 160


@click.command()
@click.argument("agent")
@click.option("--top", type=options.COUNT, help="Rows to print in each table.")
@click.option("--policy", type=options.FILE, help="Draw the policy: .png, .svg or .pdf.")
@click.option("--plot", type=options.FILE, help="Draw the regularisation path: .png, .svg or .pdf.")
@click.option("--data", metavar="FILE|ID", help="For the path.  [default: the run's own]")
@options.columns
@options.own_features
@options.as_json
def inspect(
    agent: str,
    top: int | None,
    policy: Path | None,
    plot: Path | None,
    data: str | None,
    columns: dict[str, Any],
    features: str | None,
    as_json: bool,
) -> None:
    """Show the inputs that an agent decides by, the actions it takes and the features it kept.

    AGENT is an agent's file or run folder. --json lists every input, action and feature.
    """
    from sparse_lspi.experiments.policies.playing import load_agent
    from sparse_lspi.explain.formula import formula_text
    from sparse_lspi.explain.summary import action_shares, inputs_in_words

    loaded = load_agent(agent, features)
    inputs = loaded.input_importance()
    record = {
        "env": loaded.env_source,
        "inputs": inputs,
        "inputs_used": loaded.inputs,
        "actions": action_shares(loaded),
        "formula": formula_text(loaded),
        "choices": None if loaded.choices is None else asdict(loaded.choices),
        "features": [asdict(feature) for feature in loaded.selected_features()],
    }
    if as_json:
        click.echo(json.dumps(record))
    else:
        _describe(record, inputs_in_words(loaded), top)
    if policy is not None:
        from sparse_lspi.experiments.report.portraits import draw_policy

        draw_policy(policy, loaded, inputs)
        click.echo(f"Wrote {policy}.", err=True)
    if plot is not None:
        from sparse_lspi.experiments.policies.paths import plot_path

        plot_path(plot, loaded, agent, data, columns)
        click.echo(f"Wrote {plot}.", err=True)


def _describe(record: dict[str, Any], used: str, top: int | None) -> None:
    if max(record["actions"].values()) == 1 and len(set(record["inputs"].values())) == 1:
        click.echo("The agent takes one action in all its typical states, whatever the inputs.\n")
    else:
        _print_shares("Input", "Share in decisions", record["inputs"], top or _ROWS)
    echo_wrapped(used)
    click.echo()
    _print_shares("Action", "Taken", record["actions"], top or _ROWS)
    if record["formula"] is not None:
        echo_formula(record["formula"])
    if record["choices"] is not None:
        click.echo("Settings in use, given or chosen by the agent:")
        groups = {k: v for k, v in record["choices"].items() if isinstance(v, dict)}
        echo_wrapped(f"  {_listed(record['choices'])}", " " * 4)
        for group, settings in groups.items():
            echo_wrapped(f"  {group}: {_listed(settings)}", " " * 4)
        click.echo()
    if record["formula"] is None or top:
        _print_features(record["features"], top)


def _listed(settings: dict[str, Any]) -> str:
    plain = {k: v for k, v in settings.items() if not isinstance(v, dict | None)}
    return ", ".join(f"{k}={v:.3g}" if type(v) is float else f"{k}={v}" for k, v in plain.items())


def _print_shares(kind: str, measure: str, shares: dict[str, float], most: int) -> None:
    pairs, room = list(shares.items()), terminal_width() - 2 * _BAR - 6
    pairs, rest = pairs[:most], pairs[most:]
    if rest and math.isclose(sum(shares.values()), 1):  # Those of several components do not add up.
        summed = f"{len(rest):,} others", sum(share for _, share in rest)
        pairs, rest = [*pairs, summed if len(rest) > 1 else rest[0]], []
    rows = [
        (_cut(name, room), f"{share:.1%}", ("#" * round(_BAR * min(share, 1))).ljust(_BAR))
        for name, share in pairs
    ]
    print_table((kind, measure, ""), rows)
    click.echo(f"{len(rest):,} more rows; see --top.\n" if rest else "")


def _print_features(kept: list[dict[str, Any]], top: int | None) -> None:
    echo_wrapped(
        f"{len(kept):,} nonzero weights, on {len({f['name'] for f in kept}):,} features.\n"
        "`sparse-lspi simplify` looks for a short formula that does as well."
    )
    room = _LONGEST_NAME if top else terminal_width() - 42
    rows = [
        (
            _cut(f["name"], room),
            "all" if f["action"] is None else _cut(str(f["action"]), 14),
            f"{f['weight']:.4g}",
            f"{f['importance']:.3g}",
        )
        for f in kept[: top or _FEATURE_ROWS]
    ]
    print_table(("Feature", "Action", "Weight", "Importance"), rows)


def _cut(name: str, room: int) -> str:
    from sparse_lspi.explain.formula import printable

    name, room = printable(name), max(room, 14)
    return name if len(name) <= room else f"{name[: room - 3]}..."
