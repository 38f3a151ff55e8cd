"""A way of choosing as the policy of lanes, with the memory of each lane's episode."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import AnyActions
from sparse_lspi.features.memory import Memory

NEEDS_THE_PAST = (
    "this agent has memory, so it cannot act on rows without their past; call reset() and then "
    "act(observation) at each step, or predict(observations, state, episode_start), or train it "
    "with memory=False"
)


class LanePlayer:
    """`choose` takes flat rows, which end with the `memory` if there is one, and gives indices.

    With a `state`, it goes on where that one's player left off. Otherwise it waits for `begin`.
    """

    def __init__(
        self,
        choose: Callable[[Array, Array | None], Array],
        actions: AnyActions,
        memory: Memory | None = None,
        state: dict[str, Any] | None = None,
    ) -> None:
        self.actions, self.state = actions, {} if state is None else state
        self._choose = memory.around(choose, self.state) if memory else choose
        self.begin = self._begin if memory else None
        self._waiting = bool(memory) and state is None

    def act_many(self, observations: Array, masks: Array | None) -> Array:
        if self._waiting:
            raise ValueError(NEEDS_THE_PAST)
        return self.actions.actions(
            self._choose(observations.reshape(len(observations), -1), masks)
        )

    def _begin(self, lanes: Array) -> None:
        self._waiting = False
        if lanes.all():
            self.state.clear()
        else:
            self.state["begun"] = np.array(lanes)[:, None]
