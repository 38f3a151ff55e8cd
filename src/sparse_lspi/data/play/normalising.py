"""The running statistics of `NormalizeObservation`, on which the inputs of an agent depend."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from gymnasium import Wrapper
from gymnasium.vector import VectorWrapper
from gymnasium.wrappers.utils import RunningMeanStd

from sparse_lspi.data.environments import AnyEnv

Statistics: TypeAlias = dict[str, Any]
"""The wrapper's mean, var and count. Empty for an environment that does not normalise."""


def statistics_of(env: AnyEnv) -> Statistics:
    """Those of the outermost such wrapper, or of the first lane's."""
    running = _get(env, "obs_rms")
    if not isinstance(running, RunningMeanStd):
        return {}
    return {"mean": np.array(running.mean), "var": np.array(running.var), "count": running.count}


def restore_statistics(env: AnyEnv, statistics: Statistics) -> None:
    """Make the environment normalise as the one with these statistics did, or refuse it."""
    if bool(statistics) != bool(statistics_of(env)):
        trained, has = ("with", "lacks") if statistics else ("without", "has")
        raise ValueError(
            f"the agent was trained {trained} the wrapper NormalizeObservation, which this "
            f"environment {has}; wrap it as in training"
        )
    if statistics:
        running = RunningMeanStd()  # type: ignore[no-untyped-call]
        vars(running).update({name: statistics[name] for name in ("mean", "var", "count")})
        _set(env, "obs_rms", running)


@contextmanager
def frozen_statistics(env: AnyEnv) -> Iterator[None]:
    """Keep the statistics as they are, if there are any yet: a test must not change the agent."""
    updating = statistics_of(env).get("count", 0) > 1 and _get(env, "update_running_mean")
    if updating:
        _set(env, "update_running_mean", False)
    try:
        yield
    finally:
        if updating:
            _set(env, "update_running_mean", True)


def _holder(env: Any) -> Any:
    """The wrapper that normalises, or else the innermost environment."""
    while "obs_rms" not in vars(env) and isinstance(env, Wrapper | VectorWrapper):
        env = env.env
    return env


def _get(env: AnyEnv, name: str) -> Any:
    holder = _holder(env)
    if "obs_rms" in vars(holder):
        return getattr(holder, name, None)
    lanes = hasattr(holder, "set_attr") and not holder.closed
    return (
        holder.get_attr(name)[0] if lanes and all(holder.call("has_wrapper_attr", name)) else None
    )


def _set(env: AnyEnv, name: str, value: Any) -> None:
    holder = _holder(env)
    if "obs_rms" in vars(holder):
        setattr(holder, name, value)
    else:
        holder.set_attr(name, value)
