"""One run of a comparison: one evaluator or baseline on one problem with one seed.

Transitions, features and test episodes depend on the seed alone, never on the evaluator.
"""

import time
import warnings
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeAlias

import numpy as np

from sparse_lspi.agent.evaluation import evaluate
from sparse_lspi.agent.lspi import LSPI
from sparse_lspi.arrays import Vector
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.data.environments import AnyEnv, EnvSource
from sparse_lspi.data.play.interface import open_env, spawn_seeds
from sparse_lspi.data.play.policies import Policy, RandomPolicy
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.evaluators.base import Estimate, Evaluator
from sparse_lspi.evaluators.catalogue import EVALUATORS
from sparse_lspi.experiments.policies.paths import layers, named_path
from sparse_lspi.experiments.policies.playing import RANDOM, as_source, policy_in, policy_on, record
from sparse_lspi.experiments.recipes.recipe import Recipe
from sparse_lspi.experiments.study.episodes import LoggedPolicy, split_episodes
from sparse_lspi.experiments.study.results import HELD_OUT, OFF_POLICY, RETURN
from sparse_lspi.experiments.study.truth import Truth, logged_truth, policy_truth
from sparse_lspi.experiments.training.run import learning_curve
from sparse_lspi.iteration.loop import Solve
from sparse_lspi.limits import make_counts, require_up_to_one
from sparse_lspi.offline.solve import solve_policy
from sparse_lspi.offline.value import estimate_value
from sparse_lspi.offline.verdict import judge

Measured: TypeAlias = dict[str, Any]
"""Fields of a `Result`."""
Material: TypeAlias = tuple[Transitions | None, Any]
"""What the runs of one seed share: a fixed batch, and a `Truth` or held-out transitions."""

LOGGER = "logger"
"""As a baseline, the policy that wrote the data set."""
_FEWEST_EPISODES = 5
_NAMES_KEPT = 10
_COLLECTING, _TESTING, _ACTING = range(3)
_last_material: dict[str, Material] = {}


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """What a comparison adds to a recipe: where transitions come from, and how a run is tested."""

    question: Literal["control", "prediction"] = "control"
    batch: bool = False
    policy: Any = None
    exploration: float = 0.2
    episodes: int = 100
    max_steps: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "policy", as_source(self.policy))
        make_counts(self, "episodes", "max_steps")
        require_up_to_one(exploration=self.exploration)


@dataclass(frozen=True)
class Run:
    """Trains the recipe's agent, or else takes the `baseline` policy, and scores it."""

    recipe: Recipe
    conditions: Conditions
    baseline: Any = None
    trace_path: bool = False

    def check(self, baselines: Sequence[Any]) -> int:
        """Refuse settings that no run could use. Gives the sample count to use if none is set."""
        recipe, conditions = self.recipe, self.conditions
        if recipe.env is None and conditions.policy is not None:
            raise ValueError("the data set names no environment for --policy to play in; name one")
        collects = conditions.batch and recipe.data is None
        if conditions.policy is not None and conditions.question == "control" and not collects:
            raise ValueError("a policy applies only with --batch or --question prediction")
        if baselines and conditions.question != "control":
            raise ValueError("baselines are policies to play, so they need --question control")
        agent = recipe.agent()
        for policy in filter(None, [conditions.policy, *baselines]):
            self._policy(policy, _ACTING)
        if recipe.dataset is None:
            return agent.default_steps
        batch = recipe.dataset.transitions
        if self._held_out and batch.episodes.max() + 1 < _FEWEST_EPISODES:
            raise ValueError(
                f"runs are scored on held-out episodes, and the data set has under "
                f"{_FEWEST_EPISODES}; name an environment to test in"
            )
        usable = int(len(batch) * (1 - self._held_out))
        if (recipe.steps or 1) > usable:
            raise ValueError(f"the data set has only {usable:,} transitions to fit on")
        return usable

    def measure(self, shared_key: str = "") -> Measured:
        """Carries the run out. Runs in a row with one `shared_key` prepare their material once."""
        with warnings.catch_warnings(record=True) as caught:
            if not shared_key or shared_key not in _last_material:
                _last_material.clear()
                _last_material[shared_key] = self.material()
            found = self._score(*_last_material[shared_key])
        notes = [
            found.get("note", ""),
            *(str(w.message) for w in caught if w.category is UserWarning),
        ]
        return found | {"note": " ".join(dict.fromkeys(notes)).strip()}

    def material(self) -> Material:
        recipe, conditions, seed = self.recipe, self.conditions, self._seed(_COLLECTING)
        assert recipe.steps is not None
        if recipe.dataset is not None:
            rng = np.random.default_rng(seed)
            batch, rest = split_episodes(
                recipe.dataset.transitions, recipe.steps, self._held_out, rng
            )
            if self._predicts_the_log:
                return LoggedPolicy(batch, rng).followed(), logged_truth(rest, recipe.gamma, rng)
            if recipe.env is None:
                return batch, rest
        elif self.baseline is None and (conditions.batch or conditions.question == "prediction"):
            share = 0.0 if conditions.policy in (None, RANDOM) else conditions.exploration
            batch = record(*self._player(conditions.policy, _COLLECTING), recipe.steps, share, seed)
        else:
            return None, None
        if conditions.question == "control":
            return batch, None
        return batch, policy_truth(
            self._policy(conditions.policy, _TESTING),
            lambda **more: open_env(self._env, **recipe.env_kwargs | more),
            recipe.agent().problem,
            conditions.episodes,
            conditions.max_steps,
            self._seed(_TESTING),
        )

    def _score(self, batch: Transitions | None, truth: Any) -> Measured:
        if self.baseline is not None and truth is not None:
            return self._estimate(self._policy(self.baseline, _ACTING), truth)
        if self.baseline is not None:
            return self._test(*self._player(self.baseline, _ACTING))
        agent = self.recipe.agent()
        _warm_up(layers(agent.problem.evaluator)[-1].__class__)
        if batch is None:
            return self._control(agent, None, None)
        score = self._predict if isinstance(truth, Truth) else self._control
        return score(agent, batch, truth) | {"steps_used": len(batch), "batch": _checksum(batch)}

    def _control(self, agent: LSPI, batch: Transitions | None, held_out: Any) -> Measured:
        began = time.process_time()
        agent.learn(self.recipe.steps) if batch is None else agent.fit(batch)
        seconds = time.process_time() - began
        test = self._test(agent, agent.env) if held_out is None else self._estimate(agent, held_out)
        return {
            **_summary(agent.history, [kept.name for kept in agent.selected_features()], seconds),
            **test,
            **self._path(agent.problem.evaluator, agent.system),
            "inputs": agent.input_importance(),
            "steps_used": agent.steps,
            "curve": learning_curve(agent, test["score"], test["capped_episodes"])
            if batch is None
            else [],
        }

    def _test(self, policy: Policy, env: AnyEnv) -> Measured:
        conditions = self.conditions
        episodes = conditions.episodes, self._seed(_TESTING), conditions.max_steps
        test = evaluate(policy, env, *episodes, info=self.recipe.info)
        return _scored(test.mean, RETURN) | {"capped_episodes": test.capped} | test.outcomes

    def _estimate(self, policy: Policy, held_out: Transitions) -> Measured:
        data = self.recipe.data
        log, gamma = (held_out, data.observation_space, data.action_space), self.recipe.gamma
        if self.baseline == LOGGER:
            return _scored(judge(policy, *log, gamma=gamma).logger.value, OFF_POLICY)
        return _scored(estimate_value(policy, *log, gamma=gamma).value, OFF_POLICY)

    def _predict(self, agent: LSPI, batch: Transitions, truth: Truth) -> Measured:
        problem, data = agent.problem, self.recipe.dataset
        policy: Policy
        if self._predicts_the_log and data is not None:
            policy = LoggedPolicy(data.transitions, np.random.default_rng(self._seed(_ACTING)))
        else:
            policy = self._policy(self.conditions.policy, _ACTING)
        witness = _Witness(problem.evaluator)
        spaces = problem.observation_space, problem.action_space
        settings: dict[str, Any] = self.recipe.learning() | {"evaluator": witness}
        began = time.process_time()
        q, solve = solve_policy(policy, batch, *spaces, **settings)
        seconds = time.process_time() - began
        order = np.argsort(-np.abs(witness.weights), kind="stable")
        kept = [witness.system.names[j] for j in order[: np.count_nonzero(witness.weights)]]
        error = truth.error(q, problem.actions)
        return {
            **_summary([solve], kept, seconds),
            **_scored(error, truth.measure),
            **self._path(problem.evaluator, lambda: witness.system),
        }

    def _path(self, evaluator: Evaluator, system: Any) -> Measured:
        path = named_path(evaluator, system) if self.trace_path else None
        return {"path_penalties": path.penalties, "path_weights": path.weights} if path else {}

    def _policy(self, policy: Any, purpose: int) -> Policy:
        if (recipe := self.recipe).env is not None:
            return self._player(policy, purpose)[0]
        given = RANDOM if policy == LOGGER else policy  # Any policy's verdict holds the logger's.
        return policy_on(given, recipe.data, self._seed(purpose), recipe.features)

    def _player(self, policy: Any, purpose: int) -> tuple[Policy, AnyEnv]:
        recipe, seed = self.recipe, self._seed(purpose)
        if self.baseline is None and policy in (None, RANDOM):
            agent = recipe.agent()  # Its own actions may be a grid.
            return RandomPolicy(agent.actions, np.random.default_rng([seed, 1])), agent.env
        return policy_in(policy, self._env, recipe.env_kwargs, seed, recipe.features)

    def _seed(self, purpose: int) -> int:
        return spawn_seeds(self.recipe.seed, 3)[purpose]

    @property
    def _env(self) -> EnvSource:
        assert self.recipe.env is not None
        return self.recipe.env

    @property
    def _held_out(self) -> float:
        return HELD_OUT if self.recipe.env is None or self._predicts_the_log else 0.0

    @property
    def _predicts_the_log(self) -> bool:
        predicts = self.conditions.question == "prediction" and self.conditions.policy is None
        return predicts and self.recipe.data is not None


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


def _scored(score: float, measure: str) -> Measured:
    if not np.isfinite(score):
        raise ValueError(f"the {measure} is {score}")
    return {"score": score, "measure": measure}


def _summary(history: Sequence[Solve], kept: list[str], seconds: float) -> Measured:
    notes = [solve.note for solve in history if not solve.converged]
    return {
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
