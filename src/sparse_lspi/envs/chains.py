"""The small Markov chains on which least-squares methods are usually tried."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium import Env
from gymnasium.spaces import Discrete
from numpy.typing import NDArray

from sparse_lspi.envs.spaces import NamedBox

Outcome: TypeAlias = tuple[float, int, float, bool]
"""Probability, next state, reward and whether the episode terminates."""

_LONGEST_CHAIN = 100_000


class FiniteMDP(Env[Any, int]):
    """An environment that samples from its own model, `P[state][action]`, a list of outcomes.

    The observation is the state's number or, when `features` are given by name with one value
    for each state, those values.
    """

    def __init__(
        self,
        model: dict[int, dict[int, list[Outcome]]],
        start: NDArray[np.float64],
        features: dict[str, NDArray[np.float64]] | None = None,
    ) -> None:
        self.P = model
        self.initial_state_distrib = start
        self.action_space = Discrete(len(model[0]))  # type: ignore[assignment]
        self._table = np.column_stack(list(features.values())) if features else None
        if features and self._table is not None:
            self.observation_space = NamedBox(
                0.0, self._table.max(), (len(features),), list(features), np.float64
            )
        else:
            self.observation_space = Discrete(len(model))
        self._state = 0

    def observation_of(self, state: int) -> Any:
        """What an agent sees in this state."""
        return state if self._table is None else self._table[state].copy()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = int(self.np_random.choice(len(self.P), p=self.initial_state_distrib))
        return self.observation_of(self._state), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise ValueError(f"the action {action!r} is not in {self.action_space}")
        draw = self.np_random.random()
        for outcome in self.P[self._state][int(action)]:
            draw -= outcome[0]
            if draw < 0:
                break
        _, self._state, reward, terminated = outcome
        return self.observation_of(self._state), reward, terminated, False, {}


class TwoState(FiniteMDP):
    """Both states lead to the second, which costs 1 a step. There is one action.

    Episodes start in either state, so episodes of one step are the off-policy sample on which
    temporal-difference methods fail. With `features`, the observation is φ = 1 or 2.
    """

    def __init__(self, features: bool = False) -> None:
        model = {state: {0: [(1.0, 1, float(-state), False)]} for state in (0, 1)}
        super().__init__(
            model, np.full(2, 0.5), {"phi": np.array([1.0, 2.0])} if features else None
        )


class BoyanChain(FiniteMDP):
    """Boyan's (1999) 13 states, walked from 12 down to 0 by hops of one or two. One action.

    The episode ends with a step of reward 0 taken in state 0, so that this state is sampled too.
    With `features`, the observation is four tent functions that peak at states 12, 8, 4 and 0;
    the undiscounted value is exactly their combination with weights (−24, −16, −8, 0).
    """

    def __init__(self, features: bool = False) -> None:
        model = {0: {0: [(1.0, 0, 0.0, True)]}, 1: {0: [(1.0, 0, -2.0, False)]}}
        for state in range(2, 13):
            model[state] = {0: [(0.5, state - hop, -3.0, False) for hop in (1, 2)]}
        tents = {
            f"tent{peak}": np.maximum(0.0, 1 - np.abs(np.arange(13) - peak) / 4)
            for peak in (12, 8, 4, 0)
        }
        super().__init__(model, np.eye(13)[12], tents if features else None)


class ChainWalk(FiniteMDP):
    """Lagoudakis and Parr's (2003) chain: action 0 goes left and 1 right, and the ends are walls.

    A move succeeds with probability `success` and otherwise goes the other way. A step taken from
    one of the `rewarded` states (counted from 0; both ends by default) pays 1. Episodes start
    anywhere. With `rbfs`, the observation is a constant and that many evenly spaced Gaussians,
    each as wide as the gap between two centres. `states` is the length of the chain.

    >>> chain = ChainWalk(states=4, rewarded=[1, 2], success=1.0)
    >>> chain.P[1][1][0]  # Right from state 1: probability, next state, reward, terminated.
    (1.0, 2, 1.0, False)
    """

    def __init__(
        self,
        states: int = 20,
        rewarded: Sequence[int] | None = None,
        success: float = 0.9,
        rbfs: int = 0,
    ) -> None:
        if not 2 <= states <= _LONGEST_CHAIN:
            raise ValueError(f"a chain has from 2 to {_LONGEST_CHAIN:,} states, not {states}")
        paying = {0, states - 1} if rewarded is None else set(rewarded)
        if not paying <= set(range(states)):
            raise ValueError(f"rewarded states must be from 0 to {states - 1}, not {rewarded}")
        if not 0 <= success <= 1:
            raise ValueError(f"success is a probability, from 0 to 1, not {success}")
        if rbfs and not 2 <= rbfs <= states:
            raise ValueError(f"rbfs must be 0, or from 2 to the {states} states, not {rbfs}")

        def outcomes(state: int, direction: int) -> list[Outcome]:
            return [
                (chance, min(max(state + move, 0), states - 1), float(state in paying), False)
                for chance, move in ((success, direction), (1 - success, -direction))
            ]

        model = {s: {0: outcomes(s, -1), 1: outcomes(s, 1)} for s in range(states)}
        features = _gaussians(states, rbfs) if rbfs else None
        super().__init__(model, np.full(states, 1 / states), features)


def _gaussians(states: int, count: int) -> dict[str, NDArray[np.float64]]:
    centres, width = np.linspace(0, states - 1, count, retstep=True)
    bumps = np.exp(-0.5 * ((np.arange(states) - centres[:, None]) / width) ** 2)
    return {"constant": np.ones(states)} | {f"rbf{i}": bump for i, bump in enumerate(bumps)}
