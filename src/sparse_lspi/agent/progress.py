"""What an agent has learned and collected."""

import math
from dataclasses import dataclass, field, replace

from sparse_lspi.agent.iteration import Iterate, Solve
from sparse_lspi.agent.online.selecting import Trial
from sparse_lspi.agent.states import States
from sparse_lspi.data.transitions import Transitions


@dataclass(frozen=True)
class Round:
    """Totals after one round. `mean_return` is over the episodes that ended in it, or NaN."""

    steps: int
    episodes: int
    mean_return: float
    active_features: int
    seconds: float
    greedy_return: float = math.nan


@dataclass
class Progress:
    """A checkpoint holds exactly this."""

    chosen: Iterate | None = None
    """What the agent acts with."""
    latest: Iterate | None = None
    """Where iteration goes on from."""
    trials: list[Trial] = field(default_factory=list)
    batches: list[Transitions] = field(default_factory=list)
    history: list[Solve] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)
    steps: int = 0
    stop_reason: str | None = None
    states: States | None = None
    """A sample that explains the policy once the batches are gone."""
    logged: bool = False
    """Whether the batches began as a log, whose rows that sample must not give away."""

    @property
    def held(self) -> int:
        return sum(map(len, self.batches))

    @property
    def lacks_its_data(self) -> bool:
        """Whether the policy was saved without its transitions, and fewer than half are made up.

        A fit on so few would lose what it knows.
        """
        saved = self.chosen is not None and self.latest is None and bool(self.history)
        return saved and 2 * self.held < self.history[-1].samples

    def for_acting(self) -> "Progress":
        return replace(self, latest=None, trials=[], batches=[])

    def cut_episode(self) -> None:
        """Mark the episode under way as truncated: the next transition will begin another."""
        if self.batches and not (last := self.batches[-1]).terminated[-1]:
            flags = last.truncated.copy()
            flags[-1] = True
            self.batches[-1] = replace(last, truncated=flags)

    def forget_beyond(self, window: int | None) -> int:
        """Drop the oldest batches that the window does without, and count their transitions."""
        dropped = 0
        while window and self.held - len(self.batches[0]) >= window:
            dropped += len(self.batches.pop(0))
        return dropped
