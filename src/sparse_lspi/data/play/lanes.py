"""The one loop that plays a policy. An environment is one lane, and a vector environment many."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from gymnasium.vector import VectorEnv

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import AnyActions
from sparse_lspi.data.environments import AnyEnv
from sparse_lspi.data.play.interface import mask_method, spaces_of
from sparse_lspi.data.play.policies import AnyPolicy, begin_of
from sparse_lspi.data.spaces import Reader

Step: TypeAlias = tuple[Any, Any, Any, Any, Any, Any, Any, Any, Any, int]
"""Rows, masks, actions, rewards, terminated, truncated, next rows, next masks, `began`, `clock`.

Arrays have an entry for each lane; a single environment has the bare values, which is quicker.
Where an episode ended, the next row and mask are its last. None of them is changed later.
"""


class Lanes(ABC):
    """The episodes under way in `count` lanes, which go on from one `run` to the next.

    `steps` counts the steps of all lanes, and `clock` those of one. A lane's episode `began` at
    that time on the clock, and has earned its entry of `totals`. As an episode ends, `returns`
    gains its total and `returned_lanes` its lane. `info` is that of the last step.

    The lanes act next on flat `rows` and on `masks`. A mask is `info["action_mask"]`, or else a
    `Dict` observation's `action_mask`, or else the environment's `action_masks`.
    """

    rows: Any
    masks: Any
    totals: Any
    began: Any
    info: Any
    longest = 0
    """The most steps of an episode that a single environment has ended by itself."""

    def __init__(self, env: AnyEnv, actions: AnyActions, seed: int | None) -> None:
        self.env: Any = env
        self.count: int = env.num_envs if isinstance(env, VectorEnv) else 1
        self.reader, self.steps, self.clock = Reader(spaces_of(env)[0], actions=actions), 0, 0
        self.returns, self.returned_lanes = list[float](), list[int]()
        self.actions, self._ask_masks = actions, mask_method(env)
        self._seed, self._ongoing = seed, False
        self._starting: Array | None = None
        self._every = np.ones(self.count, bool)

    def run(
        self,
        policy: AnyPolicy,
        steps: float,
        episodes: float = math.inf,
        note: Callable[[Step], Any] = id,
    ) -> None:
        """Go on for at most `steps` steps, or until `episodes` more have ended, and `note` each."""
        choose, begin, returns = self._chooser(policy), begin_of(policy, self.count), self.returns
        last, enough = self.steps + steps - self.count, len(returns) + episodes
        while self.steps <= last and len(returns) < enough:
            if not self._ongoing:
                self.start()
            if begin is not None and self._starting is not None and self._starting.any():
                begin(self._starting)
            actions = choose()
            # If the step raises, it counts, and the episodes cannot go on.
            self.steps, self._ongoing, self._starting = self.steps + self.count, False, None
            note(self._step(actions))
            self.clock += 1

    def start(self) -> None:
        """Reset every lane now. `run` does so when it must."""
        self._reset(self._seed)
        self._seed, self._ongoing, self._starting = None, True, self._every.copy()

    def restart(self, seed: int | None = None) -> None:
        """Drop the episodes under way; the next ones start from `seed`, if given."""
        self._ongoing, self._seed = False, self._seed if seed is None else seed

    @property
    def age(self) -> int:
        """The steps of the oldest episode under way."""
        return self.clock - int(np.min(self.began)) if self._ongoing else 0

    def retire(self, lanes: list[int]) -> bool:
        """Drop these lanes, if the environment offers to."""
        return False

    @abstractmethod
    def numbers(self, name: str) -> Any:
        """What the last step's info holds under a name, or NaN. Dots lead into inner dicts."""

    @abstractmethod
    def _chooser(self, policy: AnyPolicy) -> Callable[[], Any]:
        """What asks the policy for the next actions, as the environment takes them."""

    @abstractmethod
    def _reset(self, seed: int | None) -> None: ...

    @abstractmethod
    def _step(self, actions: Any) -> Step: ...
