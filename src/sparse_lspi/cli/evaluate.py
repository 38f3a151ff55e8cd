"""sparse-lspi evaluate"""

import json
from contextlib import closing
from dataclasses import asdict
from typing import Any

import click

from sparse_lspi.cli import options

_EPISODES = 100


@click.command()
@click.argument("policy")
@options.other_env
@options.env_kwargs
@click.option("--episodes", type=options.COUNT, help=f"[default: {_EPISODES}]")
@click.option("--seed", type=options.SEED, default=0, show_default=True)
@options.max_steps
@options.info
@options.workers
@options.scheduler
@options.own_features
@click.option("--data", metavar="FILE|ID", help="Estimate the value from a log; play nothing.")
@options.columns
@click.option("--evaluator", metavar="NAME", help="With --data: what estimates it.")
@click.option("--baseline", metavar="POLICY", help="With --data: measure the gain against this.")
@options.gamma
@options.as_json
def evaluate(
    policy: str,
    env: str | None,
    env_kwargs: dict[str, Any],
    seed: int,
    features: str | None,
    data: str | None,
    columns: dict[str, Any],
    evaluator: str | None,
    baseline: str | None,
    gamma: float | None,
    as_json: bool,
    **play: Any,
) -> None:
    """Score a policy by playing it, or from logged data.

    POLICY is an agent's file or run folder, a function as file.py:name, "random", or a baseline
    that the environment offers, such as dt-10 for Tetris. All but an agent need --env or --data.
    """
    from sparse_lspi.experiments.policies.judging import judge_on_log
    from sparse_lspi.experiments.policies.playing import open_player

    given = {name: value for name, value in play.items() if value is not None}
    if data is None:
        if columns or (evaluator, baseline, gamma) != (None, None, None):
            raise click.UsageError(
                "--evaluator, --baseline, --gamma and --column apply only with --data"
            )
        player = open_player(policy, env, env_kwargs, seed, features)
        record, text = _played(player, seed, given)
    else:
        if env or env_kwargs or given:
            raise click.UsageError("--data plays no episodes, so leave out the options for them")
        verdict, gamma, notes = judge_on_log(
            policy, data, columns, features, evaluator, gamma, seed, baseline
        )
        for note in notes:
            click.echo(note, err=as_json)
        record, text = _estimated(verdict, gamma)
    click.echo(json.dumps(record) if as_json else text)


def _played(player: Any, seed: int, given: dict[str, Any]) -> tuple[dict[str, Any], str]:
    from sparse_lspi.agent.evaluation import evaluate
    from sparse_lspi.experiments.running.pace import Pace
    from sparse_lspi.experiments.training.testing import mean_and_error, outcomes_in_words

    episodes, cap = given.get("episodes", _EPISODES), given.get("max_steps")
    pace = Pace(0, episodes, "episodes", "fewer --episodes or --max-steps")
    with closing(player.shared(given.get("workers"), given.get("scheduler"))) as env:
        info = given.get("info", ())
        result = evaluate(player.policy, env, episodes, seed, cap, info=info, progress=pace.note)
    record = {
        "mean": result.mean,
        "standard_error": result.standard_error,
        "episodes": len(result.returns),
        "steps": result.steps,
        "capped": result.capped,
        "max_steps": result.max_steps,
        **result.outcomes,
        "env": player.source,
        "seed": seed,
        "returns": result.returns.tolist(),
    }
    text = (
        f"Mean return {mean_and_error(result)} (standard error) over {episodes:,} "
        f"episode{'s' * (episodes > 1)} of {player.source}."
    )
    if result.capped:
        text += f" {result.capped:,} were cut at {result.max_steps:,} steps; see --max-steps."
    return record, f"{text}\n{outcomes_in_words(result)}"


def _estimated(verdict: Any, gamma: float) -> tuple[dict[str, Any], str]:
    estimate, critic = verdict.policy, verdict.policy.critic
    record = {
        **estimate.as_dict(),
        "supported": estimate.supported,
        "logger_value": verdict.logger.value,
        "gain": verdict.gain.as_dict(),
        "baseline_value": verdict.baseline and verdict.baseline.value,
        "constant": verdict.constant and asdict(verdict.constant),
        "differs": verdict.differs,
        "gamma": gamma,
        "starts": estimate.starts,
        "transitions": estimate.rows,
        "active_features": critic.active_features,
        "converged": critic.converged,
    }
    heading = f"Returns discounted by {gamma}, from {estimate.starts:,} start states:"
    return record, f"{heading}\n{verdict}"
