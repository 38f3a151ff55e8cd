"""A batch of transitions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from sparse_lspi.data.spaces import Array, flatten

_NUMBERS_AT_ONCE = 2**22


@dataclass(frozen=True, eq=False, init=False)
class Transitions:
    """Steps taken by any behaviour policy, as arrays that share their first axis.

    Actions are in the environment's own action space. Tuple and Dict observations are held flat,
    Dict parts in the order of their sorted keys. Only `terminated` stops bootstrapping;
    `truncated` just marks where an episode was cut. A mask has one boolean per action, true where
    the action is legal.
    """

    observations: Array
    actions: Array
    rewards: Array
    next_observations: Array
    terminated: Array
    truncated: Array
    action_masks: Array | None
    next_action_masks: Array | None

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
    ) -> None:
        given = {
            "observations": observations,
            "actions": actions,
            "rewards": rewards,
            "next_observations": next_observations,
            "terminated": terminated,
            "truncated": np.zeros(np.shape(terminated), bool) if truncated is None else truncated,
            "action_masks": action_masks,
            "next_action_masks": next_action_masks,
        }
        arrays = {name: _numbers(value, name) for name, value in given.items() if value is not None}
        n = len(arrays["observations"])
        if n == 0:
            raise ValueError("a batch needs at least one transition")
        for name, array in arrays.items():
            if len(array) != n:
                raise ValueError(f"{name} has {len(array)} rows, but observations has {n}")
        if arrays["next_observations"].shape != arrays["observations"].shape:
            raise ValueError(
                f"next_observations has shape {arrays['next_observations'].shape}, "
                f"but observations has {arrays['observations'].shape}"
            )
        for name, kind in (("rewards", float), ("terminated", bool), ("truncated", bool)):
            if arrays[name].size != n:
                raise ValueError(f"{name} must hold one value a row, not {arrays[name].shape[1:]}")
            given_as, arrays[name] = arrays[name], arrays[name].reshape(n).astype(kind, copy=False)
            if kind is bool and (arrays[name] != given_as.reshape(n)).any():
                raise ValueError(f"{name} must hold only true and false, or 1 and 0")
        for name in arrays.keys() & {"action_masks", "next_action_masks"}:
            if arrays[name].ndim != 2:
                raise ValueError(f"{name} must have shape (rows, actions): {arrays[name].shape}")
            arrays[name] = arrays[name].astype(bool, copy=False)
        for name in given:
            object.__setattr__(self, name, arrays.get(name))

    def __len__(self) -> int:
        return len(self.rewards)

    def __getitem__(self, rows: slice | Array) -> "Transitions":
        """Some of the transitions; a slice shares memory with the whole."""
        part = object.__new__(Transitions)  # These rows are checked already.
        for name, array in self._arrays().items():
            object.__setattr__(part, name, None if array is None else array[rows])
        return part

    @classmethod
    def concatenate(cls, batches: Sequence["Transitions"]) -> "Transitions":
        """The batches one after another. Where only some have masks, the rest allow everything."""
        if len(batches) == 1:
            return batches[0]
        joined = {}
        for name in batches[0]._arrays():
            arrays = [getattr(batch, name) for batch in batches]
            if present := [array for array in arrays if array is not None]:
                joined[name] = np.concatenate(
                    [
                        np.ones((len(batch), present[0].shape[1]), bool) if array is None else array
                        for batch, array in zip(batches, arrays, strict=True)
                    ]
                )
        return cls(**joined)

    def _arrays(self) -> dict[str, Array | None]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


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


def _numbers(value: Any, name: str) -> Array:
    try:
        if isinstance(value, list | tuple) and value and isinstance(value[0], Mapping | tuple):
            value = [flatten(row) for row in value]
        array: Array = np.asanyarray(value)
    except ValueError as error:
        raise ValueError(f"the rows of {name} differ in shape: {error}") from error
    if array.dtype.kind not in "fiub" or array.ndim == 0:
        raise ValueError(f"{name} must be an array of numbers with one row per transition")
    require_finite(array, name)
    return array
