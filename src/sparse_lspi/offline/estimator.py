"""A policy's value on one log: matching, corrected by regression (Abadie & Imbens 2011).

The policy's trajectories are stitched from logged steps, which gives each row a weight w. A critic
Q is regressed on their returns. With temporal differences δ under Q, the estimate is

    mean Q(start) + Σ w·δ,

which is right if either the jumps are short or the critic is right about what a jump changes.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sparse_lspi.arrays import Array
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.methods.problem import Problem
from sparse_lspi.offline.critic import Critic
from sparse_lspi.offline.decisions import Decisions
from sparse_lspi.offline.interval import Reading
from sparse_lspi.offline.log import Log
from sparse_lspi.offline.stitching import Cases, Chain

_ROUNDS = 3
_LUCKIEST = 3.0  # In standard errors.
_UNSEEN_EVENTS = 3.0  # The rule of three: what never came in n trials has a chance below 3/n.


@dataclass(frozen=True, eq=False)
class _Fit:
    """The chain, and values for its `decided` and `logged` pairs. Some decisions are `unknown`."""

    chain: Chain
    decided: Array
    logged: Array
    unknown: Array
    freedom: int
    jumps: Array | float = 0.0


def read_value(
    problem: Problem, log: Log, decisions: Decisions, unsupported: Array
) -> tuple[Reading, Critic]:
    """`decisions` are made in `log.states`. The support lacks those that are `unsupported`."""
    batch, starts = log.batch, len(log.starts)
    critic = Critic(problem, batch, (log.least, log.most))
    pairs = critic.pairs(log.states[decisions.states], decisions.actions)
    cases, count = Cases.of(critic.logged, pairs), len(pairs)
    first, later = decisions.states < starts, np.flatnonzero(decisions.states >= starts)
    places = log.going_on[decisions.states[later] - starts], later
    onward = sparse.csr_array(
        (problem.gamma * decisions.chances[later], places), (len(batch), count)
    )
    if critic.is_tabular:
        fit = _fit_table(batch, cases, onward, problem.gamma)
        critic.fit(fit.logged)
    else:
        fit = _fit_critic(log, cases, onward, critic, pairs, unsupported)
    critic.forget_log()

    start = np.where(first, decisions.chances / starts, 0.0)
    visits = fit.chain.visits(start)
    weights, ahead = fit.chain.weights(visits), onward @ fit.decided
    errors = batch.rewards + ahead - fit.logged
    at_start = np.bincount(decisions.states[first], (decisions.chances * fit.decided)[first])
    value = at_start.mean() + weights @ errors
    influence = np.bincount(log.start_parts, at_start - value, log.part_count) / starts
    influence += np.bincount(log.parts, weights * errors, log.part_count)
    # A few rows may carry most of the weight, so their noise is judged from others on the way too.
    overall = errors @ errors / fit.freedom if fit.freedom > 0 else batch.rewards.var()
    spread = np.average(errors**2, weights=np.sqrt(np.abs(weights)) + 1e-30) * len(batch)
    spread = spread / fit.freedom if fit.freedom > 0 else overall

    reached = fit.chain.visits(start, ~fit.unknown) if fit.unknown.any() else visits
    lost, there = reached[fit.unknown], fit.decided[fit.unknown]
    if lost.any():
        there = (there + fit.chain.values(errors)[fit.unknown]).clip(log.least, log.most)
    lost, there = lost[lost > 0], there[lost > 0]
    # A trajectory that leaves the support would have gone on for about as long as the others.
    length = 1 / (
        1 - problem.gamma * (1 - weights @ batch.terminated / (weights.sum() or 1)) + 1e-9
    )
    known = reached[~fit.unknown].sum()
    # What the critic leaves unexplained may differ between the two ends of a long jump.
    blur = np.sqrt(spread) * (reached * fit.jumps)[~fit.unknown].sum()
    return Reading(
        value=float(value),
        influence=influence,
        noise=float(np.sqrt(spread * (weights @ weights) + at_start.var() / starts)),
        correction=0.0 if critic.is_tabular else float(value - weights @ batch.rewards),
        unseen=float(_UNSEEN_EVENTS * (weights @ ahead) / len(batch)),
        luck=float(_LUCKIEST * np.sqrt(overall) * weights @ cases.counts[cases.of_rows] ** -0.5),
        below=float(blur + lost @ (there - log.least)),
        above=float(blur + lost @ (log.most - there)),
        supported=float(known / (known + lost.sum() * length)),
    ), critic


def _fit_critic(
    log: Log,
    cases: Cases,
    onward: sparse.csr_array,
    critic: Critic,
    pairs: Array,
    unsupported: Array,
) -> _Fit:
    """Each round's critic says which inputs the next round's matching should heed."""
    rewards = log.batch.rewards
    critic.fit(rewards)
    decided, logged = np.zeros(len(pairs)), np.zeros(len(rewards))
    for _ in range(_ROUNDS if onward.nnz else 1):
        chain = Chain(cases, links := cases.nearest(*critic.points(pairs)), onward)
        if onward.nnz:
            returns = decided + chain.values(rewards + onward @ decided - logged)
            critic.fit(rewards + onward @ np.clip(returns, log.least, log.most))
        decided, logged = critic.values(pairs), critic.values(critic.logged)
    freedom = len(rewards) - critic.solve.active_features
    jumps = cases.reaches(links, critic.logged, pairs)
    return _Fit(chain, decided, logged, unsupported & (cases.of_decisions < 0), freedom, jumps)


def _fit_table(batch: Transitions, cases: Cases, onward: sparse.csr_array, gamma: float) -> _Fit:
    """A table's values are exact for its log. What the log lacks is given their average."""
    known = cases.of_decisions >= 0
    if gamma == 1:  # A few rows may close a loop that never ends.
        known &= Chain(cases, cases.own(known), onward).values(1.0 * batch.terminated, ~known) > 0
    chain = Chain(cases, cases.own(known), onward)
    earned, lost = chain.values(batch.rewards), chain.values(np.zeros(len(batch)), 1.0 * ~known)
    decided = earned + lost * earned.sum() / max((1 - lost).sum(), 1e-9)
    means = np.bincount(cases.of_rows, batch.rewards + onward @ decided) / cases.counts
    return _Fit(chain, decided, means[cases.of_rows], ~known, len(batch) - len(cases.first))
