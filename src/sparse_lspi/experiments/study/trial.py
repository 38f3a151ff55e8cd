"""One run of a comparison: one evaluator on one problem with one seed.

Transitions, features and test episodes depend on the seed alone, never on the evaluator.
"""

import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cache, cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from sparse_lspi.agent.evaluation import evaluate
from sparse_lspi.agent.iteration import Solve
from sparse_lspi.agent.lspi import LSPI
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.data.datasets import Dataset, read_dataset
from sparse_lspi.data.interface import open_env, spawn_seeds
from sparse_lspi.data.policies import Policy, RandomPolicy, as_policy
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.evaluators.catalogue import EVALUATORS
from sparse_lspi.evaluators.framework.base import Estimate, Evaluator
from sparse_lspi.experiments.paths import layers, named_path
from sparse_lspi.experiments.playing import RANDOM, load_agent, record
from sparse_lspi.experiments.recipes.recipe import Recipe, Settings
from sparse_lspi.experiments.study.episodes import LoggedPolicy, split_episodes
from sparse_lspi.experiments.study.truth import Truth, logged_truth, policy_truth
from sparse_lspi.experiments.training.run import learning_curve
from sparse_lspi.offline.value import estimate_value
from sparse_lspi.solvers.operators import Vector

Question: TypeAlias = Literal["control", "prediction"]
Material: TypeAlias = tuple[Transitions | None, Truth | None]
"""What the evaluators of one seed share: a fixed batch, and the values to predict."""

_HELD_OUT = 0.2
_NAMES_KEPT = 10
_COLLECTING, _TESTING, _ACTING = range(3)


@dataclass(frozen=True, kw_only=True)
class Conditions(Settings):
    """Where the transitions come from, and how a run is tested."""

    env: Any = None
    batch: bool = False
    policy: Any = None
    exploration: float = 0.2
    episodes: int = 100
    max_steps: int | None = None

    def __post_init__(self) -> None:
        if self.episodes < 1 or (self.max_steps is not None and self.max_steps < 1):
            raise ValueError("episodes and max_steps must be at least 1")
        if not 0 <= self.exploration <= 1:
            raise ValueError(f"exploration must lie between 0 and 1, not {self.exploration}")


@dataclass(frozen=True, kw_only=True)
class Trial(Conditions, Recipe):
    question: Question
    penalty: float | None = None
    trace_path: bool = False

    def __post_init__(self) -> None:
        Recipe.__post_init__(self)
        if self.env is None and not self._predicts_the_log:
            raise ValueError(
                f"{self.data} names no registered environment to test in; name one as well, or "
                "predict the logged returns with --question prediction and no --policy"
            )
        collects = self.batch and self.data is None
        if self.policy is not None and self.question == "control" and not collects:
            raise ValueError("a policy applies only with --batch or --question prediction")

    def check(self) -> int:
        """Refuse settings that no run could use. Gives the sample count to use if none is set."""
        agent = self.agent(self._dataset)
        self._policy(agent, _ACTING)
        if self._dataset is None:
            return agent.default_steps
        size = len(self._dataset.transitions)
        usable = int(size * (1 - _HELD_OUT)) if self._predicts_the_log else size
        if (self.steps or 1) > usable:
            raise ValueError(f"{self.data} has only {usable:,} transitions to fit on")
        return usable

    def material(self) -> Material:
        assert self.steps is not None
        agent, rng = self.agent(self._dataset), np.random.default_rng(self._seed(_COLLECTING))
        if self._dataset is not None:
            batch, rest = split_episodes(self._dataset.transitions, self.steps, rng)
            if self._predicts_the_log:
                return LoggedPolicy(batch, rng).followed(), logged_truth(rest, self.gamma, rng)
        elif self.batch or self.question == "prediction":
            share = 0.0 if self.policy in (None, RANDOM) else self.exploration
            policy = self._policy(agent, _COLLECTING)
            batch = record(policy, agent.env, self.steps, share, self._seed(_COLLECTING))
        else:
            return None, None
        if self.question == "control":
            return batch, None
        return batch, policy_truth(
            self._policy(agent, _TESTING),
            lambda **more: open_env(self.env, **self.env_kwargs | more),
            agent.problem,
            self.episodes,
            self.max_steps,
            self._seed(_TESTING),
        )

    def run(self, batch: Transitions | None, truth: Truth | None) -> dict[str, Any]:
        """The measured fields of a `Result`."""
        agent = self.agent(self._dataset)
        _warm_up(layers(agent.problem.evaluator)[-1].__class__)
        if batch is None:
            return self._control(agent, None)
        found = self._control(agent, batch) if truth is None else self._predict(agent, batch, truth)
        return found | {"steps_used": len(batch), "batch": _checksum(batch)}

    def learning(self) -> dict[str, Any]:
        if self.penalty is None:
            return super().learning()
        return super().learning() | {"evaluator": with_penalty(self.evaluator, self.penalty)}

    def _control(self, agent: LSPI, batch: Transitions | None) -> dict[str, Any]:
        began = time.process_time()
        agent.learn(self.steps) if batch is None else agent.fit(batch)
        seconds = time.process_time() - began
        test = evaluate(agent, agent.env, self.episodes, self._seed(_TESTING), self.max_steps)
        kept = [feature.name for feature in agent.selected_features()]
        return {
            **_summary(test.mean, "mean return", agent.history, kept, seconds),
            **self._path(agent.problem.evaluator, agent.system),
            "steps_used": agent.steps,
            "capped_episodes": test.capped,
            "curve": learning_curve(agent),
        }

    def _predict(self, agent: LSPI, batch: Transitions, truth: Truth) -> dict[str, Any]:
        problem, rng = agent.problem, np.random.default_rng(self._seed(_ACTING))
        policy = self._policy(agent, _ACTING)
        if self._predicts_the_log and self._dataset is not None:
            policy = LoggedPolicy(self._dataset.transitions, rng)
        witness, spaces = (
            _Witness(problem.evaluator),
            (problem.observation_space, problem.action_space),
        )
        settings: dict[str, Any] = self.learning() | {"evaluator": witness}
        began = time.process_time()
        estimate = estimate_value(policy, batch, *spaces, starts=0, **settings)
        seconds = time.process_time() - began
        error, names = truth.error(estimate.q, problem.actions), witness.system.names
        order = np.argsort(-np.abs(witness.weights), kind="stable")
        kept = [names[j] for j in order[: np.count_nonzero(witness.weights)]]
        return {
            **_summary(error, truth.measure, [estimate.solve], kept, seconds),
            **self._path(problem.evaluator, lambda: witness.system),
        }

    def _path(self, evaluator: Evaluator, system: Any) -> dict[str, Any]:
        path = named_path(evaluator, system) if self.trace_path else None
        return {"path_penalties": path.penalties, "path_weights": path.weights} if path else {}

    def _policy(self, agent: LSPI, purpose: int) -> Policy:
        if self.policy in (None, RANDOM):
            return RandomPolicy(agent.actions, np.random.default_rng([self._seed(purpose), 1]))
        given = self.policy
        policy = as_policy(load_agent(given, self.features) if isinstance(given, str) else given)
        if isinstance(policy, LSPI):
            policy.require_spaces(agent.problem.observation_space, agent.problem.action_space)
        return policy

    def _seed(self, purpose: int) -> int:
        return spawn_seeds(self.seed, 3)[purpose]

    @property
    def _predicts_the_log(self) -> bool:
        return self.question == "prediction" and self.data is not None and self.policy is None

    @cached_property
    def _dataset(self) -> Dataset | None:
        return None if self.data is None else read_dataset(self.data)


def with_penalty(evaluator: Any, penalty: float) -> Any:
    """A copy with this penalty, through any wrappers; None if it has no `penalty` field."""
    own = {part.name for part in fields(evaluator)} if is_dataclass(evaluator) else set()
    if "penalty" in own:
        return replace(evaluator, penalty=penalty)
    inner = with_penalty(evaluator.inner, penalty) if "inner" in own else None
    return None if inner is None else replace(evaluator, inner=inner)


class _Witness:
    """An evaluator that remembers its last system and answer."""

    def __init__(self, inner: Evaluator) -> None:
        self.inner = inner

    def solve(self, system: BellmanSystem, start: Vector | None = None) -> Estimate:
        estimate = self.inner.solve(system, start)
        self.system, self.weights = system, np.asarray(estimate.weights)
        return estimate


@cache
def _warm_up(kind: type) -> None:
    """Loads a named evaluator's libraries and kernels, which its first run would be timed for."""
    if kind in EVALUATORS.values():
        phi, next_phi = np.random.default_rng(0).normal(size=(2, 40, 4))
        kind().solve(BellmanSystem.from_features(phi, next_phi, phi[:, 0] + next_phi[:, 1], 0.5))


def _summary(
    score: float, measure: str, history: Sequence[Solve], kept: list[str], seconds: float
) -> dict[str, Any]:
    if not np.isfinite(score):
        raise ValueError(f"the {measure} is {score}")
    notes = [solve.note for solve in history if not solve.converged]
    return {
        "score": score,
        "measure": measure,
        "features_kept": len(kept),
        "selected": list(dict.fromkeys(kept))[:_NAMES_KEPT],
        "iterations": len(history),
        "unconverged": len(notes),
        "note": notes[-1] if notes else "",
        "penalty_used": None if history[-1].penalty is None else float(history[-1].penalty),
        "fit_seconds": seconds,
    }


def _checksum(batch: Transitions) -> str:
    total = 0
    for array in (batch.observations, batch.actions, batch.rewards, batch.next_observations):
        total = zlib.crc32(np.ascontiguousarray(array).data, total)
    return f"crc-{total:08x}"
