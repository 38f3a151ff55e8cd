"""The Gymnasium conventions that collection and evaluation share."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper

from sparse_lspi.data.environments import NO_LIMIT, AnyEnv, EnvSource, make_env
from sparse_lspi.data.spaces import Space

FOR_TRAINING = "bulk_training", "bulk"
FOR_SURVIVAL = "bulk_survival", *FOR_TRAINING


def open_env(source: EnvSource, /, **kwargs: Any) -> AnyEnv:
    """The environment, seen through its `learning_view` if it offers one and is still raw."""
    env = make_env(source, **kwargs)
    view = getattr(env.unwrapped, "learning_view", None)
    raw = env.observation_space is env.unwrapped.observation_space
    return view(env) if view is not None and raw else env


def spaces_of(env: AnyEnv) -> tuple[Space, Space]:
    """The observation and action spaces of one lane."""
    if isinstance(env, VectorEnv):
        return env.single_observation_space, env.single_action_space
    return env.observation_space, env.action_space


def bulk_of(
    env: AnyEnv, lanes: int, hooks: Sequence[str] = ("bulk",)
) -> VectorEnv[Any, Any, Any] | None:
    """The compiled vector form that the outermost environment offers by the first of `hooks`."""
    for name in hooks:
        if hasattr(env, name) and (bulk := getattr(env, name)(lanes)) is not None:
            return bulk  # type: ignore[no-any-return]
    return None


def layers_of(env: Any) -> Iterator[Any]:
    """An environment's wrappers from the outermost in, and then the environment itself."""
    yield env
    while isinstance(env, gymnasium.Wrapper | VectorWrapper):
        yield (env := env.env)


def lanes_have(env: Any, name: str) -> bool:
    """Whether this vector environment can ask its lanes, and each of them has this attribute."""
    return hasattr(env, "call") and not env.closed and all(env.call("has_wrapper_attr", name))


def time_limit(env: AnyEnv) -> int | None:
    """The number of steps at which a `TimeLimit` cuts episodes, or the longest of the lanes'."""
    name, inner = "_max_episode_steps", env.unwrapped
    if isinstance(env, gymnasium.Env):
        return int(env.get_wrapper_attr(name)) if env.has_wrapper_attr(name) else None
    if lanes_have(inner, name):
        return int(max(inner.call(name)))  # type: ignore[union-attr]
    limit = inner.spec.kwargs.get("max_episode_steps") if inner.spec else None
    return None if limit == NO_LIMIT else limit


def mask_method(env: AnyEnv) -> Callable[[], Any] | None:
    """What reads the outermost `action_masks`, a method or an attribute, or else the lanes'."""
    name = "action_masks"
    for layer in layers_of(env):
        # A property may not work before the first reset.
        if hasattr(type(layer), name) or hasattr(layer, name):
            return partial(_value_of, layer, name)
    return (lambda: list(layer.call(name))) if lanes_have(layer, name) else None


def _value_of(holder: Any, name: str) -> Any:
    return value() if callable(value := getattr(holder, name)) else value


def spawn_seeds(seed: int | np.random.SeedSequence | None, count: int) -> list[int]:
    """Independent seeds: `reset(seed=s)` alone would give the very stream of `default_rng(s)`."""
    if isinstance(seed, int | np.integer) and seed < 0:
        raise ValueError(f"seed must be 0 or more, not {seed}")
    sequence = seed if isinstance(seed, np.random.SeedSequence) else np.random.SeedSequence(seed)
    return [int(word) >> 1 for word in sequence.generate_state(count)]
