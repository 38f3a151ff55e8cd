"""Agents and checkpoints on disk.

Both hold the spaces, the settings, the features and weights, and the records. A checkpoint adds the
transitions and the iterate that learning goes on from.
"""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from sparse_lspi.agent.learning import Progress
from sparse_lspi.agent.problem import Problem
from sparse_lspi.data.archive import PathLike, read_archive, reporting_damage, write_archive
from sparse_lspi.data.trees import Missing, same_tree
from sparse_lspi.features.base import FeatureMap

_KIND = "agent"


@dataclass(frozen=True)
class Stored:
    problem: Problem
    progress: Progress
    env_source: str | None
    env_kwargs: dict[str, Any]


def write_agent(path: PathLike, stored: Stored) -> None:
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
        problem = Problem(features=features or tree["features"], **tree["problem"])
        progress = Progress(**tree["progress"])
        stored = Stored(
            replace(problem, evaluator=evaluator or problem.evaluator),
            progress,
            tree["env_source"],
            dict(tree["env_kwargs"]),
        )
    if isinstance(progress.chosen, Missing):
        raise ValueError(
            f"{path} was trained with your own features ({progress.chosen.name}), which a file "
            f"cannot hold; pass them again, as in LSPI.load(path, features=...)"
        )
    if progress.chosen is not None:
        with reporting_damage(path, _KIND):
            q = progress.chosen.q
            if q.weights.shape != (q.layout.blocks * q.layout.features.size,):
                raise ValueError("its weights do not match its features")
            if not np.isfinite(q.weights).all():
                raise ValueError("its weights are not finite")
    if progress.latest is not None and progress.chosen is not None:
        _share_layout(progress)
    return stored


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
