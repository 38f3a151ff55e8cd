"""The lasso solver and the homotopy against other libraries, on problems from real runs."""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
from benchmarks.jobs import agent_for, precomputed, textbook_agent
from benchmarks.measuring import capped, timed
from benchmarks.reference import PENALTY

from sparse_lspi import collect
from sparse_lspi.evaluators import L1PBR, ColumnWeights
from sparse_lspi.features import RBF, RandomFeatures
from sparse_lspi.solvers.lasso.solve import solve_lasso
from sparse_lspi.solvers.operators import Explicit, LeastSquares, dense
from sparse_lspi.solvers.path.follow import follow_path
from sparse_lspi.solvers.path.square_system import SquareSystem

RUNS = (
    ("CartPole-v1", RBF(150), 10_000),
    ("MountainCar-v0", RBF(200), 20_000),
    ("Acrobot-v1", RandomFeatures(1250), 20_000),
)
WITHIN = 1e-6
PATIENCE = 15
"""A peer's run stops after a second plus this many times our own, or on losing to another peer."""


@dataclass
class Problem:
    """½‖Cx − y‖² + penalty·‖x‖₁, with weights folded in and free columns projected out."""

    design: np.ndarray
    target: np.ndarray
    penalty: float
    previous: np.ndarray

    def __post_init__(self):
        # Some of the peers' tolerances are absolute. Times this, y gives a largest alpha of 1.
        self.scale = len(self.target) / np.abs(self.design.T @ self.target).max()

    def cost(self, x):
        return np.sum((self.design @ x - self.target) ** 2) / 2 + self.penalty * np.abs(x).sum()

    def loss(self):
        return LeastSquares(Explicit(self.design), self.target)


class Recorder:
    """ℓ1-PBR that keeps the last problem it was given."""

    def __init__(self, penalty=None):
        self.inner = L1PBR(penalty)

    def solve(self, system, start):
        if self.inner.penalty is None:
            system = ColumnWeights(self.inner).weigh(system)
        estimate = self.inner.solve(system, start)
        self.last = system, estimate.penalty, start
        return estimate

    def problem(self):
        system, penalty, start = self.last
        weights, design = system.penalty_weights, dense(system.projected.design.whole())
        kept, free = weights > 0, np.linalg.qr(design[:, weights == 0])[0]
        design, target = design[:, kept] / weights[kept], system.projected.target
        design, target = (x - free @ (free.T @ x) for x in (design, target))
        return Problem(np.asfortranarray(design), target, penalty, (start * weights)[kept])


def problems(runs):
    """The sixth policy iteration of each run, and of the reference job."""
    for env_id, basis, steps in runs:
        agent = agent_for(env_id, basis, recorder := Recorder(), iterations=6)
        batch = collect(env_id, steps, seed=0)
        if env_id != "CartPole-v1":
            # Random play never reaches these goals, so reward a coordinate that leads there.
            batch.rewards[:] = np.abs(batch.next_observations[:, 1])
        agent.fit(batch)
        yield f"{env_id}, {type(basis).__name__}", recorder.problem()
    textbook_agent(500, recorder := Recorder(PENALTY), 6).fit(precomputed(50_000, 500))
    yield "reference job", recorder.problem()


def lasso(options):
    """Cold and warm solves against scikit-learn, celer, skglm and cvxpy."""
    from benchmarks.peers import PEERS

    # skglm compiles its kernels on first use.
    small = Problem(np.asfortranarray(np.tri(30)), np.cos(np.arange(30)), 0.1, np.ones(30))
    for peer in PEERS.values():
        peer(small, small.previous, 1e-8)
    for name, problem in problems(RUNS):
        size = len(problem.previous)
        for label, start in (("cold", None), ("warm", problem.previous)):
            found, seconds = timed(partial(_ours, problem, start), repeats=3)
            goal, cap = problem.cost(found.x) * (1 + WITHIN), 1 + PATIENCE * seconds
            best, winner = cap, "every peer over"
            for peer, solver in PEERS.items():
                if (theirs := _time_to(goal, best, solver, problem, start)) < best:
                    best, winner = theirs, peer
            yield (
                f"{name}, p = {size}, {np.count_nonzero(found.x)} nonzero, {label}: "
                f"{seconds * 1e3:.1f} ms, {winner} {best * 1e3:.0f} ms: {best / seconds:.1f} times"
            )


def path(options):
    """The regularisation path against scikit-learn's lars_path, as far as that goes."""
    from sklearn.linear_model import lars_path

    warnings.simplefilter("ignore")
    for name, problem in problems(RUNS[:2]):
        design, target, size = problem.design, problem.target, len(problem.previous)
        scale = problem.scale
        run = partial(lars_path, design, scale * target, method="lasso", max_iter=10 * size)
        (alphas, _, weights), theirs = min(
            (timed(partial(run, Gram=gram)) for gram in (None, True)), key=lambda pair: pair[1]
        )
        penalties = alphas * len(target) / scale

        def follow(problem=problem, size=size, until=penalties[-1]):
            equations = SquareSystem.normal(problem.loss(), np.zeros(size))
            return follow_path(equations, np.ones(size), until, size)

        found, ours = timed(follow, repeats=2)
        yield (
            f"{name}, p = {size}, to {penalties[-1] / penalties[0]:.0e} of the largest penalty: "
            f"{ours:.3f} s for {len(found.penalties)} breakpoints, worst violation "
            f"{_worst(problem, found.penalties, found.weights):.0e}; lars_path {theirs:.3f} s for "
            f"{len(alphas)}, {_worst(problem, penalties, weights.T / scale):.0e}; "
            f"{theirs / ours:.1f} times faster"
        )


def _worst(problem, penalties, weights):
    """The largest violation of the optimality conditions, relative to the largest penalty."""
    pull = (problem.target - weights @ problem.design.T) @ problem.design
    bounds, signs = penalties[:, None], np.sign(weights)
    # lars_path leaves rounding error in the weights that it drops.
    zero = np.abs(weights) <= 1e-12 * np.abs(weights).max(axis=1, keepdims=True)
    return np.where(zero, abs(pull) - bounds, abs(pull - bounds * signs)).max() / penalties[0]


def _ours(problem, start):
    return solve_lasso(problem.loss(), np.full(len(problem.previous), problem.penalty), start=start)


def _time_to(goal, cap, peer, problem, start):
    """The time at the loosest tolerance that reaches the goal; ∞ if none does in time."""
    for tolerance in (10.0 ** -np.arange(2, 13)).tolist():
        # A forked process first pays for copying memory pages, so a success is timed again.
        run = partial(peer, problem, start, tolerance)
        if (x := capped(0.2 + 1.25 * cap, run)) is None:
            break
        if problem.cost(x) <= goal:
            return capped(1 + 10 * cap, timed, run, 2)[1]
    return np.inf
