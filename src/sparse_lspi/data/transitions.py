"""A batch of transitions."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.episodes import (
    Links,
    following_by_id,
    following_by_state,
    ids_and_steps,
    link,
)
from sparse_lspi.data.masks import join_masks, stack_flags
from sparse_lspi.data.reading import as_numbers, quoted
from sparse_lspi.data.successors import Successors
from sparse_lspi.data.unread import positions, stack

MASKS = "action_masks", "next_action_masks"
_NUMBERS_AT_ONCE = 2**22


class _Expanded:
    """Reads the next observations as an array, however a batch holds them."""

    def __get__(self, batch: Any, owner: Any = None) -> Array:
        if batch is None:
            raise AttributeError("next_observations has no default")
        array: Array = np.asanyarray(batch.successors)
        return array

    def __set__(self, batch: Any, value: Any) -> None:
        vars(batch)["next_observations"] = value


@dataclass(frozen=True, eq=False, init=False)
class Transitions:
    """Steps taken by any behaviour policy, as arrays with one row a step.

    Args:
        observations: An array or a data frame, or a list of tuples or dicts, which are held flat.
        actions: In the environment's own action space; for `Labels`, the labels. Tuples and dicts
            are held flat, with a label inside them as its position.
        rewards: One number a row.
        next_observations: None takes them from the following rows. An episode's last row is then
            dropped, unless it terminated.
        terminated: True where no reward can follow. Only this stops bootstrapping.
        truncated: True where an episode was cut short.
        action_masks: True for each legal action, in any form that an environment may give.
        next_action_masks: The same for the next state; by default from the following rows.
        episode_ids: Each row's episode, as a number or text. By default a row is followed by one
            that begins where it leads, unless it is terminated or truncated.
        episode_steps: Each row's place in its episode, from 0. By default the rows of an episode
            are in order.
        propensities: The probability with which each row's action was chosen, where it was logged.
            For an amount, its density.

    >>> batch = Transitions([0, 1, 5, 6], [0, 0, 0, 0], [0, 1, 0, 0], None, [0, 1, 0, 0])
    >>> batch.observations.tolist(), batch.next_observations.tolist()
    ([0, 1, 5], [1, 1, 6])
    >>> batch.episodes.tolist(), batch.following.tolist(), batch.starts.tolist()
    ([0, 0, 1], [1, -1, -1], [0, 2])
    """

    __slots__ = ("__dict__", "__weakref__", "_linked", "_positions")  # `vars` has the arrays alone.

    observations: Array
    actions: Array
    rewards: Array
    next_observations: Array
    terminated: Array
    truncated: Array
    action_masks: Array | None
    next_action_masks: Array | None
    episode_ids: Array
    episode_steps: Array
    propensities: Array | None
    if not TYPE_CHECKING:
        next_observations = _Expanded()

    def __init__(
        self,
        observations: Any,
        actions: Any,
        rewards: Any,
        next_observations: Any,
        terminated: Any,
        truncated: Any = None,
        action_masks: Any = None,
        next_action_masks: Any = None,
        *,
        episode_ids: Any = None,
        episode_steps: Any = None,
        propensities: Any = None,
    ) -> None:
        needed = {
            "observations": observations,
            "actions": actions,
            "rewards": rewards,
            "terminated": terminated,
        }
        optional = {
            "next_observations": next_observations,
            "truncated": truncated,
            "action_masks": action_masks,
            "next_action_masks": next_action_masks,
            "episode_ids": episode_ids,
            "episode_steps": episode_steps,
            "propensities": propensities,
        }
        given = needed | {name: value for name, value in optional.items() if value is not None}
        arrays = _checked({name: _array(value, name) for name, value in given.items()})
        _place_in_episodes(arrays)
        _take_from_following_rows(arrays)
        vars(self).update(dict.fromkeys((*MASKS, "propensities")) | arrays)
        if (found := positions(observations)) is not None:
            _require_alike(found, positions(next_observations))
            object.__setattr__(self, "_positions", found)

    def __setstate__(self, state: Any) -> None:
        for part in state if isinstance(state, tuple) else (state,):
            for name, value in part.items():
                object.__setattr__(self, name, value)

    def __len__(self) -> int:
        return len(self.rewards)

    def __getitem__(self, rows: slice | Array) -> "Transitions":
        """Some of the transitions; a slice shares memory with the whole."""
        parts = dict[str, Any]()
        for name, held in vars(self).items():
            if held is not None:
                parts[name] = held.part(rows) if isinstance(held, Successors) else held[rows]
        return self.with_arrays(**parts)

    @classmethod
    def concatenate(cls, batches: Sequence["Transitions"]) -> "Transitions":
        """The batches one after another.

        Where only some have masks, the rest allow everything. Where only some have
        propensities, the result has none.
        """
        if len(batches) == 1:
            return batches[0]
        for batch in batches[1:]:
            _require_alike(batches[0].positions, batch.positions)
        joined, counts = dict[str, Any](), [len(batch) for batch in batches]
        for name in (field.name for field in fields(cls)):
            held = [vars(batch)[name] for batch in batches]
            if all(isinstance(part, Successors) for part in held):
                joined[name] = Successors.joined(joined["observations"], held)
            elif name in MASKS:
                joined[name] = join_masks(held, counts)
            else:
                joined[name] = None if any(part is None for part in held) else np.concatenate(held)
        return batches[0].with_arrays(**joined)

    def packed(self) -> "Transitions":
        """The batch with each observation held once. Its arrays must not be changed in place.

        `next_observations` is then made anew whenever it is read; `successors` reads some rows.
        """
        if isinstance(self.successors, Successors):
            return self
        held = Successors.of(self.observations, self.successors, self.following)
        return self.with_arrays(next_observations=held)

    def with_arrays(self, **arrays: Array | Successors | None) -> "Transitions":
        """The batch with some arrays replaced by others that need no checking."""
        if "observations" in arrays and "next_observations" not in arrays:
            arrays["next_observations"] = self.next_observations  # It may refer to the old ones.
        batch = object.__new__(Transitions)
        batch.__setstate__(vars(self) | {"_positions": self.positions} | arrays)
        return batch

    @property
    def successors(self) -> Array | Successors:
        """The next observations as they are held, which is by reference in a `packed` batch."""
        return vars(self)["next_observations"]  # type: ignore[no-any-return]

    @property
    def flat_observations(self) -> Array:
        """The observations, each as one row of numbers."""
        return self.observations.reshape(len(self), -1)

    @property
    def flat_next_observations(self) -> Array:
        """The next observations, each as one row of numbers."""
        return self.next_observations.reshape(len(self), -1)

    @property
    def following(self) -> Array:
        """For each row, the row that comes next in its episode; -1 if the batch has none."""
        return self._links.following

    @property
    def episodes(self) -> Array:
        """Each row's episode, numbered from 0 in the order in which they begin."""
        return self._links.episodes

    @property
    def starts(self) -> Array:
        """The rows that begin an episode. A slice may lack an episode's first row."""
        return np.flatnonzero(self.episode_steps == 0)

    @property
    def positions(self) -> Any:
        """Where the parts of an observation went, until a space has read them; or else None."""
        return getattr(self, "_positions", None)

    def episode_rows(self) -> list[Array]:
        """Each episode's rows, in the order of its steps."""
        return np.split(self._links.order, np.cumsum(np.bincount(self.episodes)))[:-1]

    def stretches(self, steps: int) -> Array:
        """Each row's stretch, numbered from 0, with the episodes cut every so many `steps`."""
        within = self.episode_steps // steps
        return np.unique(self.episodes * (within.max() + 1) + within, return_inverse=True)[1]

    @property
    def _links(self) -> Links:
        links = getattr(self, "_linked", None)
        if links is None:
            links = link(self.episode_ids, self.episode_steps, self.terminated | self.truncated)
            object.__setattr__(self, "_linked", links)
        return links


def require_finite(array: Array, name: str) -> None:
    """Refuse NaN and infinity, naming the first row that holds one."""
    if array.dtype.kind != "f" or array.size == 0:
        return
    step = max(1, _NUMBERS_AT_ONCE * len(array) // array.size)
    for start in range(0, len(array), step):
        finite = np.isfinite(array[start : start + step])
        if not finite.all():
            at = np.argwhere(~finite)[0]
            kind = "NaN" if np.isnan(array[start:][tuple(at)]) else "an infinite value"
            raise ValueError(f"{name} holds {kind} in row {start + at[0]}")


def _array(value: Any, name: str) -> Array:
    if name in MASKS:
        try:
            return np.atleast_1d(stack_flags(value))
        except ValueError as error:
            raise ValueError(f"in {name}, {error}") from error
    try:
        array = stack(value)
    except ValueError as error:
        raise ValueError(f"the rows of {name} differ in shape: {error}") from error
    if array.dtype.kind == "U" and array.ndim == 1 and name in ("actions", "episode_ids"):
        return array
    if array.dtype.char in "Oeg":  # Decimals, say, or floats that the kernels do not take.
        with suppress(ValueError):
            array = as_numbers(array, name)
    if array.dtype.kind not in "fiub" or array.ndim == 0:
        raise ValueError(f"{name} must be an array of numbers with one row per transition")
    require_finite(array, name)
    return array


def _require_alike(first: Any, other: Any) -> None:
    """The same parts in other places would be taken for one another."""
    if isinstance(first, dict) and isinstance(other, dict):  # Wear may be next_wear in the other.
        shared = [key for key in first if key in other]
        first, other = ({key: parts[key] for key in shared} for parts in (first, other))
    if first is not None and other is not None and first != other:
        raise ValueError(
            f"the observations differ in their parts or in the order of these: {quoted(first)} "
            f"and {quoted(other)}"
        )


def _checked(arrays: dict[str, Array]) -> dict[str, Array]:
    n, shape = len(arrays["observations"]), arrays["observations"].shape
    if n == 0:
        raise ValueError("a batch needs at least one transition")
    arrays.setdefault("truncated", np.zeros(n, bool))
    for name, array in arrays.items():
        if len(array) != n:
            raise ValueError(f"{name} has {len(array)} rows, but observations has {n}")
        if name == "next_observations" and array.shape != shape:
            raise ValueError(f"{name} has shape {array.shape}, but observations has {shape}")
        if name in MASKS and array.ndim != 2:
            raise ValueError(f"{name} must have shape (rows, actions): {array.shape}")
    if "episode_ids" in arrays and arrays["episode_ids"].dtype.kind not in "iu":
        arrays["episode_ids"] = np.unique(arrays["episode_ids"], return_inverse=True)[1]
    for name, kind, values in (
        ("rewards", float, ""),
        ("terminated", bool, "true and false, or 1 and 0"),
        ("truncated", bool, "true and false, or 1 and 0"),
        ("propensities", float, ""),
        ("episode_ids", np.int64, ""),
        ("episode_steps", np.int64, "whole numbers"),
    ):
        if name in arrays:
            if arrays[name].size != n:
                raise ValueError(f"{name} must hold one value a row, not {arrays[name].shape[1:]}")
            given = arrays[name].reshape(n)
            arrays[name] = given.astype(kind, copy=False)
            if values and (arrays[name] != given).any():
                raise ValueError(f"{name} must hold only {values}")
    if "propensities" in arrays and (impossible := arrays["propensities"] <= 0).any():
        raise ValueError(f"propensities must be above 0, which row {impossible.argmax()} is not")
    return arrays


def _place_in_episodes(arrays: dict[str, Array]) -> None:
    """Work out the episodes' ids and steps, where they were not given."""
    if "episode_steps" in arrays:
        if "episode_ids" not in arrays:
            raise ValueError("episode_steps needs episode_ids as well")
        return
    ended = arrays["terminated"] | arrays["truncated"]
    if "episode_ids" in arrays or "next_observations" not in arrays:
        following = following_by_id(arrays.get("episode_ids", np.zeros(len(ended))), ended)
    else:
        following = following_by_state(arrays["observations"], arrays["next_observations"], ended)
    ids, arrays["episode_steps"] = ids_and_steps(following)
    arrays.setdefault("episode_ids", ids)


def _take_from_following_rows(arrays: dict[str, Array]) -> None:
    """Fill in the next observations and masks that were not given."""
    masks_wanted = "action_masks" in arrays and "next_action_masks" not in arrays
    if "next_observations" in arrays and not masks_wanted:
        return
    ended = arrays["terminated"] | arrays["truncated"]
    following = link(arrays["episode_ids"], arrays["episode_steps"], ended).following
    last = following < 0
    if masks_wanted:
        arrays["next_action_masks"] = arrays["action_masks"][following] | last[:, None]
    if "next_observations" not in arrays:
        kept = arrays["terminated"] | ~last
        if not kept.any():
            raise ValueError(
                "no row terminates or is followed by another of its episode, so no next "
                "observation is known; pass next_observations"
            )
        onward = np.where(last, np.arange(len(last)), following)
        arrays["truncated"] = arrays["truncated"] | ~kept[onward]
        arrays["next_observations"] = arrays["observations"][onward]
        if not kept.all():
            arrays.update({name: array[kept] for name, array in arrays.items()})
