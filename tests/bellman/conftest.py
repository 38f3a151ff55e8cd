"""A small random batch in every form that a projection can take, beside its literal matrices."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import sparse

from sparse_lspi.bellman import projection as projection_module
from sparse_lspi.bellman.projection import Projection
from sparse_lspi.bellman.segment import NOWHERE
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.base import FeatureMap
from sparse_lspi.features.layouts.layout import PerAction, SharedWeights
from sparse_lspi.solvers.operators import dense

# The layout, the number of actions, the kind of features, their number, and how the sums are held.
FORMS = {
    "dense": (PerAction, 3, "dense", 8, "blocks"),
    "two actions": (PerAction, 2, "dense", 8, "blocks"),
    "many actions": (PerAction, 6, "dense", 7, "blocks"),
    "sparse features": (PerAction, 3, "sparse", 20, "blocks"),
    "sparse sums": (PerAction, 3, "sparse", 50, "sparse"),
    "one-hot": (PerAction, 3, "one-hot", 12, "sparse"),
    "wide": (PerAction, 3, "dense", 70, "wide"),
    "shared": (SharedWeights, 4, "dense", 10, "blocks"),
    "shared, sparse features": (SharedWeights, 4, "sparse", 20, "blocks"),
    "shared, sparse sums": (SharedWeights, 4, "sparse", 150, "sparse"),
    "shared, wide": (SharedWeights, 4, "dense", 190, "wide"),
}
STATES = 300


@dataclass(frozen=True, eq=False)
class Lookup(FeatureMap):
    table: object

    @property
    def names(self):
        return [f"f{j}" for j in range(self.table.shape[1])]

    def transform(self, x):
        return self.table[x[:, 0].astype(int)]


def _features(kind, size, rng):
    """Dense ones have a constant, a duplicate and a zero column, so M is singular."""
    if kind == "dense":
        table = (rng.normal(size=(STATES, size)) + 0.5) * rng.uniform(0.2, 5, size)
        table[:, 1], table[:, 2], table[:, 3] = 2.0, -3 * table[:, 0], 0.0
        return table
    table = np.zeros((STATES, size))
    for row in table:
        active = rng.choice(size - 1, 1 if kind == "one-hot" else 3, replace=False)
        row[active] = 1 if kind == "one-hot" else rng.uniform(0.5, 2, 3)
    return sparse.csr_array(table)


@dataclass
class Literal:
    """Zero-padded rows, each scaled by the root of its sample weight."""

    phi: np.ndarray
    next_phi: np.ndarray
    targets: np.ndarray
    gamma: float

    def __post_init__(self):
        self.differences = self.phi - self.gamma * self.next_phi
        self.m, self.a = self.phi.T @ self.phi, self.phi.T @ self.differences
        self.b = self.phi.T @ self.targets


class Case:
    gamma, n = 0.9, 120

    def __init__(self, form):
        kind, self.n_actions, features, size, self.held = FORMS[form]
        self.rng = rng = np.random.default_rng(0)
        self.layout = kind(Lookup(_features(features, size, rng)), self.n_actions)
        self.size = self.layout.blocks * size
        shape = (2, self.n, 1) if kind is PerAction else (2, self.n, self.n_actions, 1)
        here, there = rng.integers(STATES, size=shape)
        # Of many actions, one is never taken.
        self.actions = rng.integers(min(self.n_actions, 5), size=self.n)
        # A reward's whole part is its row, by which `rule` finds a segment's place in the batch.
        rewards = np.arange(self.n) + rng.random(self.n)
        self.batch = Transitions(here, self.actions, rewards, there, np.zeros(self.n, bool))
        self.weights = None
        self.new_policy()

    def new_policy(self, share=1.0):
        """Draw new targets, and new next actions for this share of the rows."""
        drawn = self.rng.integers(NOWHERE, self.n_actions, self.n)
        kept = self.rng.random(self.n) >= share
        self.follow = np.where(kept, self.follow, drawn) if kept.any() else drawn
        self.targets = self.rng.normal(size=self.n)

    def projection(self, *parts, ridge=0.0):
        made = Projection(self.layout, self.batch, self.n, ridge)
        for rows in parts or [slice(None)]:
            self.append(made, rows)
        return made

    def append(self, projection, rows):
        weights = None if self.weights is None else self.weights[rows]
        projection.append(self.batch[rows], self.actions[rows], weights)

    def rule(self, segment, here, there):
        rows = segment.batch.rewards.astype(int)
        return self.follow[rows], self.targets[rows]

    def equations(self, projection):
        projection.follow(self.rule)
        return projection.equations(self.gamma)

    def literal(self, rows=slice(None)):
        weights = np.ones(self.n) if self.weights is None else self.weights
        root = np.sqrt(weights[rows] / len(weights[rows]))
        phi = self._padded(self.batch.observations, self.actions)[rows]
        next_phi = self._padded(self.batch.next_observations, self.follow)[rows]
        scaled = root[:, None] * phi, root[:, None] * next_phi, root * self.targets[rows]
        return Literal(*scaled, self.gamma)

    def _padded(self, observations, actions):
        table = dense(self.layout.features.table)
        padded = np.zeros((self.n, self.layout.blocks, table.shape[1]))
        for i, action in enumerate(actions):
            if action != NOWHERE and isinstance(self.layout, PerAction):
                padded[i, action] = table[observations[i, 0]]
            elif action != NOWHERE:
                padded[i, 0] = table[observations[i, action, 0]]
        return padded.reshape(self.n, -1)


@pytest.fixture(params=FORMS)
def case(request, monkeypatch):
    made = Case(request.param)
    monkeypatch.setattr(projection_module, "_LEAST_WIDE", 0)
    monkeypatch.setattr(projection_module, "_MOST_DENSE", 0 if made.held == "sparse" else 10**6)
    return made


def _assert_close(found, wanted, tolerance=1e-9):
    found = dense(found.whole() if hasattr(found, "whole") else found)
    np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance * np.abs(wanted).max())


def _assert_same_loss(problem, design, target, tolerance=1e-7):
    """Two least-squares losses differ by a constant if their normal equations agree."""
    whole = dense(problem.design.whole())
    _assert_close(whole.T @ whole, design.T @ design, tolerance)
    _assert_close(problem.design.apply_transposed(problem.target), design.T @ target, tolerance)
    _assert_close(problem.column_norms**2, np.sum(design**2, axis=0), tolerance)
    x, index = np.cos(np.arange(whole.shape[1])), np.array([4, 0, 2])
    _assert_close(problem.design.apply(x), whole @ x, tolerance)
    _assert_close(problem.design.columns(index), whole[:, index], tolerance)


@pytest.fixture
def assert_close():
    return _assert_close


@pytest.fixture
def assert_same_loss():
    return _assert_same_loss
