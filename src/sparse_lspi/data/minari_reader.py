"""Minari data sets as batches of transitions."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from sparse_lspi.data.actions import actions_for
from sparse_lspi.data.composite import Form
from sparse_lspi.data.environments import describe_spec
from sparse_lspi.data.factored import FactoredActions
from sparse_lspi.data.logs import Dataset
from sparse_lspi.data.masks import stack_flags
from sparse_lspi.data.spaces import MASK, Coordinates
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.extras import needs_extra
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
        coordinates = Coordinates.of(source.observation_space)
        require_memory(
            16 * coordinates.width * source.total_steps,
            f"its {source.total_steps:,} steps",
            "pass a part of it, from its filter_episodes method",
        )
        both = source.observation_space, source.action_space
        if getattr(source.storage, "jpeg_encoding", False) and any(map(_holds_image, both)):
            raise ValueError(
                "Minari took its bytes for images and stored them as JPEG, which changes the "
                "numbers; record it again with jpeg_encoding=False"
            )
        episodes = [
            _steps(episode, coordinates, source.action_space)
            for episode in source.iterate_episodes()
            if len(episode)
        ]
        if not episodes:
            raise ValueError("it holds no steps")
        return Dataset(Transitions.concatenate(episodes), *both, *describe_spec(source.env_spec))


def _steps(episode: Any, coordinates: Coordinates, action_space: Any) -> Transitions:
    # An episode holds one more observation than it has steps.
    terminated, truncated = episode.terminations, np.array(episode.truncations, dtype=bool)
    truncated[-1] |= not terminated[-1]
    form = Form(action_space)
    try:
        observations = coordinates.rows(episode.observations).reshape(-1, *coordinates.shape)
        masks = (episode.infos or {}).get(MASK)
        if masks is not None:
            masks, parts = _as_logged(masks), FactoredActions(action_space)
            masks = parts.masks(masks) if form.is_nested(masks) else stack_flags(masks)
            sizes = parts.levels
            if masks.shape[1] == sizes.sum() == sizes.prod(dtype=float):
                # In a batch, masks of this length would be taken for one flag an action.
                masks = np.asarray(actions_for(action_space).masks(masks))
            if len(masks) == len(episode):  # The info from reset was not logged.
                masks = np.vstack([np.ones_like(masks[:1]), masks])
        return Transitions(
            observations[:-1],
            form.rows(episode.actions),
            episode.rewards,
            observations[1:],
            terminated,
            truncated,
            *(() if masks is None else (masks[:-1], masks[1:])),
            episode_ids=np.full(len(episode), episode.id),
            episode_steps=np.arange(len(episode)),
        )
    except ValueError as error:
        raise ValueError(f"in episode {episode.id}, {error}") from error


def _as_logged(masks: Any) -> Any:
    """Minari gives a tuple in `infos` back as a dict, with the keys _index_0 or 0 and so on."""
    if not isinstance(masks, Mapping):
        return masks
    parts = {str(key).removeprefix("_index_"): _as_logged(part) for key, part in masks.items()}
    if parts.keys() != {*map(str, range(len(parts)))}:
        return parts
    return tuple(parts[str(at)] for at in range(len(parts)))


def _holds_image(space: Any) -> bool:
    from minari.dataset.minari_storage import is_image_space

    if isinstance(space, spaces.Dict | spaces.Tuple):
        return any(map(_holds_image, space.values() if isinstance(space, spaces.Dict) else space))
    return bool(is_image_space(space))


@contextmanager
def _reading(name: object) -> Iterator[None]:
    """Minari reports a damaged data set with assertions and lookups as often as with messages."""
    try:
        with needs_extra("minari", f"reading {name} as a Minari data set"):
            yield
    except ImportError as error:
        raise ValueError(str(error)) from error
    except Exception as error:
        cause = error if isinstance(error, ValueError) else f"it is damaged ({error!r})"
        raise ValueError(f"cannot read the Minari data set {name}: {cause}") from error
