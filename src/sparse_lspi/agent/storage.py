"""Agents and checkpoints on disk.

Both hold the spaces, the settings, the features and weights, and the records. A checkpoint adds the
transitions and the iterate that learning goes on from.
"""

import warnings
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from sparse_lspi.agent.problem import Problem
from sparse_lspi.agent.progress import Progress
from sparse_lspi.features.base import FeatureMap
from sparse_lspi.features.function import StateCalls
from sparse_lspi.storage.archive import PathLike, read_archive, reporting_damage, write_archive
from sparse_lspi.storage.trees import Encoder, Missing, same_tree, walk

_KIND = "agent"


@dataclass(frozen=True)
class Stored:
    problem: Problem
    progress: Progress
    env_source: str | None
    env_kwargs: dict[str, Any]


def write_agent(path: PathLike, stored: Stored) -> None:
    if stored.progress.chosen is not None:
        _require_rebuildable(stored.problem.features, stored.progress.chosen.q.layout.features)
    # The basis comes first: on loading, a user's functions are matched by their order.
    tree = {
        "features": stored.problem.features,
        "problem": _members(stored.problem, without="features"),
        "progress": _members(stored.progress),
        "env_source": stored.env_source,
        "env_kwargs": stored.env_kwargs,
    }
    write_archive(path, _KIND, tree)


def read_agent(path: PathLike, features: Any, evaluator: Any) -> Stored:
    """`features` and `evaluator` stand in for what the file cannot hold: the user's own code."""
    tree = read_archive(path, _KIND, features, _user_feature_maps(features))
    with reporting_damage(path, _KIND):
        problem = Problem(
            features=tree["features"] if features is None else features, **tree["problem"]
        )
        if not isinstance(tree["env_source"], str | None):
            raise ValueError("its environment's name is not text")
        progress = Progress(**tree["progress"])
        stored = Stored(
            problem if evaluator is None else replace(problem, evaluator=evaluator),
            progress,
            tree["env_source"],
            dict(tree["env_kwargs"]),
        )
    if isinstance(progress.chosen, Missing):
        advice = "pass them again" if features is None else "pass the same ones"
        raise ValueError(
            f"{path} was trained with your own features ({progress.chosen.name}), which a file "
            f"cannot hold; {advice}, as in LSPI.load(path, features=...)"
        )
    if progress.chosen is not None:
        with reporting_damage(path, _KIND):
            q = progress.chosen.q
            if q.weights.shape != (q.layout.blocks * q.layout.features.size,):
                raise ValueError("its weights do not match its features")
            if not np.isfinite(q.weights).all():
                raise ValueError("its weights are not finite")
        _compare_functions(path, q.layout.features)
    if progress.latest is not None and progress.chosen is not None:
        _share_layout(progress)
    return stored


def _require_rebuildable(basis: Any, features: FeatureMap) -> None:
    """Refuse to write a file that could never be loaded, even with the basis in hand."""
    encoder = Encoder()
    encoder.encode(basis)
    supplied = len(encoder.foreign)
    encoder.encode(features)
    if lost := encoder.foreign[supplied:]:
        raise ValueError(
            f"the fitted features hold a {type(lost[0]).__name__}, which a file cannot hold; make "
            f"the feature map a dataclass of arrays and plain values"
        )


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


def _share_layout(progress: Progress) -> None:
    """Weights can be averaged, and starts kept warm, only between iterates that share a layout."""
    assert progress.latest is not None and progress.chosen is not None
    if same_tree(progress.latest.q.layout, progress.chosen.q.layout):
        q = replace(progress.latest.q, layout=progress.chosen.q.layout)
        progress.latest = replace(progress.latest, q=q)


def _user_feature_maps(features: Any) -> list[type]:
    """The feature maps that the user's program has defined, once it offers a basis."""
    found: list[type] = [] if features is None else [FeatureMap]
    for kind in found:
        found.extend(kind.__subclasses__())
    return found


def _members(record: Any, without: str = "") -> dict[str, Any]:
    return {f.name: getattr(record, f.name) for f in fields(record) if f.name != without}
