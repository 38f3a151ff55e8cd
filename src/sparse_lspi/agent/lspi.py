"""The agent: least-squares policy iteration on a fixed batch or in an environment."""

import copy
import math
import warnings
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any, Self

from sparse_lspi.agent.acting import Agent
from sparse_lspi.agent.inspection.importance import input_importance
from sparse_lspi.agent.inspection.states import States
from sparse_lspi.agent.inspection.typical import is_simulator, kept_states, stand_in_states
from sparse_lspi.agent.online.learner import Learner
from sparse_lspi.agent.online.novelty import rewards_say_nothing
from sparse_lspi.agent.progress import Progress, Round
from sparse_lspi.agent.saving.files import Stored, read_agent, write_agent
from sparse_lspi.agent.settings import choose_steps
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.data.environments import AnyEnv, EnvSource, describe_env, needs_import
from sparse_lspi.data.play.interface import open_env, spaces_of
from sparse_lspi.data.play.normalising import restore_statistics, statistics_of
from sparse_lspi.data.spaces import Space
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.evaluators.base import Evaluator
from sparse_lspi.evaluators.catalogue import as_evaluator
from sparse_lspi.features.base import Basis
from sparse_lspi.features.function import as_basis
from sparse_lspi.iteration.loop import Iterate, PolicyIteration
from sparse_lspi.iteration.settings import Iteration, Schedule
from sparse_lspi.limits import as_count
from sparse_lspi.methods.catalogue import method_for
from sparse_lspi.methods.problem import GAMMA as GAMMA
from sparse_lspi.methods.problem import Problem
from sparse_lspi.offline.safeguards import fit_log
from sparse_lspi.processes.workers import open_with_workers
from sparse_lspi.storage.archive import PathLike
from sparse_lspi.storage.trees import Missing, find_missing


class LSPI(Agent):
    """Control by least-squares policy iteration.

    A setting left at None is chosen from the spaces and the data.

    Args:
        env: An id, `module:Env-v0`, `path/to/file.py:Class`, an environment, a factory or a vector
            environment.
        features: A basis, or a function φ(s) or φ(s, a).
        evaluator: An evaluator or its name; ℓ1-PBR by default.
        gamma: The discount, from 0 to 1.
        iteration: The settings of policy iteration.
        seed: Fixes the agent. With None, the one drawn is in `problem.seed`.
        schedule: How `learn` alternates between collecting and iterating.
        action_grid: List a `Box`'s actions, with this many points a dimension.
        env_kwargs: Arguments for the environment's constructor.
        memory: With None, `learn` uses the past where the data show that it must. With True `fit`
            may too, and with False neither does.
        workers: Play so many copies of the environment, each in a process; see `Workers`.
        scheduler: The address of a Dask cluster to hold those copies.

    >>> agent = LSPI("sparse_lspi/ChainWalk20-v0", gamma=0.9, seed=0).learn(2000)
    >>> agent.act(2), agent.act(17)  # Towards the nearer end of the chain.
    (0, 1)
    """

    _env: AnyEnv | None
    env_statistics: dict[str, Any] | None

    def __init__(
        self,
        env: EnvSource,
        features: Basis | Callable[..., Any] | None = None,
        evaluator: Evaluator | str | None = None,
        gamma: float = GAMMA,
        iteration: Iteration | None = None,
        seed: int | None = None,
        *,
        schedule: Schedule | None = None,
        action_grid: int | None = None,
        env_kwargs: Mapping[str, Any] | None = None,
        memory: bool | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
    ) -> None:
        opened = open_with_workers(env, workers, scheduler, env_kwargs)
        settings = features, evaluator, gamma, iteration, seed, schedule, action_grid, memory
        observation_space, action_space = spaces_of(opened)
        problem = Problem.of(observation_space, action_space, *settings)
        self._restore(Stored(problem, Progress(), *describe_env(env, env_kwargs)), opened)

    @classmethod
    def from_spaces(
        cls,
        observation_space: Space,
        action_space: Space,
        features: Basis | Callable[..., Any] | None = None,
        evaluator: Evaluator | str | None = None,
        gamma: float = GAMMA,
        iteration: Iteration | None = None,
        seed: int | None = None,
        *,
        action_grid: int | None = None,
        memory: bool | None = None,
    ) -> Self:
        """An agent with no environment, to `fit` on logged data in these two Gymnasium spaces.

        The other arguments are those of `LSPI`.

        >>> from gymnasium.spaces import Discrete
        >>> log = Transitions([0] * 100, [0, 1] * 50, [1.0, 3.0] * 50, None, [True] * 100)
        >>> LSPI.from_spaces(Discrete(1), Discrete(2)).fit(log).act(0)
        1
        """
        settings = features, evaluator, gamma, iteration, seed, None, action_grid, memory
        problem = Problem.of(observation_space, action_space, *settings)
        return cls.__new__(cls)._restore(Stored(problem, Progress(), None, {}), None)

    @classmethod
    def load(
        cls,
        path: PathLike,
        env: EnvSource | None = None,
        features: Basis | Callable[..., Any] | None = None,
        evaluator: Evaluator | str | None = None,
    ) -> Self:
        """An agent or a checkpoint. Loading never runs or imports code that the file names.

        Args:
            path: A file that `save` or `save_checkpoint` wrote.
            env: Where to go on learning, if that is not a registered id.
            features: Your own basis or function, if the agent was trained with one.
            evaluator: Your own evaluator, if the agent is to go on learning with it.

        >>> LSPI("sparse_lspi/ChainWalk4-v0", seed=0).learn(500).save("agent.npz")
        >>> LSPI.load("agent.npz").steps
        500
        """
        basis = None if features is None else as_basis(features)
        stored = read_agent(path, basis, None if evaluator is None else as_evaluator(evaluator))
        agent = cls.__new__(cls)._restore(stored, None)
        stored.progress.inherited = stored.progress.lacks_its_data
        if env is not None:
            same = isinstance(env, str) and env == stored.env_source
            agent._env = open_env(env, **(agent.env_kwargs if same else {}))
            agent.adopt(agent._env)
            if not same:
                agent._progress.inherited = True
                agent.env_source, agent.env_kwargs = describe_env(env)
        return agent

    def save(self, path: PathLike) -> None:
        """Write what the agent needs to act, with its settings and records, atomically."""
        states = kept_states(self.problem, self._progress)
        self._write(path, replace(self._progress.for_acting(), chosen=self.iterate, states=states))

    def save_checkpoint(self, path: PathLike) -> None:
        """As `save`, with the transitions too, so that `learn` can go on after `load`."""
        self._write(path, self._progress)

    def fit(self, batch: Transitions) -> Self:
        """Learn afresh from a fixed batch, whatever policy collected it."""
        self._require_own_code()
        learned: dict[str, Any] = {}
        try:
            fit_log(self.problem, batch, learned)
        finally:  # Ctrl-C keeps the latest iterate, if there is one.
            if learned:
                self._progress = Progress(steps=self.steps, logged=True, **learned)
                self._progress.inherited = True
                self.env_statistics = None if self._env is None else statistics_of(self._env)
        self._warn_of_flat_rewards()
        return self

    def learn(
        self,
        steps: int | None = None,
        callback: Callable[["LSPI", Round], Any] | None = None,
        *,
        minutes: float | None = None,
    ) -> Self:
        """Take at most `steps` more steps in the environment (`default_steps` if None).

        `callback(agent, round)` runs after each round, and ends learning by returning False. If
        Ctrl-C or the environment raises, the agent keeps its best policy and its data so far.
        `minutes` is a budget of wall time, which takes the place of `default_steps`.
        """
        self._require_own_code()
        if minutes is not None and not 0 < minutes < math.inf:
            raise ValueError(f"minutes must be a number above 0, not {minutes}")
        most = math.inf if steps is None else as_count(steps, "steps")
        budget = (
            self.default_steps if steps is None else int(most),
            60 * (minutes or math.inf),
            most,
        )
        self._progress.stop_reason = "interrupted"
        self.adopt(self.env)
        with closing(Learner(self.problem, self.env, self._progress, *budget).rounds()) as rounds:
            for record in rounds:
                self.env_statistics = statistics_of(self.env)
                if callback is not None and callback(self, record) in (False,):
                    self._progress.stop_reason = "callback"
                    break
        if self._progress.lacks_its_data:
            warnings.warn(
                f"the policy is unchanged: it was saved without its {self.history[-1].samples:,} "
                "transitions, and is solved again once half as many are collected; learn for "
                "longer, or go on from a file written by save_checkpoint",
                stacklevel=2,
            )
        else:
            self._warn_of_flat_rewards()
        return self

    def input_importance(self) -> dict[str, float]:
        """Each input's share in the agent's decisions, largest first. The shares add up to 1.

        >>> from sparse_lspi import collect
        >>> agent = LSPI("CartPole-v1", seed=0).fit(collect("CartPole-v1", 1000, seed=0))
        >>> sorted(list(agent.input_importance())[:2])  # The pole's angle, and how fast it turns.
        ['x[2]', 'x[3]']
        """
        return input_importance(self.greedy_policy, self.typical_states())

    def typical_states(self) -> States:
        """A sample of the states that the agent was trained in. A log's are blurred."""
        if (states := kept_states(self.problem, self._progress)) is None:
            own = is_simulator(self.env_source) and not find_missing(self.env_kwargs)
            env = open_env(self.env_source, **self.env_kwargs) if own and self.env_source else None
            states = self._progress.states = stand_in_states(self.greedy_policy, env)
        return states

    def acting_by(self, problem: Problem, iterate: Iterate, states: States | None) -> Self:
        """A new agent in the same environment, with these settings and the policy of `iterate`."""
        twin = copy.copy(self)
        twin.reset()
        twin.problem, twin._progress = problem, Progress(chosen=iterate, states=states)
        return twin

    def system(self, batch: Transitions | None = None) -> BellmanSystem:
        """The Bellman system of the agent's policy, as its evaluator would next be given it."""
        batches = self._progress.batches if batch is None else [self.problem.read(batch)]
        if not batches:
            raise ValueError("this agent holds no transitions; pass a batch, or load a checkpoint")
        if memory := self.iterate.q.memory:
            batches = [self.problem.recalled(Transitions.concatenate(batches), memory)]
        return PolicyIteration(self.seen, self.iterate.q.layout, batches, [], self.iterate).system()

    def adopt(self, env: AnyEnv) -> None:
        """Refuse an environment that this agent cannot act in, or else make it ready.

        A `NormalizeObservation` wrapper is given the statistics that the agent was trained with.
        """
        self.problem.require_spaces(*spaces_of(env))
        if self.env_statistics is not None:
            restore_statistics(env, self.env_statistics)

    @property
    def env(self) -> AnyEnv:
        """The environment. A loaded agent makes it when first asked, if that imports nothing."""
        if self._env is None:
            if self.env_source is None or needs_import(self.env_source):
                named_as = f" (it was trained on {self.env_source})" if self.env_source else ""
                raise ValueError(
                    f"this agent has no environment{named_as}; name one, as in "
                    "LSPI.load(path, env=...) or with --env"
                )
            self.adopt(env := open_env(self.env_source, **self.env_kwargs))
            self._env = env
        return self._env

    @property
    def has_env(self) -> bool:
        """Whether the agent holds an environment, or the name of one."""
        return self._env is not None or self.env_source is not None

    @property
    def default_steps(self) -> int:
        """The budget of `learn` where none is given."""
        return choose_steps(self.problem, self.env)

    def _restore(self, stored: Stored, env: AnyEnv | None) -> Self:
        self.problem, self._progress = stored.problem, stored.progress
        self.env_source, self.env_kwargs = stored.env_source, stored.env_kwargs
        self._env, self.env_statistics = env, stored.env_statistics
        return self

    def _write(self, path: PathLike, progress: Progress) -> None:
        about_env = self.env_source, self.env_kwargs, self.env_statistics
        write_agent(path, Stored(self.problem, progress, *about_env))

    def _require_own_code(self) -> None:
        for name in ("features", "evaluator"):
            if isinstance(part := getattr(self.problem, name), Missing):
                raise ValueError(f"to go on learning, load with {name}= your own {part.name}")

    def _warn_of_flat_rewards(self) -> None:
        batches, chosen = self._progress.batches, self._progress.chosen
        needed = chosen is None or method_for(chosen.q.layout, []).needs_rewards
        if needed and rewards_say_nothing(batches, self.actions):
            warnings.warn(
                "the reward never varies from state to state in these transitions, and no episode "
                "terminates in a way that matters, so the policy has learned nothing about states; "
                "collect more, or more varied, data",
                stacklevel=3,
            )
