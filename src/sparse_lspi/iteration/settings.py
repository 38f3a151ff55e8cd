"""How an agent iterates, and how it collects."""

from dataclasses import dataclass, replace
from typing import TypeVar

from sparse_lspi.limits import (
    make_counts,
    require_below_one,
    require_non_negative,
    require_up_to_one,
)


@dataclass(frozen=True)
class Iteration:
    """The policy-iteration loop. None leaves a setting to the agent; see `agent.choices`.

    Args:
        damping: The share d of the next state's value that is taken from the previous iterate
            (λ-policy iteration; Thiery & Scherrer 2010). 1 gives fitted Q-iteration.
        gap: Widens the margin between actions by 1/(1 − gap) (advantage learning).
        clip: Never bootstraps from a value that the rewards seen cannot produce, and never prefers
            an action for which there are no data.
        standardise: Gives the evaluator standardised variables, with the intercept unpenalised and
            what the actions share split from how they differ.
        ridge: Regularises the projection, relative to each feature's variance.
        max_iterations: The most solves in one `fit`.
        multistep: Takes the damped share from the rest of the episode, as a λ-return with λ = d.

    >>> Iteration(damping=0.5, multistep=True).gap is None
    True
    """

    damping: float | None = None
    gap: float | None = None
    clip: bool = True
    standardise: bool = True
    ridge: float | None = None
    max_iterations: int = 100
    multistep: bool | None = None

    def __post_init__(self) -> None:
        require_up_to_one(damping=self.damping)
        require_non_negative(ridge=self.ridge)
        require_below_one(gap=self.gap)
        make_counts(self, "max_iterations")

    @classmethod
    def textbook(cls, max_iterations: int = 20) -> "Iteration":
        """Lagoudakis & Parr's loop, on the features exactly as given."""
        return cls(0.0, 0.0, False, False, 0.0, max_iterations, False)


@dataclass(frozen=True)
class Schedule:
    """How `learn` alternates between collecting and iterating. None leaves a setting to the agent.

    Args:
        first_round: Steps of random play before the first fit, and the least in any later round.
        growth: Each round adds this share of the steps taken so far.
        largest_round: The most steps in a round.
        window: Keeps only the rounds that hold this many of the latest transitions.
        iterations: Policy iterations after each round.
        exploration: The share of steps that take a random action; for a factored `Box` action, the
            standard deviation of the noise, as a share of the range.
        averaging: The weights played are a running average that keeps this share each round.
        checking: The share of the steps spent on playing new policies greedily, to measure them and
            to act with the best of the recent ones.
        refit: Whether the basis is placed anew each time the steps double, or learned each round.
        lanes: How many episodes run at once, where the environment offers bulk play.
        hindsight: How many hindsight goals each step gets, in an environment with goals.

    >>> Schedule(first_round=1000, growth=0.1).round_size(50_000)
    5000
    """

    first_round: int = 500
    growth: float | None = None
    largest_round: int | None = None
    window: int | None = None
    iterations: int | None = None
    exploration: float | None = None
    averaging: float = 0.0
    checking: float | None = None
    refit: bool = True
    lanes: int = 256
    hindsight: int = 4

    def __post_init__(self) -> None:
        make_counts(self, "first_round", "largest_round", "window", "iterations", "lanes")
        make_counts(self, "hindsight", least=0)
        require_below_one(averaging=self.averaging, checking=self.checking)
        if not (0 <= (self.exploration or 0) <= 1 and 0 <= (self.growth or 0) < float("inf")):
            raise ValueError("exploration must lie between 0 and 1, and growth must be 0 or more")

    def round_size(self, steps_taken: int) -> int:
        size = max(self.first_round, int((self.growth or 0) * steps_taken))
        return min(size, self.largest_round or size)


@dataclass(frozen=True)
class Choices:
    """What the agent settled on for its latest solve.

    Attributes:
        basis: The method: `table` (one feature a state), `learned`, `survival` or `fixed`.
        factored: Whether the actions are searched, where otherwise they are listed.
        bulk: Whether the environment was played in bulk.
        schedule: None after `fit`.
    """

    basis: str
    factored: bool
    iteration: Iteration
    bulk: bool = False
    schedule: Schedule | None = None


Settings = TypeVar("Settings", Iteration, Schedule)


def filled(given: Settings, defaults: Settings) -> Settings:
    """The `given` settings, with the `defaults` for those that are None."""
    return replace(given, **{k: v for k, v in vars(defaults).items() if getattr(given, k) is None})
