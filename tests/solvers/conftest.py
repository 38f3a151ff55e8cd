import numpy as np
import pytest


def _awkward(seed):
    """A small lasso with some of: p > n, duplicate, dependent, zero, free and excluded columns."""
    rng = np.random.default_rng(seed)
    rows, size = rng.integers(3, 40), rng.integers(6, 40)
    design = rng.normal(size=(rows, size)) + rng.choice([0, 3]) * rng.normal(size=(rows, 1))
    target, weights = rng.normal(size=rows), rng.uniform(0.5, 2, size)
    if rng.random() < 0.4:  # Whole numbers make exact ties.
        design, target, weights = design.round(), (2 * target).round(), np.ones(size)
    if rng.random() < 0.6:
        design[:, 1], design[:, 2] = -design[:, 0], design[:, 3] + design[:, 4]
    design[:, 5] *= rng.random() < 0.7
    weights[rng.integers(size, size=rng.integers(3))] = 0
    weights[rng.integers(size, size=rng.integers(2))] = np.inf
    return design, target, weights


def _violation(pull, x, bounds):
    """The optimality conditions, written out one entry at a time."""
    worst = 0.0
    for g, value, bound in zip(pull, x, bounds, strict=True):
        worst = max(worst, abs(g) - bound if value == 0 else abs(g - bound * np.sign(value)))
    return worst


@pytest.fixture
def awkward():
    return _awkward


@pytest.fixture
def violation():
    return _violation


@pytest.fixture(scope="session")
def bumps():
    """Overlapping Gaussians, whose Gram matrix is singular to working precision."""
    points = np.linspace(0, 1, 200)
    design = np.exp(-(((points[:, None] - np.linspace(0, 1, 120)) / 0.1) ** 2))
    assert np.linalg.cond(design.T @ design) > 1e14
    return design, np.sin(20 * points**2) + 0.01 * np.random.default_rng(0).normal(size=200)
