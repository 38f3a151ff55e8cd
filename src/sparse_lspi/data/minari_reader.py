"""Minari data sets as batches of transitions."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from sparse_lspi.data.dataset import Dataset
from sparse_lspi.data.spaces import Coordinates, stack_parts
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.limits import require_memory


def open_minari(name: Path) -> Any:
    """The Minari data set in this folder, or the local one with this id."""
    with _reading(name):
        from minari import MinariDataset
        from minari.dataset.minari_storage import MinariStorage
        from minari.storage.datasets_root_dir import get_dataset_path

        folder = name if name.is_dir() else get_dataset_path(name.as_posix())
        if not folder.is_dir():
            raise ValueError(
                f"there is no such file, and nothing at {folder}; "
                f"`minari download {name.as_posix()}` fetches a published data set"
            )
        if (folder / "data").is_dir():
            folder /= "data"
        # Minari finds a missing space by building the environment, which imports what it names.
        if {"observation_space", "action_space"} - set(MinariStorage.read_raw_metadata(folder)):
            raise ValueError(
                "it does not record its spaces, and finding them would run code that it names; "
                "if you trust it, pass minari.load_dataset(...) to read_dataset"
            )
        return MinariDataset(folder)


def from_minari(source: Any) -> Dataset:
    """Every step of every episode, with the masks in `infos["action_mask"]` if there are any."""
    if not hasattr(source, "iterate_episodes"):
        raise TypeError(
            f"a data set is a path, a Minari id or a MinariDataset, not {type(source).__name__}"
        )
    with _reading(source.id):
        require_memory(
            16 * Coordinates.of(source.observation_space).width * source.total_steps,
            f"its {source.total_steps:,} steps",
            "pass a part of it, from its filter_episodes method",
        )
        episodes = [_steps(episode) for episode in source.iterate_episodes() if len(episode)]
        if not episodes:
            raise ValueError("it holds no steps")
        spaces = source.observation_space, source.action_space
        return Dataset(Transitions.concatenate(episodes), *spaces, *_origin(source.env_spec))


def _steps(episode: Any) -> Transitions:
    # An episode holds one more observation than it has steps.
    observations = stack_parts(episode.observations)
    terminated, truncated = episode.terminations, np.array(episode.truncations, dtype=bool)
    truncated[-1] |= not terminated[-1]
    masks = (episode.infos or {}).get("action_mask")
    if masks is not None and len(masks) == len(episode):
        # Only the steps' infos were logged, not the one from reset.
        masks = np.vstack([np.ones_like(masks[:1]), masks])
    try:
        return Transitions(
            observations[:-1],
            episode.actions,
            episode.rewards,
            observations[1:],
            terminated,
            truncated,
            *(() if masks is None else (masks[:-1], masks[1:])),
        )
    except ValueError as error:
        raise ValueError(f"in episode {episode.id}, {error}") from error


def _origin(spec: Any) -> tuple[str | None, dict[str, Any]]:
    """The environment's id and arguments, unless wrappers made it something else."""
    if spec is None or spec.additional_wrappers:
        return None, {}
    limit = {} if spec.max_episode_steps is None else {"max_episode_steps": spec.max_episode_steps}
    kwargs = {key: value for key, value in spec.kwargs.items() if key != "render_mode"}
    return spec.id, kwargs | limit


@contextmanager
def _reading(name: object) -> Iterator[None]:
    """Minari reports a damaged data set with assertions and lookups as often as with messages."""
    try:
        yield
    except ImportError as error:
        raise ValueError(
            f"reading {name} as a Minari data set needs an extra: "
            f"pip install 'sparse-lspi[minari]' ({error})"
        ) from error
    except Exception as error:
        cause = error if isinstance(error, ValueError) else f"it is damaged ({error!r})"
        raise ValueError(f"cannot read the Minari data set {name}: {cause}") from error
