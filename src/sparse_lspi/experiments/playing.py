"""A policy named on the command line, the environment to play it in, and what it does there."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import gymnasium
import numpy as np

from sparse_lspi.agent.lspi import LSPI
from sparse_lspi.agent.online.exploring import Explorer
from sparse_lspi.agent.policy import GreedyPolicy
from sparse_lspi.data.actions import Actions
from sparse_lspi.data.collection import collector_for
from sparse_lspi.data.datasets import read_dataset
from sparse_lspi.data.environments import AnyEnv, make_env, needs_import
from sparse_lspi.data.interface import mask_reader, open_env, spaces_of, spawn_seeds
from sparse_lspi.data.policies import Policy, RandomPolicy
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.evaluators.framework.base import Evaluator
from sparse_lspi.experiments.recipes.validation import convert, suggestion
from sparse_lspi.experiments.running.sources import short_name
from sparse_lspi.experiments.training.run import AGENT
from sparse_lspi.features.base import Basis
from sparse_lspi.limits import as_count
from sparse_lspi.offline.value import ValueEstimate, estimate_value
from sparse_lspi.storage.archive import replacing
from sparse_lspi.storage.trees import find_missing

RANDOM = "random"
_SHORTEST_GIF_FRAME = 20
"""In milliseconds. Browsers slow down anything shorter."""


@dataclass(frozen=True)
class Player:
    """`make_env(source, **kwargs)` is the environment that `env` is a view of."""

    policy: Policy
    env: AnyEnv
    source: str
    kwargs: dict[str, Any]


def agent_file(name: str) -> Path:
    """The file itself, or the agent in a run's folder."""
    return Path(name) / AGENT if Path(name).is_dir() else Path(name)


def load_agent(name: str, features: Any = None) -> LSPI:
    """`features` names the user's own basis or function, if the agent was trained with one."""
    basis = None if features is None else convert(Basis, features, "features")
    return LSPI.load(agent_file(name), features=basis)


def open_player(
    name: str,
    source: str | None,
    env_kwargs: Mapping[str, Any],
    seed: int | None,
    features: Any = None,
) -> Player:
    """`name` is an agent's file or folder, "random", or one of the environment's baselines."""
    if source is None or Path(name).exists() or Path(name).suffix:
        if source is None and not Path(name).exists():
            raise FileNotFoundError(f"there is no agent {name}; a baseline or random needs --env")
        return _agent_player(load_agent(name, features), source, env_kwargs)
    kwargs = dict(env_kwargs)
    if name == RANDOM:
        env = open_env(source, **kwargs)
        policy = RandomPolicy(Actions(spaces_of(env)[1]), np.random.default_rng(seed).spawn(1)[0])
        return Player(policy, env, source, kwargs)
    env = make_env(source, **kwargs)
    baselines = getattr(env.unwrapped, "baselines", {})
    if name not in baselines:
        hint = suggestion(name, [*baselines, RANDOM])
        raise ValueError(f"{name!r} is neither a file nor a baseline of {source}{hint}")
    return Player(baselines[name], baselines[name].view(env), source, kwargs)


def _agent_player(agent: LSPI, source: str | None, env_kwargs: Mapping[str, Any]) -> Player:
    stored = agent.env_source
    if source is None:
        if stored is None or needs_import(stored):
            raise ValueError(
                "this agent does not record its environment; name it with --env"
                if stored is None
                else f"a file cannot ask for code to be run; if you trust it, add --env {stored}"
            )
        source = stored
    same = stored is not None and short_name(source) == short_name(stored)
    kwargs = {k: v for k, v in agent.env_kwargs.items() if same and k != "render_mode"}
    kwargs |= env_kwargs
    if missing := find_missing(kwargs):
        raise ValueError(
            f"the environment was made with your own {missing.name}, which a file cannot hold; "
            f"name a function that builds it, as --env file.py:name"
        )
    env = open_env(source, **kwargs)
    agent.require_spaces(*spaces_of(env))
    return Player(agent, env, source, kwargs)


def record(
    policy: Policy,
    env: AnyEnv,
    steps: int,
    exploration: float,
    seed: int | None,
    keep: Callable[[Transitions], None] = lambda batch: None,
) -> Transitions:
    """The policy's play, with a share of random actions. `keep` gets it even if it breaks off."""
    actions = getattr(policy, "actions", None) or Actions(spaces_of(env)[1])
    env_seed, exploring_seed = spawn_seeds(seed, 2)
    if exploration:
        rng = np.random.default_rng(exploring_seed)
        policy = Explorer(cast(GreedyPolicy, policy), actions, exploration, rng)
    collector = collector_for(env, actions, env_seed)
    as_count(steps, "steps", least=collector.lanes)
    try:
        collector.run(policy, steps)
    finally:
        if (batch := collector.take()) is not None:
            keep(batch)
    assert batch is not None
    return batch


def value_from_data(
    agent: LSPI, data: str, evaluator: str | None, gamma: float, seed: int
) -> ValueEstimate:
    """Off-policy evaluation of the agent, with its own kind of features."""
    dataset, problem = read_dataset(data), agent.problem
    agent.require_spaces(dataset.observation_space, dataset.action_space)
    return estimate_value(
        agent,
        dataset.transitions,
        dataset.observation_space,
        dataset.action_space,
        features=problem.features,
        evaluator=convert(Evaluator | None, evaluator, "evaluator"),
        gamma=gamma,
        seed=seed,
        action_grid=problem.action_grid,
    )


def frames(player: Player, steps: int, seed: int | None) -> Iterator[tuple[Any, float]]:
    """One episode: the rendering and the return so far, at the start and after each step.

    An environment with no render mode is shown by its observation.
    """
    env = player.env
    if not isinstance(env, gymnasium.Env):
        raise ValueError("a vector environment cannot be watched; name a single one with --env")
    actions = getattr(player.policy, "actions", None) or Actions(env.action_space)
    read_mask, total, ended = mask_reader(env, actions), 0.0, False
    observation, info = env.reset(seed=seed)
    for step in range(steps + 1):
        yield env.render() if env.render_mode else str(observation), total
        if ended or step == steps:
            return
        observation, reward, *end, info = env.step(player.policy.act(observation, read_mask(info)))
        total, ended = total + float(reward), any(end)


def write_gif(path: Path, pictures: Iterable[Any], seconds_each: float) -> None:
    from PIL import Image

    rest = (Image.fromarray(p).quantize(method=Image.Quantize.FASTOCTREE) for p in pictures)
    first = next(rest)
    with replacing(path) as file:
        duration = max(_SHORTEST_GIF_FRAME, round(1000 * seconds_each))
        first.save(file, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
