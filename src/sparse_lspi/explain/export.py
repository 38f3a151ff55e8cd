"""An agent's policy as one Python file that needs numpy alone."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from sparse_lspi.agent.lspi import LSPI
from sparse_lspi.arrays import Array
from sparse_lspi.data.masks import open_dead_ends, require_legal
from sparse_lspi.explain.copying import Module
from sparse_lspi.explain.formula import formula_text
from sparse_lspi.storage.archive import PathLike, replacing

_HEADER = '"""A policy exported by sparse-lspi. It needs numpy alone: call act(observation)."""\n'
_FILE = '''{header}
{source}


INPUTS = {inputs}

FORMULA = {formula}

# The statistics of NormalizeObservation, if the agent was trained behind that wrapper. It then
# expects (observation - mean) / sqrt(var + epsilon).
NORMALISATION = {statistics}

_policy = {policy}


def act(observation, mask=None):
    """The action for one observation, among those that `mask` allows."""
    return _policy(observation, mask)


def reset():
    """An episode begins. A policy with memory forgets what it saw and returned."""
    _policy.keywords["choose"].keywords.get("state", {{}}).clear()
'''


def export(agent: LSPI, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a Python file whose `act(observation, mask=None)` is the agent's, with numpy alone.

    The file has `reset()` too, which an agent with memory needs before each episode.

    Args:
        agent: One with the default basis, or one that `simplify` made.
        path: The file to write. An earlier export is replaced.
        overwrite: Replace any other file too.

    >>> import runpy, tempfile
    >>> agent = LSPI("sparse_lspi/ChainWalk4-v0", gamma=0.9, seed=0).learn(2000)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     export(agent, f"{folder}/policy.py")
    ...     runpy.run_path(f"{folder}/policy.py")["act"](0)
    1
    """
    path, text = Path(path), _source(agent)
    if path.suffix != ".py":
        raise ValueError(f"a policy is exported to a .py file, not to {path}")
    if path.exists() and not overwrite and not path.read_bytes().startswith(_HEADER[:-1].encode()):
        raise FileExistsError(
            f"{path} is not an exported policy; choose another name, or overwrite"
        )
    with replacing(path) as file:
        file.write(text.encode())
    if agent.env_statistics:
        warnings.warn(
            "like the agent, the file expects observations that NormalizeObservation has scaled; "
            "its NORMALISATION holds the mean and variance",
            stacklevel=2,
        )


def greedy_action(
    observation: Any,
    mask: Any,
    read: Callable[[Any], Array],
    mask_columns: slice | None,
    read_mask: Callable[[Any], Array],
    parts: tuple[slice, ...],
    choose: Callable[[Array, Array | None], Array],
    action: Callable[[Any], Any],
) -> Any:
    """Read the observation and the mask, choose, and give the choice as an action."""
    row, legal = read(observation), None
    if mask is None and mask_columns is not None:
        mask = open_dead_ends(row[mask_columns])
    if mask is not None:
        legal = read_mask(mask)[None]
        for part in parts:
            require_legal(legal[0, part])
    return action(choose(row[None], legal)[0])


def _source(agent: LSPI) -> str:
    coordinates, actions = agent.problem.coordinates, agent.actions
    q = agent.iterate.q
    starts = [*map(int, getattr(actions, "offsets", [0])), None]
    policy = partial(
        greedy_action,
        read=coordinates.portable,
        mask_columns=coordinates.mask_columns,
        read_mask=actions.portable_mask,
        parts=tuple(map(slice, starts, starts[1:])),
        choose=q.memory.around(q.portable, {}) if q.memory else q.portable,
        action=actions.portable,
    )
    module = Module("act", "reset", "_policy", "INPUTS", "FORMULA", "NORMALISATION")
    return _FILE.format(
        header=_HEADER,
        policy=module.expression(policy),
        inputs=module.expression(list(coordinates.inputs)),
        formula=module.expression(formula_text(agent)),
        statistics=module.expression(agent.env_statistics or None),
        source=module.source(),
    )
