"""Agents and checkpoints on disk.

Both hold the spaces, the settings, the features and weights, and the records. A checkpoint adds the
transitions and the iterate that learning goes on from.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import sparse_lspi.agent.saving.schema  # noqa: F401  Registers what an agent holds.
from sparse_lspi.agent.progress import Progress
from sparse_lspi.features.base import FeatureMap
from sparse_lspi.features.function import StateCalls
from sparse_lspi.limits import MEMORY_LIMIT
from sparse_lspi.methods.problem import Problem
from sparse_lspi.storage.archive import PathLike, read_archive, reporting_damage, write_archive
from sparse_lspi.storage.registry import register
from sparse_lspi.storage.trees import Encoder, Missing, walk

_KIND = "agent"


@dataclass(frozen=True)
class Stored:
    """All that an agent's file holds."""

    problem: Problem
    progress: Progress
    env_source: str | None
    env_kwargs: dict[str, Any]
    env_statistics: dict[str, Any] | None = None
    """What the environment's wrappers have measured, or None where that is unknown."""


register(
    "agent", Stored, "problem progress env_source env_kwargs env_statistics", keeps_missing=True
)


def write_agent(path: PathLike, stored: Stored) -> None:
    """Refuses to write a file that could not be loaded even with the user's code in hand."""
    encoder = Encoder()
    encoder.encode([stored.problem.features, stored.problem.evaluator, stored.env_kwargs])
    supplied = len(encoder.foreign)
    encoder.encode(stored)
    if lost := encoder.foreign[supplied:]:
        raise ValueError(
            f"the agent holds a {type(lost[0]).__name__}, which a file cannot hold; make the "
            f"feature map a dataclass of arrays and plain values"
        )
    write_archive(path, _KIND, stored)


def read_agent(path: PathLike, features: Any, evaluator: Any) -> Stored:
    """`features` and `evaluator` stand in for what the file cannot hold: the user's own code."""
    # Learning goes on to replace its checkpoint, which Windows refuses while the file is mapped.
    read = read_archive(path, _KIND, features, _user_feature_maps(features), MEMORY_LIMIT)
    with reporting_damage(path, _KIND):
        if not isinstance(read.env_source, str | None):
            raise ValueError("its environment's name is not text")
        given = {"features": features, "evaluator": evaluator}
        problem = replace(read.problem, **{k: v for k, v in given.items() if v is not None})
        stored: Stored = replace(read, problem=problem, env_kwargs=dict(read.env_kwargs))
    if isinstance(stored.progress, Missing):
        advice = "pass them again" if features is None else "pass the same ones"
        raise ValueError(
            f"{path} was trained with your own features ({stored.progress.name}), which a file "
            f"cannot hold; {advice}, as in LSPI.load(path, features=...)"
        )
    with reporting_damage(path, _KIND):
        if stored.progress.chosen is None:
            return stored
        q = stored.progress.chosen.q
        if q.weights.shape != (q.layout.blocks * q.layout.features.size,):
            raise ValueError("its weights do not match its features")
        if not np.isfinite(q.weights).all():
            raise ValueError("its weights are not finite")
    _compare_functions(path, q.layout.features)
    return stored


def _compare_functions(path: PathLike, features: FeatureMap) -> None:
    """The weights mean nothing with another function. A random one differs too, so only warn."""
    for calls in walk(features):
        try:
            changed = isinstance(calls, StateCalls) and not calls.is_unchanged()
        except (ValueError, TypeError, LookupError) as error:
            raise ValueError(f"{path} was trained with other features: {error}") from error
        if changed:
            warnings.warn(
                f"the feature function gives other values than when {path} was trained; unless it "
                f"is random, the agent will act wrongly",
                stacklevel=4,
            )


def _user_feature_maps(features: Any) -> list[type]:
    """The feature maps that the user's program has defined, once it offers a basis."""
    found: list[type] = [] if features is None else [FeatureMap]
    for kind in found:
        found.extend(kind.__subclasses__())
    return found
