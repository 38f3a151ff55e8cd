"""Transitions together with what is needed to learn from them without their environment."""

from dataclasses import dataclass, field
from typing import Any

from gymnasium import spaces

from sparse_lspi.data.spaces import Coordinates, Space
from sparse_lspi.data.transitions import Transitions


@dataclass(frozen=True, eq=False)
class Dataset:
    """`make_env(env, **env_kwargs)` rebuilds the environment, where it is known.

    In a data set that was read from disk, `env` is only text: check `needs_import` before
    building it.
    """

    transitions: Transitions
    observation_space: Space
    action_space: Space
    env: str | None = None
    env_kwargs: dict[str, Any] = field(default_factory=dict)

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
        Coordinates.of(self.observation_space).check(self.transitions.observations, "observations")
