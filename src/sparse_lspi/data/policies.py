"""What can choose actions in an environment."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np

from sparse_lspi.data.actions import Actions, JointMask
from sparse_lspi.data.spaces import Array, Coordinates


class Policy(Protocol):
    """Chooses an action in the environment's own space; `mask` is true for legal actions.

    A policy may also have `act_many(observations, masks)`, for arrays with one row per lane of a
    vector environment (Tuple and Dict observations flat). It is then used in place of a loop.
    """

    def act(self, observation: Any, mask: Any = None) -> Any: ...


PolicyLike: TypeAlias = Policy | Callable[[Any], Any]


@dataclass(frozen=True)
class FunctionPolicy:
    function: Callable[[Any], Any]

    def act(self, observation: Any, mask: Any = None) -> Any:
        return self.function(observation)


@dataclass(frozen=True)
class RandomPolicy:
    """Uniform over the legal actions."""

    actions: Actions
    rng: np.random.Generator

    def act(self, observation: Any, mask: Any = None) -> Any:
        return self.actions.action(self.draw(mask))

    def act_many(self, observations: Array, masks: Array | None) -> Array:
        return self.actions.table[self.draw_many(len(observations), masks)]

    def draw(self, mask: Array | None) -> int:
        if mask is None:
            return int(self.rng.random() * self.actions.size)
        legal = require_legal(mask).nonzero()[0]
        return int(legal[int(self.rng.random() * len(legal))])

    def draw_many(self, count: int, masks: Array | None) -> Array:
        scores = 1 + self.rng.random((count, self.actions.size))
        return np.asarray((scores if masks is None else scores * masks).argmax(axis=1))


def require_legal(mask: Array) -> Array:
    """Refuse a mask, or a stack of them, that leaves nothing to choose."""
    if not (mask.any() if mask.ndim == 1 else mask.any(axis=-1).all()):
        raise ValueError("the action mask allows no action, in a state that is not terminal")
    return mask


def as_policy(policy: PolicyLike) -> Policy:
    if hasattr(policy, "act"):
        return policy
    if not callable(policy):
        raise TypeError(
            "a policy is an agent, an object with act(observation, mask) or a function of the "
            f"observation, not {type(policy).__name__}"
        )
    return FunctionPolicy(policy)


def act_on_rows(
    policy: Policy, coordinates: Coordinates, observations: Array, masks: Array | None
) -> Array:
    """The policy's action for each of a stack of observations."""
    if masks is not None:
        masks = require_legal(masks).view(JointMask)
    if hasattr(policy, "act_many"):
        return np.asarray(policy.act_many(observations, masks))
    return np.array(
        [
            policy.act(coordinates.unflatten(row.ravel()), None if masks is None else masks[i])
            for i, row in enumerate(observations)
        ]
    )
