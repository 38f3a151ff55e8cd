"""Finding a table's columns by their names."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from sparse_lspi.data.tables.cells import Column, key_of

ROLES = {
    "episode": "the episode",
    "step": "the step",
    "action": "the action",
    "reward": "the reward",
    "terminated": "the end for good",
    "truncated": "the cut-off",
    "propensity": "the action's probability",
}
_USUAL_NAMES = {
    "episode": "episode episode_id episode_index episode_ids eps_id trajectory "
    "trajectory_id traj_id mdp_id",
    "step": "step timestep time_step step_id step_index frame_index sequence_number",
    "action": "action actions act",
    "reward": "reward rewards rew next.reward",
    "terminated": "terminated terminateds termination terminations terminal terminals is_terminal "
    "next.terminated done dones is_done next.done",
    "truncated": "truncated truncateds truncation truncations timeout timeouts timelimit.truncated "
    "next.truncated is_last episode_end episode_ends done dones is_done next.done",
    "propensity": "propensity propensities propensity_score pscore action_prob action_probability "
    "logging_prob logging_probability behavior_prob behaviour_prob",
}
"""With those of Gymnasium, Minari, D4RL, d3rlpy, RLlib, RLDS, Tianshou, TorchRL and ReAgent."""
NONE = ""
"""In place of a column's name, says that the table has none for that role."""


def usual_names(given: Mapping[str, Any]) -> dict[str, list[str]]:
    """The keys under which each role's column is looked for."""
    return {
        role: _USUAL_NAMES[role].split() if name is None else [key_of(n) for n in _listed(name)]
        for role, name in given.items()
    }


def find_roles(
    table: list[Column], given: Mapping[str, Any]
) -> tuple[dict[str, Column], list[Column]]:
    """The column of each role that has one, and all those of the action.

    A name that was given outranks a usual one.
    """
    wanted = {role: _listed(name) for role, name in given.items() if name is not None}
    if len(names := wanted.get("action", [])) == 1 and key_of(names[0]) not in {
        c.key for c in table
    }:
        wanted["action"] = names[0].split(",")  # As a command gives several.
    asked = {role: named(table, names, role) for role, names in wanted.items() if names}
    used = [column for columns in asked.values() for column in columns]
    if len({*used}) < len(used):
        raise ValueError(f"one column cannot serve twice, as in { {r: given[r] for r in asked} }")
    free, roles = {c.key: c for c in table if c not in used}, {}
    for role, keys in usual_names(given).items():
        if role in asked:
            roles[role] = asked[role][0]
        elif found := next((free.pop(key) for key in keys if key in free), None):
            roles[role] = found
        elif role in ("action", "reward"):
            raise ValueError(
                f"no column is named {role!r}; say which holds it with {role}=NAME, or "
                f"--column {role}=NAME. {_listing(table)}"
            )
    for role in asked.keys() - {"action"}:
        if len(asked[role]) > 1:
            raise ValueError(f"{role} must be one column; combine {given[role]} into one")
    return roles, asked.get("action", [roles["action"]])


def _listed(names: Any) -> list[str]:
    return [str(name) for name in ([names] if np.isscalar(names) else names) if name != NONE]


def is_named_like(column: Column, *roles: str) -> bool:
    """Whether the column has a usual name of one of the roles."""
    return any(column.key in _USUAL_NAMES[role].split() for role in roles)


def named(table: list[Column], names: Collection[Any], asker: str) -> list[Column]:
    """The columns with these names, in any case."""
    by_key = {column.key: column for column in table}
    names = [names] if isinstance(names, str) else names
    for name in names:
        if key_of(str(name)) not in by_key:
            raise ValueError(f"{asker} names {name!r}, which is no column. {_listing(table)}")
    return [by_key[key_of(str(name))] for name in names]


def next_columns(table: list[Column]) -> dict[Column, Column]:
    """For each column `x` that has one, its `next_x`."""
    by_key = {column.key: column for column in table}
    return {
        column: by_key[twin]
        for key, column in by_key.items()
        for twin in (f"next_{key}", f"{key}_next", f"next.{key}", *["new_obs"] * (key == "obs"))
        if twin in by_key
    }


def _listing(table: list[Column]) -> str:
    names = ", ".join(repr(column.name[:40]) for column in table[:30])
    return f"The table has {names}{', ...' * (len(table) > 30)}"
