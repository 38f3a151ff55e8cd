"""Reading and writing data sets."""

import os
import re
from pathlib import Path
from typing import Any

from sparse_lspi.data.logs import Dataset
from sparse_lspi.data.minari_reader import from_minari, open_minari
from sparse_lspi.data.tables.files import is_table
from sparse_lspi.data.tables.reader import read_table
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.storage.archive import PathLike, read_archive, write_archive
from sparse_lspi.storage.registry import register
from sparse_lspi.storage.trees import Encoder

__all__ = ["Dataset", "read_dataset", "write_dataset"]

_KIND = "data set"
_MINARI_ID = re.compile(r"[\w-]+(/[\w-]+)*-v\d+")

register("dataset", Dataset, "transitions observation_space action_space env env_kwargs notes")
register(
    "transitions",
    Transitions,
    "observations actions rewards next_observations=successors terminated truncated "
    "action_masks next_action_masks episode_ids episode_steps propensities",
    build=lambda successors, **arrays: Transitions(next_observations=successors, **arrays),
)


def write_dataset(path: PathLike, dataset: Dataset) -> None:
    """Write `dataset` to the file `path`, which is replaced only once the new one is whole.

    >>> from gymnasium.spaces import Discrete
    >>> batch = Transitions([0, 1], [1, 0], [0.0, 1.0], [1, 2], [False, True])
    >>> write_dataset("log.npz", Dataset(batch, Discrete(3), Discrete(2)))
    >>> read_dataset("log.npz").transitions.rewards.tolist()
    [0.0, 1.0]
    """
    encoder = Encoder()
    encoder.encode(dataset)
    if encoder.foreign:
        raise ValueError(
            f"a data set can hold only plain values, arrays and spaces, so {encoder.foreign[0]!r} "
            f"cannot be stored; leave it out of env_kwargs"
        )
    write_archive(path, _KIND, dataset)


def read_dataset(source: PathLike | Any, like: Any = None, **columns: Any) -> Dataset:
    """Read a file from `write_dataset`, a table, or a Minari data set by its id, folder or object.

    Nothing is downloaded, and nothing that the data set names is imported or run. The large arrays
    of our own files stay on disk, memory-mapped.

    Args:
        source: Any of those. A table is a data frame, or the path of a CSV or Parquet file.
        like: For a table, an agent or a data set whose inputs and labels to use.
        columns: For a table, the other keywords of `read_table`.

    >>> import pandas as pd
    >>> log = pd.DataFrame({"age": [31.5, 58], "offer": ["mail", "call"], "reward": [0, 1]})
    >>> read_dataset(log, action="offer").action_space
    Labels(['call', 'mail'])
    """
    if is_table(source):
        return read_table(source, like=like, **columns)
    if named := [name for name, value in columns.items() if value]:
        raise ValueError(f"{named[0]} names a column, but {source} is not a CSV or Parquet file")
    if not isinstance(source, str | os.PathLike):
        return from_minari(source)
    path = Path(source)
    if path.is_dir() or (not path.exists() and _MINARI_ID.fullmatch(path.as_posix())):
        return from_minari(open_minari(path))
    if not isinstance(dataset := read_archive(path, _KIND), Dataset):
        raise ValueError(f"{path} is damaged: it holds no data set")
    return dataset
