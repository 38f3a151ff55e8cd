"""The two ways to score a formula against its agent: by play, and by off-policy value."""

import math
import time
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparse_lspi.agent.evaluation import evaluate
from sparse_lspi.agent.inspection.importance import Charge, indices_in
from sparse_lspi.agent.inspection.states import States
from sparse_lspi.agent.lspi import LSPI
from sparse_lspi.arrays import Array
from sparse_lspi.data.environments import AnyEnv
from sparse_lspi.data.play.interface import spawn_seeds, time_limit
from sparse_lspi.data.play.normalising import frozen_statistics
from sparse_lspi.data.play.policies import RandomPolicy, as_policy
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.evidence import Lead
from sparse_lspi.offline.interval import Interval
from sparse_lspi.offline.value import Appraisal, Appraiser, ValueEstimate
from sparse_lspi.processes.playing import collector_for
from sparse_lspi.processes.workers import Workers

STEPS, _LONG_SECONDS, _LEAST_EPISODES = 400_000, 600, 60
_STAGES = (4, 6, 14, 26, 50)  # The episodes of an assessment. It stops once its outcome is clear.
_FINAL_EPISODES, _CURVE_EPISODES = 50, 10
_USUAL_LENGTH, _MOST_TIMES = 100, 20
_EPISODE_CAP = 1000
_STEPS_PER_STATE = 3
_PROBES, _STRAYING = 4000, 0.4
_SURE = 3.0  # Standard errors.
_LESS_SUPPORTED = 0.02


@dataclass(frozen=True, order=True)
class Assessment:
    """Whether a formula is good enough, and a cautious guess at its lead over the agent."""

    passed: bool
    lead: float


class Play:
    """Plays formulas on the same episodes as their agent, and counts the `steps`.

    A formula passes if it is behind by at most the `margin`: a share of the agent's lead over
    random play. With no `budget`, a slow simulator is `hurried`: it gets fewer steps than `STEPS`.
    """

    rounds = 25

    def __init__(
        self,
        agent: LSPI,
        env: AnyEnv,
        tolerance: float,
        budget: int | None,
        cap: int | None,
        seed: int,
    ) -> None:
        self.steps, self.cut_at = 0, 0
        self._agent, self._env = agent, env
        ended = agent.rounds[-1].episodes if agent.rounds else 0
        usual = agent.steps // ended if ended else 0  # The environment may end its own, late.
        self._cap = cap or time_limit(env) or (3 * usual if usual > _EPISODE_CAP else _EPISODE_CAP)
        *self._seeds, self._final_seed = spawn_seeds(seed, len(_STAGES) + 1)
        self._teacher: list[Array] = []
        copies = env.count if isinstance(env, Workers) else 1
        self.steps += evaluate(agent, env, copies, seed, 1).steps  # Loads and compiles, untimed.
        began, before = time.monotonic(), self.steps
        self._play(agent, _STAGES[0], self._seeds[0])
        self._length = length = (self.steps - before) / _STAGES[0]
        self._pace = max(time.monotonic() - began, 1e-6) / length / max(_STAGES[0], copies)
        self.hurried = budget is None and self._pace * STEPS > _LONG_SECONDS
        # A power of two, so that the clock seldom changes a seeded result.
        within = 2 ** int(math.log2(max(1, _LONG_SECONDS / 2 / self._pace)))
        self._budget = budget = within if self.hurried else budget or STEPS
        if (seconds := self._pace * (budget + _LEAST_EPISODES * length)) > _LONG_SECONDS / 2:
            warnings.warn(
                f"a step takes {1000 * self._pace:.3g} ms, so a search of {budget:,} steps and its "
                f"scores may take {seconds / 60:,.0f} minutes or more; --workers, --steps and "
                "--max-steps change that",
                stacklevel=3,
            )
        # Short episodes are cheap and tell little, so there are more of them.
        self._times = int(np.clip(min(_USUAL_LENGTH, budget / 1000) / length, 1, _MOST_TIMES))
        affordable = int(np.searchsorted(np.cumsum(_STAGES), budget / 8 / length, side="right"))
        self._stages = [self._times * episodes for episodes in _STAGES[: max(2, affordable)]]
        own = np.append(self._reference(0), self._reference(1))
        random = RandomPolicy(agent.actions, np.random.default_rng(seed))
        self.margin = tolerance * abs(
            own.mean() - self._play(random, len(own), self._seeds[0]).mean()
        )

    @property
    def can_go_on(self) -> bool:
        return self.steps < self._budget

    def states(self, policy: LSPI, count: int, rng: np.random.Generator) -> States:
        """States that the policy meets."""
        collector = collector_for(self._env, policy.actions, int(rng.integers(2**31)), self._cap)
        with frozen_statistics(self._env):
            steps = min(_STEPS_PER_STATE * count, self._budget // 4 if self.hurried else math.inf)
            batch = collector.collect(
                as_policy(policy), int(max(steps, self._length, collector.lanes))
            )
        self.steps += collector.steps
        return States.of(policy.problem.recalled(batch, policy.iterate.q.memory)).some(count, rng)

    def assess(self, formula: LSPI) -> Assessment:
        leads = np.empty(0)
        for stage, episodes in enumerate(self._stages):
            returns = self._play(formula, episodes, self._seeds[stage])
            leads = np.append(leads, returns - self._reference(stage))
            spare = Lead.paired(leads + self.margin)
            if spare.mean < -spare.error or (stage >= 3 and spare.mean >= _SURE * spare.error):
                break
        return Assessment(spare.mean >= 0, spare.mean - self.margin - spare.error)

    def score(self, policy: LSPI, carefully: bool) -> Interval:
        """The mean return, on episodes that no assessment has played."""
        episodes = self._times * (_FINAL_EPISODES if carefully else _CURVE_EPISODES)
        returns = self._play(policy, min(episodes, sum(self._stages)), self._final_seed)
        return Interval.of_mean(returns)

    def _reference(self, stage: int) -> Array:
        if stage == len(self._teacher):
            self._teacher.append(self._play(self._agent, self._stages[stage], self._seeds[stage]))
        return self._teacher[stage]

    def _play(self, policy: Any, episodes: int, seed: int) -> Array:
        result = evaluate(policy, self._env, episodes, seed, self._cap)
        self.steps += result.steps
        self.cut_at = self._cap if result.capped else self.cut_at
        return result.returns


class OffPolicy:
    """Estimates the values of formulas from a log.

    A formula passes if it is behind by at most the `margin`, a share of the agent's gain over the
    logger, and the log supports its decisions as well as the agent's. No estimate is trusted for a
    formula that strays from the agent nearly as far as one that ignores the inputs.
    """

    steps = cut_at = 0
    can_go_on, hurried, rounds = True, False, 3

    def __init__(self, agent: LSPI, batch: Transitions, tolerance: float, seed: int) -> None:
        own = agent.problem
        settings: dict[str, Any] = {"gamma": own.gamma, "action_grid": own.action_grid}
        spaces = own.observation_space, own.action_space
        self._appraiser = Appraiser(batch, *spaces, like=agent, seed=seed, **settings)
        self._appraisals: dict[LSPI, Appraisal] = {}
        self._teacher = self.score(agent)
        self._states = States.of(own.recalled(own.read(batch), agent.iterate.q.memory))
        self._probe = self._states.some(_PROBES, np.random.default_rng(seed))
        self._charge = Charge(agent.greedy_policy, self._probe)
        usual = indices_in(agent.greedy_policy, self._probe)
        self._blind = self._charge(np.arange(len(usual)), usual[::-1])
        self.margin = tolerance * abs(self._teacher.value - self._appraiser.estimator.logger.value)

    def states(self, policy: LSPI, count: int, rng: np.random.Generator) -> States:
        """States of the log, since no others can be had."""
        return self._states.some(count, rng)

    def assess(self, formula: LSPI) -> Assessment:
        chosen = indices_in(formula.greedy_policy, self._probe)
        straying = self._charge(np.arange(len(chosen)), chosen)
        if straying > _STRAYING * self._blind:
            return Assessment(False, -math.inf)
        own, teacher = self.score(formula), self._teacher
        unsupported = own.supported < teacher.supported - _LESS_SUPPORTED
        lead = (own.low if unsupported else own.value) - teacher.value
        return Assessment(lead >= -self.margin and not unsupported, lead)

    def score(self, policy: LSPI, carefully: bool = True) -> ValueEstimate:
        if policy not in self._appraisals:
            self._appraisals[policy] = self._appraiser.appraise(policy)
        return self._appraisals[policy].estimate
