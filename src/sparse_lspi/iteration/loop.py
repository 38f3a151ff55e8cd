"""Policy iteration on one cached projection."""

import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from sparse_lspi.arrays import Array, Vector
from sparse_lspi.bellman.equations import Equations
from sparse_lspi.bellman.projection import Projection, Rule
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.bellman.variables import Variables
from sparse_lspi.data.actions import AnyActions
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.evaluators.base import Estimate, Evaluator
from sparse_lspi.features.layouts.layout import Layout
from sparse_lspi.iteration.policy import QFunction
from sparse_lspi.iteration.rules import Rules
from sparse_lspi.iteration.settings import Choices
from sparse_lspi.iteration.targets import Targets
from sparse_lspi.solvers.threads import threads_for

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


class Task(Protocol):
    """What policy iteration needs to know of a problem."""

    @property
    def actions(self) -> AnyActions: ...

    @property
    def evaluator(self) -> Evaluator: ...

    def rules_for(self, layout: Layout, batches: Sequence[Transitions]) -> Rules: ...


class PolicyIteration:
    """Evaluates and improves a policy on a batch that may grow, by the `rules` of its method.

    It begins from the weights that came with the features, if any, or else from `previous`.
    """

    def __init__(
        self,
        problem: Task,
        layout: Layout,
        batches: Sequence[Transitions],
        history: list[Solve],
        previous: Iterate | None = None,
    ) -> None:
        self.layout, self.iterate, self.history = layout, previous, history
        self._actions, self._evaluator = problem.actions, problem.evaluator
        self.rules = rules = problem.rules_for(layout, batches)
        self._settings = settings = rules.settings
        self.choices = Choices(rules.name, not layout.n_actions, settings)
        self._gap, self._damping = settings.gap or 0.0, settings.damping or 0.0
        n = sum(map(len, batches))
        self.projection = Projection(layout, batches[-1], n, settings.ridge, rules.one_hot)
        for batch in batches:
            self.append(batch)
        self._shares = rules.penalty_shares(self.projection)

    def append(self, batch: Transitions) -> None:
        with threads_for(self.projection.size):
            self.projection.append(self.rules.read(batch), self._actions.indices(batch.actions))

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
        q = self.rules.first_guess(self.projection, self._q)
        for _ in range(iterations):
            started = time.perf_counter()
            # One-step damping only slows the values down once the policy has stopped moving.
            still = len(seen) > 1 and seen[-1][0] == seen[-2][0] and self.rules.discount < 1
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
        return QFunction(self.layout, np.ravel(start), self._gap)

    def _targets(self, previous: QFunction | None, damping: float) -> Targets:
        bounds = -np.inf, np.inf
        if self._settings.clip:
            bounds = self.rules.bounds(self.projection, previous)
        targets = Targets(previous, self.rules.discount, damping, self._gap, bounds)
        return targets.multistep(self.projection.segments) if self._settings.multistep else targets

    def _system(self, equations: Equations) -> tuple[BellmanSystem, Variables]:
        if self._settings.standardise:
            variables = self.projection.standardised()
        else:
            variables = Variables.plain(self.layout.blocks, self.layout.features.size)
        return BellmanSystem(
            variables.substitute(equations),
            self.projection.count,
            variables.penalty_weights * self.rules.penalised[variables.features],
            variables.features,
            partial(variables.names, self.layout.features, self._actions),
            sharing=self._shares,
        ), variables

    def _solve(self, equations: Equations, changed: int, started: float) -> Iterate:
        system, variables = self._system(equations)
        warm = self.iterate is not None and self.iterate.q.layout is self.layout
        start = self.iterate.values if self.iterate and warm else None
        estimate = self._evaluator.solve(system, _fitting(start, system.size))
        values = checked_weights(estimate, system.size, self._evaluator)
        weights = variables.weights(values)
        tried = None
        if self._settings.clip:
            weights, tried = self.rules.distrust_unseen(self.projection, weights)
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

    def _fingerprint(self) -> int:
        return hash(tuple(zlib.crc32(segment.follow.data) for segment in self.projection.segments))


def _fitting(start: Vector | None, size: int) -> Vector | None:
    return start.copy() if start is not None and len(start) == size else None


def _repeated(same: list[bool]) -> str | None:
    return None if not any(same) else "converged" if same[-1] else "policy cycle"


def checked_weights(estimate: Estimate, size: int, evaluator: Evaluator) -> Vector:
    values = np.array(estimate.weights, dtype=float)
    if values.shape != (size,) or not np.isfinite(values).all():
        raise ValueError(
            f"{type(evaluator).__name__} must return {size} finite weights, but returned "
            f"{np.isfinite(values).sum()} in shape {values.shape}. {estimate.note}".strip()
        )
    return values
