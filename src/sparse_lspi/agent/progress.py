"""What an agent has learned and collected."""

import math
from dataclasses import dataclass, field, replace

from sparse_lspi.agent.inspection.states import States
from sparse_lspi.agent.online.selecting import Trial
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.iteration.loop import Iterate, Solve
from sparse_lspi.iteration.settings import Choices


@dataclass(frozen=True)
class Round:
    """The record of one round of `learn`.

    Attributes:
        greedy_return: The mean return of the policy that the agent now acts with, when it was
            checked without exploration. NaN if it has not been.
        cut: Whether some of those episodes were cut, since they would not end.
        mean_return: That of the round's exploring episodes, which is lower. NaN if none ended.
        active_features: The policy's nonzero weights.
        steps, episodes, seconds: Totals so far.
    """

    steps: int
    episodes: int
    greedy_return: float = field(default=math.nan, kw_only=True)
    cut: bool = field(default=False, kw_only=True)
    mean_return: float
    active_features: int
    seconds: float


@dataclass
class Progress:
    """A checkpoint holds exactly this."""

    chosen: Iterate | None = None
    """What the agent acts with."""
    latest: Iterate | None = None
    """The last solve, from which iteration goes on."""
    average: Iterate | None = None
    """The running average of the solves, which explores and is checked."""
    curious: Iterate | None = None
    """What explores instead while the rewards say nothing."""
    placed_at: int = 0
    """The steps taken when the features were last placed."""
    fresh: int = 0
    """How many of the transitions have come since the last solve."""
    choices: Choices | None = None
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
    inherited: bool = field(default=False, init=False)
    """Whether `chosen` came from a log or another environment, and has yet to be checked."""

    @property
    def played(self) -> Iterate | None:
        """After `fit` or `save` there is no average yet."""
        return self.average or self.latest or self.chosen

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
        return replace(
            self, latest=None, average=None, curious=None, trials=[], batches=[], fresh=0
        )

    def forget_beyond(self, window: int | None) -> None:
        """Drop the oldest batches that the window does without."""
        while window and self.batches and self.held - len(self.batches[0]) >= window:
            self.batches.pop(0)
        self.fresh = min(self.fresh, self.held)
