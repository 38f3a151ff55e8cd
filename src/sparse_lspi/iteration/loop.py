"""Policy iteration on one cached projection."""

import time
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sparse_lspi.arrays import Array, Vector
from sparse_lspi.bellman.equations import Equations
from sparse_lspi.bellman.overlap import PenaltyShares
from sparse_lspi.bellman.projection import Projection, Rule
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.bellman.variables import Variables
from sparse_lspi.data.returns import value_bounds
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.evaluators.base import Estimate, Evaluator
from sparse_lspi.features.layouts.layout import Layout, is_one_hot
from sparse_lspi.features.learned import survival
from sparse_lspi.features.learned.fitted_q import learned_discount
from sparse_lspi.iteration.planning import MOST_GAMMA, planned
from sparse_lspi.iteration.policy import QFunction
from sparse_lspi.iteration.targets import Targets
from sparse_lspi.methods.defaults import choose_iteration
from sparse_lspi.methods.problem import Problem
from sparse_lspi.solvers.threads import threads_for

_MOST_ALIKE = 0.9
_SETTLED = 1e-6
_SETTLED_UNDER_GAP = 1e-3  # Margins go on widening long after they have fixed the policy.


@dataclass(frozen=True)
class Solve:
    """One call of the evaluator. `changed` is the share of next actions that moved before it."""

    samples: int
    changed: float
    active_features: int
    penalty: float | None
    converged: bool
    optimality_gap: float
    note: str
    seconds: float


@dataclass(frozen=True, eq=False)
class Iterate:
    """A Q-function, and the evaluator's variables behind it: see `Variables` for each array."""

    q: QFunction
    values: Vector
    features: Array
    actions: Array
    spreads: Vector


class PolicyIteration:
    """Evaluates and improves a policy on a batch that may grow.

    It begins from the weights that came with the features, if any, or else from `previous`.
    """

    def __init__(
        self,
        problem: Problem,
        layout: Layout,
        batches: Sequence[Transitions],
        history: list[Solve],
        previous: Iterate | None = None,
    ) -> None:
        self.layout, self.iterate, self.history = layout, previous, history
        self._actions, self._evaluator = problem.actions, problem.evaluator
        self.is_tabular = all(is_one_hot(layout, batch) for batch in batches)
        bootstraps = problem.gamma > 0 and not all(batch.terminated.all() for batch in batches)
        self.choices = choose_iteration(problem.iteration, layout, self.is_tabular, bootstraps)
        self._settings = settings = self.choices.iteration
        self._gap, self._damping = settings.gap or 0.0, settings.damping or 0.0
        self._plans = self.is_tabular and settings.clip
        self._gamma = min(problem.gamma, MOST_GAMMA) if self._plans else problem.gamma
        if self.choices.basis == "survival":
            self._gamma = min(problem.gamma, survival.MOST_GAMMA)
        elif self.choices.basis == "learned":
            self._gamma = learned_discount(problem.gamma)
        n = sum(map(len, batches))
        self.projection = Projection(layout, batches[-1], n, settings.ridge, self.is_tabular)
        for batch in batches:
            self.append(batch)
        self._shares: Callable[[], Vector] = PenaltyShares(self.projection)

    def append(self, batch: Transitions) -> None:
        if self.choices.basis == "survival":
            batch = survival.losses(batch)
        with threads_for(self.projection.size):
            self.projection.append(batch, self._actions.indices(batch.actions))

    def run(self, iterations: int) -> str:
        """Iterate at most this many times, and say why it stopped."""
        with threads_for(self.projection.size):
            return self._iterate(iterations)

    def system(self) -> BellmanSystem:
        """Move the projection to the next iteration's policy, and give the system unsolved."""
        targets = self._targets(self._q, self._damping)
        self.projection.follow(targets)
        return self._system(self.projection.equations(targets.discount))[0]

    def solve(self, rule: Rule, discount: float) -> Iterate:
        """Hand the evaluator the system of any policy."""
        with threads_for(self.projection.size):
            started, changed = time.perf_counter(), self.projection.follow(rule)
            return self._solve(self.projection.equations(discount), changed, started)

    def _iterate(self, iterations: int) -> str:
        seen: list[tuple[int, Vector]] = []
        remembers = bool(self._damping or self._gap)
        q = planned(self.projection, self._q, self._gamma) if self._plans else self._q
        for _ in range(iterations):
            started = time.perf_counter()
            # One-step damping only slows the values down once the policy has stopped moving.
            still = len(seen) > 1 and seen[-1][0] == seen[-2][0] and self._gamma < 1
            targets = self._targets(
                q, 0.0 if still and not self._settings.multistep else self._damping
            )
            changed, policy = self.projection.follow(targets), self._fingerprint()
            if not remembers and (reason := _repeated([p == policy for p, _ in seen])):
                return reason
            q = self._solve(self.projection.equations(targets.discount), changed, started).q
            limit = (_SETTLED_UNDER_GAP if self._gap else _SETTLED) * np.abs(q.weights).max()
            same = [p == policy and np.abs(w - q.weights).max() <= limit for p, w in seen]
            if reason := _repeated(same):
                return reason
            seen.append((policy, q.weights))
        return "iteration limit"

    @property
    def _q(self) -> QFunction | None:
        q, start = self.iterate.q if self.iterate else None, self.layout.features.start
        if start is None or (q is not None and q.layout is self.layout):
            return q
        return QFunction(self.layout, start, self._gap)

    def _targets(self, previous: QFunction | None, damping: float) -> Targets:
        low, high, segments = -np.inf, np.inf, self.projection.segments
        if self._settings.clip and self.choices.basis == "survival":
            low, high = -1.0, 0.0  # Even if no episode ends in this batch.
        elif self._settings.clip:
            low, high = value_bounds((s.batch for s in segments), self._gamma)
            if previous is not None and previous.layout is self.layout and self.is_tabular:
                low = max(low, min(high, previous.weights[self._seen()].min()))
        targets = Targets(previous, self._gamma, damping, self._gap, (low, high))
        return targets.multistep(segments) if self._settings.multistep else targets

    def _system(self, equations: Equations) -> tuple[BellmanSystem, Variables]:
        if self._settings.standardise:
            variables = self.projection.standardised()
        else:
            variables = Variables.plain(self.layout.blocks, self.layout.features.size)
        penalised, shares = variables.penalty_weights, self._shares
        if (start := self.layout.features.start) is not None:
            # The network's own estimate is free, and the units that correct it bear the whole
            # penalty. Successive multi-step errors are alike, so their noise averages out slowly.
            alike = min(self._damping, _MOST_ALIKE) * bool(self._settings.multistep)
            penalised = penalised * (start[variables.features] == 0)
            noise = survival.NOISE if self.choices.basis == "survival" else 1.0
            shares = partial(np.full, len(start), noise * np.sqrt((1 + alike) / (1 - alike)))
        return BellmanSystem(
            variables.substitute(equations),
            self.projection.count,
            penalised,
            variables.features,
            partial(variables.names, self.layout.features, self._actions),
            sharing=shares,
        ), variables

    def _solve(self, equations: Equations, changed: int, started: float) -> Iterate:
        system, variables = self._system(equations)
        warm = self.iterate is not None and self.iterate.q.layout is self.layout
        start = self.iterate.values if self.iterate and warm else None
        estimate = self._evaluator.solve(system, _fitting(start, system.size))
        values = _checked(estimate, system.size, self._evaluator)
        weights = variables.weights(values)
        tried = None
        if self._settings.clip:
            weights, tried = self._distrust_unseen(weights)
        q = QFunction(self.layout, weights, self._gap, tried)
        spreads = variables.spreads(self.projection.moments)
        self.iterate = Iterate(q, values, variables.features, variables.actions, spreads)
        self.history.append(
            Solve(
                self.projection.count,
                changed / self.projection.count,
                int(np.count_nonzero(values)),
                estimate.penalty,
                bool(estimate.converged),
                float(estimate.optimality_gap),
                estimate.note,
                time.perf_counter() - started,
            )
        )
        return self.iterate

    def _distrust_unseen(self, weights: Vector) -> tuple[Vector, Array | None]:
        """Rank what has no data below everything that has: a weight of 0 may look like the best."""
        seen = self._seen()
        if self.is_tabular:
            known = weights[seen]
            margin = 1e-3 * (np.abs(known).max() or 1.0)
            return np.where(seen, weights, known.min() - margin), None
        tried = np.asarray(seen.reshape(self.layout.blocks, -1).any(axis=1))
        return weights, None if tried.all() or not tried.any() else tried

    def _seen(self) -> Array:
        return self.projection.moments.squares.ravel() > 0

    def _fingerprint(self) -> int:
        return hash(tuple(zlib.crc32(segment.follow.data) for segment in self.projection.segments))


def _fitting(start: Vector | None, size: int) -> Vector | None:
    return start.copy() if start is not None and len(start) == size else None


def _repeated(same: list[bool]) -> str | None:
    return None if not any(same) else "converged" if same[-1] else "policy cycle"


def _checked(estimate: Estimate, size: int, evaluator: Evaluator) -> Vector:
    values = np.array(estimate.weights, dtype=float)
    if values.shape != (size,) or not np.isfinite(values).all():
        raise ValueError(
            f"{type(evaluator).__name__} must return {size} finite weights, but returned "
            f"{np.isfinite(values).sum()} in shape {values.shape}. {estimate.note}".strip()
        )
    return values
