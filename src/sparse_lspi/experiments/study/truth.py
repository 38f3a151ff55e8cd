"""The action values that a prediction is scored against: exact, or else Monte Carlo returns."""

from collections.abc import Callable
from dataclasses import dataclass

import gymnasium
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import AnyActions
from sparse_lspi.data.environments import AnyEnv
from sparse_lspi.data.play.collection import Collector
from sparse_lspi.data.play.interface import time_limit
from sparse_lspi.data.play.policies import Policy, RandomPolicy
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.envs.model import Model, has_model
from sparse_lspi.experiments.study.episodes import discounted_returns, horizon
from sparse_lspi.experiments.study.results import EXACT_ERROR, SAMPLED_ERROR
from sparse_lspi.iteration.policy import QFunction
from sparse_lspi.methods.problem import Problem

_POINTS = 5000
_EPISODE_STEPS = 1000
"""How much of an episode is scored where there is no time limit."""
_LONGEST_HORIZON = 10_000


@dataclass(frozen=True, eq=False)
class Truth:
    """States and actions that the policy visits, with the value of each."""

    observations: Array
    actions: Array
    values: Array
    measure: str

    def error(self, q: QFunction, actions: AnyActions) -> float:
        """The root mean squared error of `q`."""
        scores = q.scores(self.observations.reshape(len(self.values), -1))
        predicted = q.at(scores, actions.indices(self.actions))
        return float(np.sqrt(np.mean((predicted - self.values) ** 2)))


def policy_truth(
    policy: Policy,
    make: Callable[..., AnyEnv],
    problem: Problem,
    episodes: int,
    max_steps: int | None,
    seed: int,
) -> Truth:
    """From the model of `make()` if it has one, or else from fresh episodes."""
    env, rng = make(), np.random.default_rng([seed, 2])
    if isinstance(env, gymnasium.Env) and has_model(env):
        env.reset(seed=seed)  # Seeds any noise in the observations.
        return _exact(policy, Model(env), problem, rng)
    if not isinstance(env, gymnasium.Env):
        raise ValueError("values cannot be measured in a vector environment; name a single one")
    # A value knows no time limit, so play goes on until the last scored step's return is complete.
    scored = max_steps or time_limit(env) or _EPISODE_STEPS
    cap = scored + int(min(horizon(problem.gamma), _LONGEST_HORIZON))
    collector = Collector(make(max_episode_steps=cap), problem.actions, seed)
    return logged_truth(collector.collect(policy, episodes * cap, episodes), problem.gamma, rng)


def logged_truth(batch: Transitions, gamma: float, rng: np.random.Generator) -> Truth:
    rows, returns = discounted_returns(batch, gamma)
    some = rng.permutation(len(rows))[:_POINTS]
    test = batch[rows[some]]
    return Truth(test.observations, test.actions, returns[some], SAMPLED_ERROR)


def _exact(policy: Policy, model: Model, problem: Problem, rng: np.random.Generator) -> Truth:
    """At pairs drawn in proportion to the policy's discounted visits."""
    if isinstance(policy, RandomPolicy):
        table = model.masks / model.masks.sum(axis=1, keepdims=True)
    else:
        table = model.probabilities(policy)
    values, (states, width) = model.q_values(table, problem.gamma), table.shape
    onward = sparse.eye_array(states) - problem.gamma * model.moves(table)
    visits = (spsolve(onward.T.tocsc(), model.start).clip(0)[:, None] * table).ravel()
    state, action = np.divmod(rng.choice(table.size, _POINTS, p=visits / visits.sum()), width)
    seen = np.array([problem.coordinates.flatten(model.observation(s)) for s in state.tolist()])
    return Truth(seen, model.actions[action], values[state, action], EXACT_ERROR)
