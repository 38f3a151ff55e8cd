"""sparse-lspi evaluate"""

import json
from typing import Any

import click

from sparse_lspi.cli import options


@click.command()
@click.argument("policy")
@options.other_env
@options.env_kwargs
@click.option("--episodes", type=options.COUNT, help="[default: 100]")
@click.option("--seed", type=options.SEED, default=0, show_default=True)
@options.max_steps
@options.own_features
@click.option("--data", metavar="FILE|ID", help="Estimate the value from a data set; play nothing.")
@click.option(
    "--evaluator", metavar="NAME", help="With --data: what estimates it.  [default: lstd]"
)
@options.gamma
@options.as_json
def evaluate(
    policy: str,
    env: str | None,
    env_kwargs: dict[str, Any],
    seed: int,
    features: str | None,
    data: str | None,
    evaluator: str | None,
    gamma: float | None,
    as_json: bool,
    **play: int | None,
) -> None:
    """Score a policy by playing it, or from logged data.

    POLICY is an agent's file or run folder. With --env it may also be "random", or a baseline that
    the environment offers, such as dt-10 for Tetris.
    """
    from sparse_lspi.experiments.playing import load_agent, open_player, value_from_data

    given = {name: value for name, value in play.items() if value is not None}
    if data is None:
        if evaluator is not None or gamma is not None:
            raise click.UsageError("--evaluator and --gamma apply only with --data")
        player = open_player(policy, env, env_kwargs, seed, features)
        record, text = _played(player, seed, given)
    else:
        if env or env_kwargs or given:
            raise click.UsageError("--data plays no episodes, so leave out the options for them")
        agent = load_agent(policy, features)
        gamma = agent.problem.gamma if gamma is None else gamma
        record, text = _estimated(value_from_data(agent, data, evaluator, gamma, seed), gamma)
    click.echo(json.dumps(record) if as_json else text)


def _played(player: Any, seed: int, given: dict[str, int]) -> tuple[dict[str, Any], str]:
    from sparse_lspi.agent.evaluation import evaluate
    from sparse_lspi.experiments.study.results import brief

    result = evaluate(player.policy, player.env, seed=seed, **given)
    record = {
        "mean": result.mean,
        "standard_error": result.standard_error,
        "episodes": len(result.returns),
        "steps": result.steps,
        "capped": result.capped,
        "max_steps": result.max_steps,
        "env": player.source,
        "seed": seed,
        "returns": result.returns.tolist(),
    }
    text = (
        f"Mean return {brief(result.mean, 4)} ± {brief(result.standard_error)} (standard error) "
        f"over {len(result.returns):,} episodes of {player.source}."
    )
    if result.capped:
        text += f" {result.capped:,} were cut at {result.max_steps:,} steps; see --max-steps."
    return record, text


def _estimated(estimate: Any, gamma: float) -> tuple[dict[str, Any], str]:
    solve = estimate.solve
    record = {
        "value": estimate.value,
        "gamma": gamma,
        "starts": estimate.starts,
        "transitions": solve.samples,
        "active_features": solve.active_features,
        "converged": solve.converged,
    }
    text = (
        f"Estimated return {estimate.value:.4g}, discounted by {gamma}, over {estimate.starts:,} "
        f"start states and {solve.samples:,} transitions."
    )
    return record, text if solve.converged else f"{text} The solve did not converge: {solve.note}"
