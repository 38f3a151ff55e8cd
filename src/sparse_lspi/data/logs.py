"""Reading a logged batch by its spaces, as the same steps would have been read live."""

import numpy as np
from gymnasium import spaces

from sparse_lspi.data.actions import Actions, AnyActions, JointMask
from sparse_lspi.data.spaces import Array, Reader, sorted_keys
from sparse_lspi.data.transitions import MASKS, Transitions


def read_batch(batch: Transitions, reader: Reader, actions: AnyActions) -> Transitions:
    """The batch with its masks as `actions` holds them. Refuses one from other spaces."""
    if not isinstance(batch, Transitions):
        raise TypeError(f"expected a batch of Transitions, not {type(batch).__name__}")
    require_observations(batch, reader)
    choices = actions.choices(batch.actions)
    joint = isinstance(actions, Actions) and _one_flag_an_action(batch, actions, choices)
    read = {}
    for name, observations in zip(
        MASKS, (batch.observations, batch.next_observations), strict=True
    ):
        if (masks := getattr(batch, name)) is not None:
            masks = masks.view(JointMask) if joint else masks
        elif reader.mask_columns is not None:
            masks = observations.reshape(len(batch), -1)[:, reader.mask_columns]
        else:
            continue
        try:
            read[name] = np.asarray(actions.masks(masks))
        except ValueError as error:
            raise ValueError(f"in {name}, {error}") from error
    return batch.with_arrays(**read) if read else batch


def require_observations(batch: Transitions, reader: Reader) -> None:
    """Refuse observations with another shape or other keys than the space has."""
    keys, space = batch.observation_keys, reader.space
    if keys is not None and isinstance(space, spaces.Dict) and keys != sorted_keys(space.spaces):
        raise ValueError(
            f"the observations have the keys {keys}, but their space has "
            f"{sorted_keys(space.spaces)}"
        )
    reader.check(batch.observations, "observations")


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
