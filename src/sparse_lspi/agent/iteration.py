"""Policy iteration on one cached projection."""

import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sparse_lspi.agent.planning import MOST_GAMMA, planned
from sparse_lspi.agent.policy import QFunction
from sparse_lspi.agent.problem import Problem
from sparse_lspi.agent.targets import Targets, value_bounds
from sparse_lspi.bellman.equations import Equations
from sparse_lspi.bellman.overlap import PenaltyShares
from sparse_lspi.bellman.projection import Projection
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.bellman.variables import Variables
from sparse_lspi.data.spaces import Array
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.evaluators.framework.base import Estimate, Evaluator
from sparse_lspi.features.layout import Layout
from sparse_lspi.solvers.operators import Vector
from sparse_lspi.solvers.threads import threads_for

DAMPING = 0.2
GAP = 0.85
_FEATURES_FOR_GAP = (20, 80)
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
    """Evaluates and improves a policy on a batch that may grow."""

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
        self._settings, self._gamma = settings, gamma = problem.iteration, problem.gamma
        n = sum(map(len, batches))
        self.projection = Projection(layout, batches[-1], n, settings.ridge)
        for batch in batches:
            self.append(batch)
        self._shares = PenaltyShares(self.projection)
        # A table has no approximation error for the stabilisers to contain.
        exact = self.projection.one_hot
        self._gap = _or(settings.gap, 0.0 if exact else _usual_gap(layout, gamma, batches))
        self._damping = _or(settings.damping, 0.0 if exact else DAMPING)
        self._plans = exact and settings.clip
        if self._plans:
            self._gamma = min(gamma, MOST_GAMMA)

    def append(self, batch: Transitions) -> None:
        with threads_for(self.projection.size):
            self.projection.append(batch, self._actions.indices(batch.actions))

    def run(self, iterations: int) -> str:
        """Iterate at most this many times, and say why it stopped."""
        with threads_for(self.projection.size):
            return self._iterate(iterations)

    def _iterate(self, iterations: int) -> str:
        seen: list[tuple[int, Vector]] = []
        remembers = bool(self._damping or self._gap)
        q = self._q
        if self._plans:
            q = planned(self.projection, q, self._gamma)
        for _ in range(iterations):
            started = time.perf_counter()
            # Damping only slows the values down once the policy has stopped moving.
            still = len(seen) > 1 and seen[-1][0] == seen[-2][0] and self._gamma < 1
            targets = self._targets(q, 0.0 if still else self._damping)
            equations, changed = self.projection.equations(targets, targets.discount)
            policy = self._fingerprint()
            if not remembers and (reason := _repeated([p == policy for p, _ in seen])):
                return reason
            q = self._solve(equations, changed, started).q
            weights = q.weights
            limit = (_SETTLED_UNDER_GAP if self._gap else _SETTLED) * np.abs(weights).max()
            same = [p == policy and np.abs(w - weights).max() <= limit for p, w in seen]
            if reason := _repeated(same):
                return reason
            seen.append((policy, weights))
        return "iteration limit"

    def system(self) -> BellmanSystem:
        """The system that the next iteration would solve."""
        targets = self._targets(self._q, self._damping)
        return self._system(self.projection.equations(targets, targets.discount)[0])[0]

    def solve(self, equations: Equations) -> Iterate:
        """Hand any policy's equations on this projection to the evaluator."""
        with threads_for(self.projection.size):
            return self._solve(equations, 0, time.perf_counter())

    @property
    def _q(self) -> QFunction | None:
        return None if self.iterate is None else self.iterate.q

    def _targets(self, previous: QFunction | None, damping: float) -> Targets:
        low, high = -np.inf, np.inf
        if self._settings.clip:
            low, high = value_bounds((s.batch for s in self.projection.segments), self._gamma)
            if previous is not None and previous.layout is self.layout and self.projection.one_hot:
                low = max(low, min(high, previous.weights[self._seen()].min()))
        return Targets(previous, self._gamma, damping, self._gap, (low, high))

    def _system(self, equations: Equations) -> tuple[BellmanSystem, Variables]:
        if self._settings.standardise:
            variables = self.projection.standardised()
        else:
            variables = Variables.plain(self.layout.blocks, self.layout.features.size)
        return BellmanSystem(
            variables.substitute(equations),
            self.projection.count,
            variables.penalty_weights,
            variables.features,
            partial(variables.names, self.layout.features, self._actions),
            sharing=self._shares,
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
        if self.projection.one_hot:
            known = weights[seen]
            margin = 1e-3 * (np.abs(known).max() or 1.0)
            return np.where(seen, weights, known.min() - margin), None
        tried = np.asarray(seen.reshape(self.layout.blocks, -1).any(axis=1))
        return weights, None if tried.all() or not tried.any() else tried

    def _seen(self) -> Array:
        return self.projection.moments.squares.ravel() > 0

    def _fingerprint(self) -> int:
        return hash(tuple(zlib.crc32(segment.follow.data) for segment in self.projection.segments))


def _usual_gap(layout: Layout, gamma: float, batches: Sequence[Transitions]) -> float:
    """The gap puts a kink in the targets, and multiplies the error of a basis too small for it."""
    if layout.blocks == 1 or not gamma or all(batch.terminated.all() for batch in batches):
        return 0.0
    return float(np.interp(layout.features.size, _FEATURES_FOR_GAP, (0.0, GAP)))


def _or(value: float | None, default: float) -> float:
    return default if value is None else value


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
