"""A batch together with its spaces, read as the same steps would have been read live."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium import spaces

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import Actions, AnyActions, JointMask
from sparse_lspi.data.masks import open_dead_ends
from sparse_lspi.data.spaces import Coordinates, Reader, Space
from sparse_lspi.data.transitions import MASKS, Transitions


@dataclass(frozen=True, eq=False)
class Dataset:
    """A batch with its spaces.

    Args:
        transitions: The batch.
        observation_space: The space of its observations.
        action_space: The space of its actions.
        env: The name of its environment, if known. In a data set that was read from disk this is
            only text: check `needs_import` before building it.
        env_kwargs: `make_env(env, **env_kwargs)` builds that environment.
        notes: What its reader has to tell, such as which column was taken for what.

    >>> batch = Transitions([0, 1], [1, 0], [0.0, 1.0], [1, 1], [False, True])
    >>> len(Dataset(batch, spaces.Discrete(2), spaces.Discrete(2)).transitions)
    2
    """

    transitions: Transitions
    observation_space: Space
    action_space: Space
    env: str | None = None
    env_kwargs: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, kind, wanted in (
            ("transitions", Transitions, "a Transitions"),
            ("observation_space", spaces.Space, "a Gymnasium space"),
            ("action_space", spaces.Space, "a Gymnasium space"),
            ("env", str | None, "the environment's name, or None"),
            ("env_kwargs", dict, "a dict"),
        ):
            if not isinstance(value := getattr(self, name), kind):
                raise TypeError(f"{name} must be {wanted}, not {type(value).__name__}")
        read = read_by_space(self.transitions, Coordinates.of(self.observation_space))
        object.__setattr__(self, "transitions", read)


def read_batch(batch: Transitions, reader: Reader, actions: AnyActions) -> Transitions:
    """The batch with its masks as `actions` holds them. Refuses one from other spaces."""
    if not isinstance(batch, Transitions):
        raise TypeError(f"expected a batch of Transitions, not {type(batch).__name__}")
    batch = read_by_space(batch, reader)
    indices = actions.indices(batch.actions)
    joint = isinstance(actions, Actions) and _one_flag_an_action(batch, actions, indices)
    read = {}
    for name, observations in zip(
        MASKS, (batch.observations, batch.next_observations), strict=True
    ):
        if (masks := getattr(batch, name)) is not None:
            masks = masks.view(JointMask) if joint else masks
        elif reader.mask_columns is not None:
            masks = open_dead_ends(observations.reshape(len(batch), -1)[:, reader.mask_columns])
        else:
            continue
        try:
            read[name] = np.asarray(actions.masks(masks))
        except ValueError as error:
            raise ValueError(f"in {name}, {error}") from error
    return batch.with_arrays(**read) if read else batch


def read_by_space(batch: Transitions, reader: Reader) -> Transitions:
    """The batch with the columns that the space asks for, in its order. Refuses another layout."""
    if batch.positions is not None and reader.structure[0] != "array":
        if reader.encodes:
            raise ValueError(
                "observations with labels or missing values must be given to Transitions as "
                "Coordinates.of(space).rows(observations), or be read by read_table"
            )
        columns = reader.flatten(batch.positions)
        batch = batch.with_arrays(
            observations=batch.observations[:, columns],
            next_observations=batch.next_observations[:, columns],
            _positions=None,
        )
    reader.check(batch.observations, "observations")
    return batch


def _one_flag_an_action(batch: Transitions, actions: Actions, taken: Array) -> bool:
    """Whether the masks are joint ones.

    Those of MultiDiscrete([2, 2]) have the same length end to end. They are read that way only if
    it makes more of the logged actions legal.
    """
    masks = batch.action_masks
    if masks is None:
        later = batch.next_action_masks
        return later is not None and later.shape[1] == actions.size
    if masks.shape[1] != actions.size:
        return False
    legal = [actions.allows(taken, read).sum() for read in (masks, actions.masks(masks))]
    return bool(legal[0] >= legal[1])
