"""What can choose actions in an environment."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, cast

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import Actions, AnyActions, JointMask, actions_for
from sparse_lspi.data.composite import Form
from sparse_lspi.data.factored import FactoredActions
from sparse_lspi.data.masks import require_legal
from sparse_lspi.data.spaces import Reader, Space


class Policy(Protocol):
    """Chooses an action in the environment's own space; `mask` is true for legal actions.

    If it has a method `reset()`, that is called before each episode of a single environment.
    """

    def act(self, observation: Any, mask: Any = None) -> Any: ...


class LanePolicy(Protocol):
    """Chooses an action for each lane, from one row a lane (Tuple and Dict observations flat).

    One that remembers the past has `begin(lanes)`, which is called before the first action of each
    episode, with true for the lanes that start one. With no `begin`, or None in its place, it may
    be asked in several threads, for ever fewer lanes, and in a single environment by its `act`.
    """

    def act_many(self, observations: Array, masks: Array | None) -> Array: ...


AnyPolicy: TypeAlias = Policy | LanePolicy
PolicyLike: TypeAlias = Policy | Callable[[Any], Any]


@dataclass(frozen=True)
class FunctionPolicy:
    """A function of the observation alone."""

    function: Callable[[Any], Any]

    def act(self, observation: Any, mask: Any = None) -> Any:
        return self.function(observation)


@dataclass(frozen=True)
class RandomPolicy:
    """Uniform over the legal actions."""

    actions: AnyActions
    rng: np.random.Generator

    def act(self, observation: Any, mask: Any = None) -> Any:
        return self.actions.action(self.actions.draw(self.rng, mask))

    def act_many(self, observations: Array, masks: Array | None) -> Array:
        return self.actions.actions(self.actions.draw_many(self.rng, len(observations), masks))


def actions_of(policy: Any, space: Space, grid: int | None = None) -> AnyActions:
    """The actions that a policy chooses among, which fix the form of the masks that it is given."""
    own = getattr(policy, "actions", None)
    return own if isinstance(own, Actions | FactoredActions) else actions_for(space, grid)


def as_policy(policy: PolicyLike) -> Policy:
    if hasattr(policy, "in_lanes"):
        return cast(Policy, policy.in_lanes())
    if hasattr(policy, "act") or hasattr(policy, "act_many"):
        return cast(Policy, policy)
    if not callable(policy):
        raise TypeError(
            "a policy is an agent, an object with act(observation, mask) or a function of the "
            f"observation, not {type(policy).__name__}"
        )
    return FunctionPolicy(policy)


def remembers(policy: AnyPolicy) -> bool:
    return getattr(policy, "begin", None) is not None


def begin_of(policy: Any, lanes: int) -> Callable[[Array], Any] | None:
    """What tells a policy that episodes begin in some of so many lanes."""
    if hasattr(policy, "begin"):
        return cast(Callable[[Array], Any] | None, policy.begin)
    return (lambda _: policy.reset()) if lanes == 1 and hasattr(policy, "reset") else None


def act_on_rows(
    policy: AnyPolicy, reader: Reader, form: Form, observations: Array, masks: Array | None
) -> Array:
    """The policy's action for each of a stack of observations, as a batch holds actions."""
    if masks is not None:
        masks = require_legal(masks).view(JointMask)
    if hasattr(policy, "act_many"):
        return form.rows(policy.act_many(observations, masks))
    return form.rows(
        [
            policy.act(reader.unflatten(row.ravel()), None if masks is None else masks[i])
            for i, row in enumerate(observations)
        ]
    )
