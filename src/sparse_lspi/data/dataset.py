"""Transitions together with what is needed to learn from them without their environment."""

from dataclasses import dataclass, field
from typing import Any

from gymnasium import spaces

from sparse_lspi.data.logs import read_by_space
from sparse_lspi.data.spaces import Coordinates, Space
from sparse_lspi.data.transitions import Transitions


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
