"""A policy's value on one log, by a doubly robust estimate.

With a critic Q, its temporal differences δ, and a weight w for how often the policy would come to
each row, the estimate is

    mean Q(start) + Σ w·δ,

which is right if either the weights or the critic are. Where episodes are short, w is a product of
inverse propensities (Dudík, Langford & Li 2011; Jiang & Li 2016). Elsewhere it comes from
stitching, which makes this matching with a bias correction (Abadie & Imbens 2011).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from scipy import sparse

from sparse_lspi.arrays import Array
from sparse_lspi.evaluators.base import Evaluator
from sparse_lspi.features.automatic import Automatic
from sparse_lspi.methods.problem import Problem
from sparse_lspi.offline.choices import LEAST_EFFECTIVE
from sparse_lspi.offline.critic import Critic, Critics, Pairs
from sparse_lspi.offline.decisions import Decisions
from sparse_lspi.offline.interval import Reading
from sparse_lspi.offline.log import Log
from sparse_lspi.offline.matching import Matching
from sparse_lspi.offline.overlap import Overlap, logger_model, overlap_of
from sparse_lspi.offline.stitching import Chain
from sparse_lspi.offline.support import AnySupport

_ROUNDS = 2
_UNSEEN_EVENTS = 3.0  # The rule of three: what never came in n trials has a chance below 3/n.


@dataclass(frozen=True, eq=False)
class _Fit:
    """The chain, and the values of the `decided` pairs and of the `logged` ones."""

    chain: Chain
    decided: Array
    logged: Array
    overlap: Overlap
    critic: Critic
    noises: Array | None = None
    """Each row's noise, if the `logged` values have seen their own rows and so hide some."""


class Estimator:
    """Reads the values of any number of policies from one `log`.

    Args:
        evaluator: Fits the critic, in place of ridge regression.
        known_support: A model of the logger, if a fit on this log has left one.
        boosted: Whether boosted trees may join the critic of single decisions.
    """

    def __init__(
        self,
        problem: Problem,
        log: Log,
        evaluator: Evaluator | None = None,
        known_support: AnySupport | None = None,
        boosted: bool = True,
    ) -> None:
        self.problem, self.log = problem, log
        self._evaluator, self.known_support, self._boosted = evaluator, known_support, boosted

    def on_sample(self, rows: int) -> "Estimator":
        """The same on a part of the log."""
        if (log := self.log.sample(rows)) is self.log:
            return self
        return Estimator(self.problem, log, self._evaluator, self._model, self._boosted)

    def read(self, decisions: Decisions, folds: int = 1) -> tuple[Reading, Critic]:
        """`decisions` are made in the log's states. Each of so many `folds` has its own policy."""
        log, states = self.log, decisions.states
        made = decisions.chances, (states, np.arange(len(states)))
        choosing = sparse.csr_array(made, (len(log.states), len(states)))
        onward = log.moves @ choosing
        start = np.bincount(log.starts, minlength=len(log.states)) / len(log.starts) @ choosing
        fit = self._fit(decisions, folds, start, onward)

        visits = fit.chain.visits(start)
        weights, ahead = fit.chain.weights(visits), onward @ fit.decided
        errors = log.batch.rewards + ahead - fit.logged
        at_start = (choosing @ fit.decided)[log.starts]
        value = float(at_start.mean() + weights @ errors)
        noises = errors if fit.noises is None else fit.noises
        at_first = np.bincount(log.parts[log.starts], at_start - value, log.part_count)
        influence = at_first / len(at_start) + np.bincount(log.parts, weights * noises)
        spread = float(np.average(noises**2, weights=np.sqrt(np.abs(weights)) + 1e-30))
        unseen = 0.0 if log.is_short else float(_UNSEEN_EVENTS * weights @ ahead / len(weights))
        reading = Reading(value, influence, weights, spread, unseen)
        if fit.overlap.lacking.any():
            reading = self._bounded(reading, fit, start, weights, errors)
        return reading, fit.critic

    @cached_property
    def logger(self) -> Reading:
        """The logger's value: the mean return if the episodes are whole, or else as any other.

        With its actions folded into the dynamics, the log is that of a policy with one action.
        """
        log, problem, batch = self.log, self.problem, self.log.batch
        if log.is_complete:
            returns, count = log.returns[log.starts], len(log.starts)
            parts = np.bincount(log.parts[log.starts], returns - returns.mean(), log.part_count)
            weights = log.chain.visits(np.bincount(log.starts, minlength=len(batch)) / count)
            return Reading(float(returns.mean()), parts / count, weights)
        space, here, there = problem.observation_space, batch.observations, batch.next_observations
        if rows := problem.coordinates.action_rows:  # Their mean says enough about the state.
            space = Box(-np.inf, np.inf, (problem.coordinates.size,))
            here, there = (x.reshape(len(x), rows, -1).mean(axis=1) for x in (here, there))
        batch = batch.with_arrays(
            observations=here,
            next_observations=there,
            actions=np.zeros(len(batch), int),
            terminated=~np.isin(np.arange(len(batch)), log.going_on),
            action_masks=None,
            next_action_masks=None,
            propensities=None,
        )
        spaces: dict[str, Any] = {"observation_space": space, "action_space": Discrete(1)}
        passive = Estimator(
            replace(problem, features=Automatic(), **spaces), replace(log, batch=batch)
        )
        return passive.read(Decisions.certain(np.zeros(len(log.states), int)))[0]

    @cached_property
    def critics(self) -> Critics:
        return Critics(self.problem, self.log, self._evaluator)

    @cached_property
    def first_critic(self) -> tuple[Critic, Array]:
        """A critic of the returns that were logged, and its value for each row."""
        critic = self.critics.fit(self.log.returns, self._boosted and self.log.is_single)
        return critic, critic.values(self.critics.logged)

    @cached_property
    def _model(self) -> AnySupport | None:
        return logger_model(self.problem, self.log, self.known_support)

    @cached_property
    def _matching(self) -> Matching:
        return Matching(self.log, self.critics, self.first_critic[0])

    def _fit(
        self, decisions: Decisions, folds: int, start: Array, onward: sparse.csr_array
    ) -> _Fit:
        log, critics = self.log, self.critics
        rewards, pairs = log.batch.rewards, critics.pairs(decisions.states, decisions.actions)
        if critics.is_tabular and not log.is_short:
            return self._fit_table(pairs, decisions, folds, onward)
        overlap = overlap_of(self.problem, log, decisions, self._model)
        weighted = self._weighted(decisions, overlap, start, onward)
        if weighted is None and critics.is_tabular:
            return self._fit_table(pairs, decisions, folds, onward)
        if (chain := weighted) is None:
            chain, far = self._matching.chain(pairs, decisions.states, folds, onward)
            overlap = Overlap(overlap.lacking | far, overlap.far | far)
        critic, logged = self.first_critic
        decided = critic.values(pairs)
        # Each round of fitted Q evaluation looks a step further. Stitched returns see to the end.
        rounds = log.batch.episode_steps.max() + 1 if weighted else _ROUNDS
        for _ in range(0 if log.is_single else rounds):
            if not weighted:
                decided = decided + chain.values(rewards + onward @ decided - logged)
            critic = critics.fit(rewards + onward @ decided.clip(log.least, log.most))
            decided, logged = critic.values(pairs), critic.values(critics.logged)
        return _Fit(chain, decided, logged, overlap, critic)

    def _weighted(
        self, decisions: Decisions, overlap: Overlap, start: Array, onward: sparse.csr_array
    ) -> Chain | None:
        """The chain of importance sampling, unless too few episodes would keep any weight."""
        log, n = self.log, len(self.log.batch)
        if overlap.ratios is None or not log.is_short:
            return None
        places = np.arange(len(decisions.states)), decisions.states
        links = sparse.csr_array((overlap.ratios, places), (len(decisions.states), n))
        chain = Chain(links, sparse.eye_array(n, format="csr"), onward)
        if log.is_single:
            return chain
        last = np.delete(chain.weights(chain.visits(start)), log.going_on)
        return chain if last.sum() ** 2 > LEAST_EFFECTIVE * (last @ last) else None

    def _fit_table(
        self, pairs: Pairs, decisions: Decisions, folds: int, onward: sparse.csr_array
    ) -> _Fit:
        """A table's values are exact for its log. What the log lacks is given their average."""
        batch = self.log.batch
        chain, known, lacking = self._matching.table(pairs, decisions.states, folds, onward)
        earned, lost = chain.values(batch.rewards), chain.values(np.zeros(len(batch)), 1.0 * ~known)
        decided = earned + lost * earned.sum() / max((1 - lost).sum(), 1e-9)
        targets = batch.rewards + onward @ decided
        (logged, shares), critic = self._matching.means(targets, folds), self.critics.fit(targets)
        alone = targets - critic.values(self.critics.logged)
        noises = np.where(shares < 1, (targets - logged) / np.sqrt(1 - shares + 1e-12), alone)
        return _Fit(chain, decided, logged, Overlap(lacking, lacking), critic, noises)

    def _bounded(
        self, reading: Reading, fit: _Fit, start: Array, weights: Array, errors: Array
    ) -> Reading:
        """Worst-case bounds for the trajectories that come to a decision without data (Manski).

        Near the data it may lead to any return that the log shows, and elsewhere to any at all.
        """
        log, lacking = self.log, fit.overlap.lacking
        reached = fit.chain.visits(start, ~lacking)
        at = np.flatnonzero(lacking & (reached > 0))
        there = (fit.decided + fit.chain.values(errors))[at].clip(log.least, log.most)
        shown, far = (fit.logged + errors).clip(log.least, log.most), fit.overlap.far[at]
        least = np.where(far, log.least, np.minimum(shown.min(), there))
        most = np.where(far, log.most, np.maximum(shown.max(), there))
        # Such a trajectory would have gone on for about as long as the others.
        going = weights[log.going_on].sum() / (weights.sum() or 1.0)
        known, lost = reached[~lacking].sum(), reached[at].sum() / (1 - log.gamma * going + 1e-9)
        return replace(
            reading,
            below=float(reached[at] @ (there - least)),
            above=float(reached[at] @ (most - there)),
            supported=float(known / (known + lost)),
        )
