"""Gymnasium's wrappers that normalise by running statistics, which drift as they are played.

An agent's inputs depend on those of `NormalizeObservation`, so they go wherever it goes.
`NormalizeReward` is switched off, since rewards that are kept or compared need one scale.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from gymnasium.vector import SyncVectorEnv
from gymnasium.wrappers.utils import RunningMeanStd

from sparse_lspi.data.environments import AnyEnv
from sparse_lspi.data.play.interface import lanes_have, layers_of

Statistics: TypeAlias = dict[str, Any]
"""The wrapper's mean, var, count and epsilon. Empty for an environment that does not normalise."""

_OBSERVATIONS, _REWARDS = "obs_rms", "return_rms"
_EPSILON = 1e-8


def statistics_of(env: AnyEnv) -> Statistics:
    """Those of the outermost such wrapper, or those of the lanes' wrappers pooled."""
    wrappers = _Wrappers(env, _OBSERVATIONS)
    each = [vars(one) for one in wrappers.get() if isinstance(one, RunningMeanStd)]
    return pooled([each[0] | wrappers.epsilon(), *each[1:]]) if each else {}


def pooled(each: Sequence[Statistics]) -> Statistics:
    """The statistics of lanes that began alike, and have each seen about as much since."""
    means, variances, counts = (
        np.array([one[k] for one in each]) for k in ("mean", "var", "count")
    )
    return each[0] | {
        "mean": means[0] + (means - means[0]).mean(axis=0),  # Exact where they are all the same.
        "var": variances[0] + (variances - variances[0]).mean(axis=0) + (means - means[0]).var(0),
        "count": float(counts.max()),
    }


def restore_statistics(env: AnyEnv, statistics: Statistics) -> None:
    """Make the environment normalise as the one with these statistics did, or refuse it."""
    if bool(statistics) != bool(statistics_of(env)):
        trained, has = ("with", "lacks") if statistics else ("without", "has")
        raise ValueError(
            f"the agent was trained {trained} the wrapper NormalizeObservation, which this "
            f"environment {has}; wrap it as in training"
        )
    if statistics:
        wrappers = _Wrappers(env, _OBSERVATIONS)
        wrappers.set([_running(RunningMeanStd, statistics) for _ in wrappers.get()])
        if "epsilon" in statistics and wrappers.epsilon():
            wrappers.set([statistics["epsilon"]] * len(wrappers.get()), "epsilon")


@contextmanager
def frozen_statistics(env: AnyEnv) -> Iterator[None]:
    """Keep the statistics as they are, if there are any yet: a test must not change the agent."""
    statistics = statistics_of(env)
    with _Wrappers(env, _OBSERVATIONS).holding(statistics.get("count", 0) > 1 and statistics):
        yield


@contextmanager
def unscaled_rewards(env: AnyEnv) -> Iterator[None]:
    """Make `NormalizeReward` divide by one."""
    wrappers = _Wrappers(env, _REWARDS)
    var = 1 - wrappers.epsilon().get("epsilon", _EPSILON)
    with wrappers.holding({"mean": 0.0, "var": var, "count": 1.0}):
        yield


class _Frozen(RunningMeanStd):
    def update(self, x: Any) -> None:
        pass


def _running(kind: type, statistics: Statistics) -> Any:
    running = kind()
    vars(running).update({name: statistics[name] for name in ("mean", "var", "count")})
    return running


class _Wrappers:
    """The outermost wrapper that holds running statistics under this `name`, or each lane's.

    Both kinds have `update_running_mean` and `epsilon`, so those names cannot tell them apart.
    """

    def __init__(self, env: AnyEnv, name: str) -> None:
        self._name, inner = name, env.unwrapped
        self._found = self._holder(env)
        if not self._found and isinstance(inner, SyncVectorEnv):
            self._found = [wrapper for lane in inner.envs for wrapper in self._holder(lane)]
        self._remote: Any = inner if not self._found and lanes_have(inner, name) else None

    def get(self, name: str = "") -> list[Any]:
        if self._remote is not None:
            return list(self._remote.get_attr(name or self._name))
        return [getattr(wrapper, name or self._name, _EPSILON) for wrapper in self._found]

    def set(self, values: list[Any], name: str = "") -> None:
        if self._remote is not None:
            self._remote.set_attr(name or self._name, values)
        for wrapper, value in zip(self._found, values, strict=False):
            setattr(wrapper, name or self._name, value)

    def epsilon(self) -> Statistics:
        """Empty if it is unknown, as in other processes' lanes that have both kinds of wrapper."""
        both = all(lanes_have(self._remote, name) for name in (_OBSERVATIONS, _REWARDS))
        values = [] if both else self.get("epsilon")
        return {"epsilon": float(values[0])} if values else {}

    @contextmanager
    def holding(self, statistics: Any) -> Iterator[None]:
        """Inside this block they have these statistics, if any are given, and learn nothing."""
        own = self.get() if statistics else []
        if own:
            self.set([_running(_Frozen, statistics)] * len(own))
        try:
            yield
        finally:
            if own:
                self.set(own)

    def _holder(self, env: AnyEnv) -> list[Any]:
        held = (layer for layer in layers_of(env) if self._name in vars(layer))
        return [layer for layer in held if isinstance(vars(layer)[self._name], RunningMeanStd)][:1]
