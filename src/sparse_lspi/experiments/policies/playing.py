"""A policy named on the command line, the environment to play it in, and what it does there."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from sparse_lspi.agent.lspi import LSPI
from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import AnyActions, actions_for
from sparse_lspi.data.environments import (
    AnyEnv,
    EnvSource,
    load_object,
    make_env,
    needs_import,
    source_file,
)
from sparse_lspi.data.logs import Dataset
from sparse_lspi.data.play.collection import Collector
from sparse_lspi.data.play.interface import open_env, spaces_of, spawn_seeds
from sparse_lspi.data.play.one_lane import OneLane
from sparse_lspi.data.play.policies import Policy, RandomPolicy, act_on_rows, actions_of, as_policy
from sparse_lspi.data.spaces import Reader, Space
from sparse_lspi.data.tables.files import is_table
from sparse_lspi.data.tables.roles import ROLES
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.experiments.recipes.recipe import read_data
from sparse_lspi.experiments.recipes.settings import Settings, read_settings, short_name
from sparse_lspi.experiments.recipes.validation import convert
from sparse_lspi.experiments.running.pace import Pace
from sparse_lspi.experiments.training.run import AGENT, RECIPE
from sparse_lspi.features.base import Basis
from sparse_lspi.iteration.player import LanePlayer
from sparse_lspi.limits import as_count, suggestion
from sparse_lspi.methods.exploring import Holding
from sparse_lspi.processes.workers import Workers
from sparse_lspi.storage.archive import replacing

RANDOM = "random"
_STEPS_AT_ONCE = 50
_SHORTEST_GIF_FRAME = 20
"""In milliseconds. Browsers slow down anything shorter."""


@dataclass(frozen=True)
class Player:
    """`make_env(source, **kwargs)` is the environment that `env` is a view of."""

    policy: Policy
    env: AnyEnv
    source: str
    kwargs: dict[str, Any]

    def shared(self, workers: int | None, scheduler: str | None) -> AnyEnv:
        """The environment, with copies in workers if there are to be any."""
        if scheduler is None and workers in (None, 1):
            return self.env
        view = getattr(self.policy, "view", None)  # A baseline's.
        source = self.source if view is None else self.env
        return Workers(source, workers, scheduler, self.kwargs if view is None else None)


def agent_file(name: str | Path) -> Path:
    """The file itself, or the agent in a run's folder."""
    return Path(name) / AGENT if Path(name).is_dir() else Path(name)


def log_for(agent: LSPI, name: str, source: str | None, columns: Settings) -> Dataset | None:
    """A data set as the agent in the run `name` reads it; by default the run's own, if it has one.

    A table's columns keep the roles that the run gave them, unless `columns` names others.
    """
    file = agent_file(name).with_name(RECIPE)
    recipe = read_settings(file) if file.exists() else {}
    if (source := source or recipe.get("data")) is None:
        return None
    if is_table(source):
        kept = [*ROLES, *("decimal", "encoding") * (source == recipe.get("data"))]
        columns = {k: v for k, v in recipe.get("columns", {}).items() if k in kept} | columns
    data = read_data(source, columns, like=agent)
    agent.problem.require_spaces(data.observation_space, data.action_space)
    return data


def load_agent(name: str | Path, features: Any = None) -> LSPI:
    """`features` names the user's own basis or function, if the agent was trained with one."""
    if not (file := agent_file(name)).exists():
        raise FileNotFoundError(f"there is no agent {file}")
    return LSPI.load(file, features=convert(Basis | None, features, "features"))


def as_source(policy: Any) -> Any:
    """The `Path` of an agent's file, if that is what this names; any other policy as it is."""
    if isinstance(policy, Mapping):
        raise ValueError(f"a policy takes no settings, but is given as {policy}")
    if isinstance(policy, str) and (policy == RANDOM or _is_code(policy)):
        return policy
    if isinstance(policy, str | Path) and Path(policy).suffix.lower() == ".py":
        raise ValueError(f"name the function as well, as in {policy}:rule")
    saved = isinstance(policy, str | Path) and (Path(policy).exists() or Path(policy).suffix)
    return agent_file(policy) if saved else policy


def load_policy(policy: Any, features: Any = None) -> Policy:
    """A saved agent, a function or class named as `file.py:name`, or a policy as it is."""
    if isinstance(policy := as_source(policy), Path):
        return load_agent(policy, features)
    if isinstance(policy, str):
        if not _is_code(policy):
            raise FileNotFoundError(f"there is no agent {policy}; a baseline or random needs --env")
        policy = load_object(policy)
    return as_policy(policy() if isinstance(policy, type) else policy)


def policy_in(
    policy: Any,
    source: EnvSource,
    kwargs: Mapping[str, Any],
    seed: int | None,
    features: Any = None,
) -> tuple[Policy, AnyEnv]:
    """As `load_policy`, or "random", or one of the environment's baselines; and where it plays."""
    if isinstance(policy := as_source(policy), str) and policy != RANDOM and not _is_code(policy):
        env = make_env(source, **kwargs)
        if policy not in (baselines := getattr(env.unwrapped, "baselines", {})):
            hint = suggestion(policy, [*baselines, RANDOM])
            raise ValueError(
                f"{policy!r} is neither a file nor a baseline of {short_name(source)}{hint}"
            )
        return baselines[policy], baselines[policy].view(env)
    env = open_env(source, **kwargs)
    if policy == RANDOM:
        return _random(spaces_of(env)[1], seed), env
    if isinstance(policy := load_policy(policy, features), LSPI):
        policy.adopt(env)
    return policy, env


def open_player(
    name: str,
    source: str | None,
    env_kwargs: Mapping[str, Any],
    seed: int | None,
    features: Any = None,
) -> Player:
    """The policy of this name in the environment `source`, or else in a saved agent's own."""
    policy, kwargs = as_source(name), dict(env_kwargs)
    if source is None or isinstance(policy, Path):
        if not isinstance(policy := load_policy(policy, features), LSPI):
            raise ValueError(f"name the environment for {name} to play in, with --env")
        source, kwargs = _environment_of(policy, source, kwargs)
    return Player(*policy_in(policy, source, kwargs, seed), source, kwargs)


def _is_code(name: str) -> bool:
    return bool(source_file(name) or re.fullmatch(r"[\w.]+:\w+", name))


def _environment_of(
    agent: LSPI, source: str | None, env_kwargs: Mapping[str, Any]
) -> tuple[str, dict[str, Any]]:
    stored = agent.env_source
    if source is None:
        if stored is None or needs_import(stored):
            raise ValueError(
                "this agent does not record its environment; name it with --env, or score the "
                "agent on a log with evaluate --data"
                if stored is None
                else f"a file cannot ask for code to be run; if you trust it, add --env {stored}"
            )
        source = stored
    same = stored is not None and short_name(source) == short_name(stored)
    kwargs = {k: v for k, v in agent.env_kwargs.items() if same and k != "render_mode"}
    return source, {**kwargs, **env_kwargs}


def _straying(
    policy: Policy, reader: Reader, actions: AnyActions, share: float, rng: np.random.Generator
) -> LanePlayer:
    if isinstance(policy, LSPI):
        q = policy.iterate.q
        return LanePlayer(Holding(q.choose, actions, share, rng), actions, q.memory)

    def choose(x: Array, masks: Array | None) -> Array:
        rows = x.reshape(-1, *reader.shape)
        return actions.indices(act_on_rows(policy, reader, actions.form, rows, masks))

    return LanePlayer(Holding(choose, actions, share, rng), actions)


def record(
    policy: Policy,
    env: AnyEnv,
    steps: int,
    exploration: float,
    seed: int | None,
    rescue: Callable[[Transitions], None] = lambda batch: None,
) -> Transitions:
    """The policy's play, with a share of random actions. `rescue` gets it if it breaks off."""
    actions = actions_of(policy, spaces_of(env)[1])
    env_seed, exploring_seed = spawn_seeds(seed, 2)
    reader, rng = Reader(spaces_of(env)[0]), np.random.default_rng(exploring_seed)
    player = (
        _straying(policy, reader, actions, exploration, rng) if exploration else as_policy(policy)
    )
    collector = Collector(env, actions, env_seed)
    as_count(steps, "steps", least=collector.lanes)
    pace = Pace(0, steps, "steps", "fewer --steps")
    try:
        while (left := steps - collector.steps) >= collector.lanes:
            collector.run(player, min(left, collector.lanes * _STEPS_AT_ONCE + collector.steps))
            pace.note(collector.steps)
    except BaseException:
        if (batch := collector.take()) is not None:
            rescue(batch)
        raise
    batch = collector.take()
    assert batch is not None
    return batch


def policy_on(policy: Any, data: Dataset, seed: int | None, features: Any = None) -> Policy:
    """As `load_policy`, or "random", to be judged on a data set."""
    if policy == RANDOM:
        return _random(data.action_space, seed)
    if isinstance(loaded := load_policy(policy, features), LSPI):
        loaded.problem.require_spaces(data.observation_space, data.action_space)
    return loaded


def _random(space: Space, seed: int | None) -> Policy:
    return RandomPolicy(actions_for(space), np.random.default_rng(seed).spawn(1)[0])


def frames(player: Player, steps: int, seed: int | None) -> Iterator[tuple[Any, float]]:
    """One episode: the rendering and the return so far, at the start and after each step.

    An environment with no render mode is shown by its observation.
    """
    env = player.env
    if not isinstance(env, gymnasium.Env):
        raise ValueError("a vector environment cannot be watched; name a single one with --env")
    lane = OneLane(env, actions_of(player.policy, env.action_space), seed, flat=False)
    lane.start()
    while True:
        yield env.render() if env.render_mode else str(lane.observation), lane.totals
        if lane.returns or lane.steps == steps:
            return
        lane.run(player.policy, 1)


def write_gif(path: Path, pictures: Iterable[Any], seconds_each: float) -> None:
    from PIL import Image

    rest = (Image.fromarray(p).quantize(method=Image.Quantize.FASTOCTREE) for p in pictures)
    first = next(rest)
    with replacing(path) as file:
        duration = max(_SHORTEST_GIF_FRAME, round(1000 * seconds_each))
        first.save(file, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
