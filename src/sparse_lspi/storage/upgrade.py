"""Rewrites the description in a format-1 file as today's.

Format 1 named each class by its folder and its name in release 0.1.0. Those names are history, and
stay as they are here when a class is renamed.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from sparse_lspi.arrays import Array

_TAGS = dict(
    pair.split("=")
    for pair in """
    Box=box NamedBox=named-box ActionRows=action-rows Discrete=discrete Dict=dict-space
    MultiDiscrete=multi-discrete MultiBinary=multi-binary Tuple=tuple-space
    Transitions=transitions Coordinates=coordinates Iteration=iteration Schedule=schedule
    Solve=solve Round=round Trial=trial Iterate=iterate QFunction=q-function
    PerAction=per-action SharedWeights=shared-weights Cube=cube
    Automatic=automatic Bumps=bumps BumpsAndLines=bumps-map Identity=identity Columns=identity-map
    Concatenate=concatenate SideBySide=concatenate-map Fourier=fourier Cosines=fourier-map
    Dictionary=dictionary DictionaryMap=dictionary-map Tabular=tabular JointCode=tabular-map
    Polynomial=polynomial Monomials=polynomial-map RandomFeatures=random RandomUnits=random-map
    RBF=rbf RBFGrid=rbf-grid Gaussians=rbf-map TileCoding=tiles Tiles=tiles-map
    StateFunction=state-function StateCalls=state-function-map
    ActionFunction=action-function ActionCalls=action-function-map
    L1PBR=l1-pbr AdaptivePBR=adaptive-pbr MCPPBR=mcp-pbr GroupPBR=group-pbr L2PBR=l2-pbr
    ConvexPBR=convex-pbr LSTD=lstd LARSTD=lars-td LCTD=lc-td L1BRM=l1-brm L1LSTD=l1-lstd
    DantzigLSTD=dantzig-lstd OMPTD=omp-td
    ColumnWeights=column-weights Refit=refit RidgeProjection=ridge-projection
    """.split()  # noqa: SIM905
)


def from_format_1(kind: str, tree: Any, arrays: Mapping[str, Array]) -> Any:
    """The tree of a format-1 file of this kind, as it would be written today."""
    parts = dict(_upgraded(tree, arrays)["dict"])
    if kind == "data set":
        return _typed("dataset", parts)
    problem = {"features": parts.pop("features"), **dict(parts["problem"]["dict"])}
    parts["problem"] = _typed("problem", problem)
    parts["progress"] = _typed("progress", dict(parts["progress"]["dict"]))
    return _typed("agent", parts)


def _typed(tag: str, parts: dict[str, Any]) -> dict[str, Any]:
    """The place for every difference between a type's keys in format 1 and today's."""
    if tag == "coordinates":
        parts = {"space": parts["space"]}
    return {"type": tag, "fields": parts}


def _upgraded(node: Any, arrays: Mapping[str, Array]) -> Any:
    if isinstance(node, list):
        return [_upgraded(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node
    if "fields" not in node:
        return {key: _upgraded(part, arrays) for key, part in node.items()}
    parts = {key: _upgraded(part, arrays) for key, part in node["fields"].items()}
    folder, _, name = (node.get("class") or node["space"]).rpartition(".")
    if folder == "user":
        return {"own": name, "fields": parts}
    if name not in _TAGS:  # Only a user's own object could hold one of these.
        return {"object": None, "name": name}
    typed = _typed(_TAGS[name], parts)
    # Every policy had its own copy of the features, but weights are averaged only over shared ones.
    if name in ("PerAction", "SharedWeights"):
        typed["id"] = _digest(typed, arrays)
    return typed


def _digest(node: Any, arrays: Mapping[str, Array]) -> str:
    """Equal for two nodes that hold the same values."""
    digest = hashlib.sha256()

    def without_array(part: dict[str, Any]) -> Any:
        if not isinstance(name := part.get("array"), str):
            return part
        digest.update(arrays[name].tobytes())
        return arrays[name].shape

    digest.update(repr(json.loads(json.dumps(node), object_hook=without_array)).encode())
    return digest.hexdigest()
