"""Exact values for environments that publish their transition model.

The model is `env.unwrapped.P` as in Gymnasium's toy-text games: `P[state][action]` lists
(probability, next state, reward, terminated). `initial_state_distrib` gives the probability of
starting in each state, in the order of `P`. Two methods are optional: `observation_of(state)`,
when the observation is not the state itself, and `action_mask(state)`. An action that
`P[state]` leaves out is illegal too. Time limits are no part of the model.
"""

from collections.abc import Iterator
from typing import Any, Protocol, TypeAlias

import numpy as np
from gymnasium import ActionWrapper, Env, ObservationWrapper, RewardWrapper, Wrapper
from gymnasium.spaces import Discrete
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import spsolve

_ROUNDING = 1e-10
_NEARLY_UNDISCOUNTED = 1 - 1e-6


class Actor(Protocol):
    """Anything that picks an action as an agent does."""

    def act(self, observation: Any, mask: Any = None) -> Any: ...


Policy: TypeAlias = Actor | NDArray[Any]
"""An agent, one action for each state, or a table (states, actions) of probabilities."""


def has_model(env: Any) -> bool:
    """Whether `Model(env)` has a model to read.

    >>> import gymnasium
    >>> has_model(gymnasium.make("FrozenLake-v1")), has_model(gymnasium.make("CartPole-v1"))
    (True, False)
    """
    return all(hasattr(env.unwrapped, name) for name in ("P", "initial_state_distrib"))


class Model:
    """A finite Markov decision process read from the environment `env`. Arrays follow `states`.

    >>> import gymnasium
    >>> model = Model(gymnasium.make("CliffWalking-v1"))
    >>> round(float(model.start @ model.optimal_values(gamma=1.0)), 6)
    -13.0
    """

    def __init__(self, env: Env[Any, Any]) -> None:
        base: Any = env.unwrapped
        self._env = base
        if not has_model(env) or not isinstance(env.action_space, Discrete):
            raise ValueError(
                f"{self._env} has no exact model: that needs Discrete actions and the attributes "
                f"P and initial_state_distrib, as in Gymnasium's toy-text games"
            )
        wrappers = list(_wrappers(env))[::-1]
        for wrapper in wrappers:
            if isinstance(wrapper, ActionWrapper | RewardWrapper):
                raise ValueError(
                    f"{type(wrapper).__name__} changes the actions or rewards, so the model of "
                    f"{self._env} no longer holds; use the environment without it"
                )
        self._views = [w for w in wrappers if isinstance(w, ObservationWrapper)]
        self.states = list(self._env.P)
        self.actions = int(env.action_space.start) + np.arange(int(env.action_space.n))
        self.start = np.asarray(self._env.initial_state_distrib, dtype=np.float64)
        shape = len(self.states), len(self.actions)
        self.masks = np.array([self._legal(state) for state in self.states])
        self.rewards = np.zeros(shape)
        self._ending = np.zeros(shape)
        self.transitions = self._read_outcomes()
        """Row `state * actions + action`: where a step leads, leaving out those that terminate."""

    def observation(self, index: int) -> Any:
        """What an agent sees in `states[index]`, through any observation wrappers."""
        seen = self.states[index]
        if hasattr(self._env, "observation_of"):
            seen = self._env.observation_of(seen)
        for view in self._views:
            seen = view.observation(seen)
        return seen

    def probabilities(self, policy: Policy, draws: int = 100) -> NDArray[np.float64]:
        """The policy as a table (states, actions).

        An observation wrapper may add noise, so behind one an agent is asked `draws` times in
        each state. Its table, and the values that follow from it, are then estimates.
        """
        if hasattr(policy, "act"):
            repeats = range(draws if self._views else 1)
            chosen = [
                [policy.act(self.observation(index), mask) for _ in repeats]
                for index, mask in enumerate(self.masks)
            ]
            table = (np.array(chosen)[:, :, None] == self.actions).mean(axis=1)
        else:
            table = np.asarray(policy, dtype=np.float64)
            if table.ndim == 1:
                table = (table[:, None] == self.actions).astype(np.float64)
        if table.shape != self.masks.shape:
            raise ValueError(
                f"a policy needs one action for each of the {len(self.states)} states, or a table "
                f"of shape {self.masks.shape}; this one amounts to {table.shape}"
            )
        wrong = ~np.isclose((table * self.masks).sum(axis=1), 1) | (table < 0).any(axis=1)
        if wrong.any():
            raise ValueError(
                f"in state {self.states[wrong.argmax()]!r} the policy's probabilities of the legal "
                f"actions are negative or do not sum to 1"
            )
        return np.asarray(table * self.masks)

    def moves(self, table: NDArray[np.float64]) -> Any:
        """The sparse chances of going from state to state, under these action probabilities."""
        starts = np.arange(0, table.size + 1, len(self.actions))
        return sparse.csr_array((table.ravel(), np.arange(table.size), starts)) @ self.transitions

    def values(self, policy: Policy, gamma: float) -> NDArray[np.float64]:
        """The policy's expected discounted return from each state."""
        if not 0 <= gamma <= 1:
            raise ValueError(f"gamma must be from 0 to 1, not {gamma}")
        table = self.probabilities(policy)
        moves = self.moves(table)
        if gamma == 1:
            self._require_an_end(moves, (table * self._ending).sum(axis=1))
        system = (sparse.eye_array(len(table)) - gamma * moves).tocsc()
        return np.asarray(spsolve(system, (table * self.rewards).sum(axis=1)))

    def q_values(self, policy: Policy, gamma: float) -> NDArray[np.float64]:
        """The return of each action followed by the policy; −inf for illegal actions."""
        onward = (self.transitions @ self.values(policy, gamma)).reshape(self.masks.shape)
        return np.where(self.masks, self.rewards + gamma * onward, -np.inf)

    def optimal_policy(self, gamma: float) -> NDArray[np.int64]:
        """A best action for each state, by exact policy iteration."""
        # Undiscounted values exist only for policies that end, so start from one that does.
        first = self.optimal_policy(_NEARLY_UNDISCOUNTED) if gamma == 1 else None
        policy = self.actions[self.masks.argmax(axis=1)] if first is None else first
        while True:
            q = self.q_values(policy, gamma)
            held = q[np.arange(len(q)), policy - self.actions[0]]
            better = q.max(axis=1) > held + _ROUNDING * np.abs(held).max()
            if not better.any():
                return policy
            policy = np.where(better, self.actions[q.argmax(axis=1)], policy)

    def optimal_q(self, gamma: float) -> NDArray[np.float64]:
        """The optimal action values (states, actions); −inf for illegal actions."""
        return self.q_values(self.optimal_policy(gamma), gamma)

    def optimal_values(self, gamma: float) -> NDArray[np.float64]:
        """The optimal value of each state."""
        return self.values(self.optimal_policy(gamma), gamma)

    def optimality(self, policy: Policy, gamma: float) -> float:
        """1 − (V* − V)/|V*| from the start distribution, which is V/V* when V* is positive."""
        best = float(self.start @ self.optimal_values(gamma))
        if best == 0:
            raise ValueError("the optimal value is 0, so compare `values` rather than their ratio")
        return 1 - (best - float(self.start @ self.values(policy, gamma))) / abs(best)

    def _legal(self, state: Any) -> NDArray[np.bool_]:
        legal = np.array([action in self._env.P[state] for action in self.actions.tolist()])
        if hasattr(self._env, "action_mask"):
            legal &= np.asarray(self._env.action_mask(state), dtype=bool)
        if not legal.any():
            raise ValueError(f"the model has no legal action in state {state!r}")
        return legal

    def _read_outcomes(self) -> Any:
        number = {state: index for index, state in enumerate(self.states)}
        chances, rows, columns = [], [], []
        for s, a in np.argwhere(self.masks).tolist():
            state, action = self.states[s], int(self.actions[a])
            outcomes = self._env.P[state][action]
            total = sum(outcome[0] for outcome in outcomes)
            if not abs(total - 1) < 1e-6:
                raise ValueError(f"the probabilities in P[{state!r}][{action}] sum to {total}")
            for chance, following, reward, terminated in outcomes:
                self.rewards[s, a] += chance * reward
                # The flag decides, not the next state: CliffWalking's goal has moves of its own.
                if terminated:
                    self._ending[s, a] += chance
                else:
                    chances.append(chance)
                    rows.append(s * len(self.actions) + a)
                    columns.append(number[following])
        # Repeated next states add up.
        return sparse.csr_array((chances, (rows, columns)), shape=(self.masks.size, len(number)))

    def _require_an_end(self, moves: Any, ending: NDArray[np.float64]) -> None:
        exits = np.flatnonzero(ending)
        endless = np.isinf(dijkstra((moves > 0).T, indices=exits, min_only=True))
        if endless.any():
            raise ValueError(
                f"from state {self.states[endless.argmax()]!r} the episode never ends, so there "
                f"is no undiscounted value; use a gamma below 1"
            )


def _wrappers(env: Any) -> Iterator[Any]:
    while isinstance(env, Wrapper):
        yield env
        env = env.env
