"""Outliers and skew must not move the scale, and well-behaved inputs must keep theirs."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from sparse_lspi import LSPI, Transitions
from sparse_lspi.features import RBF, Bumps, Fourier, Polynomial, RandomFeatures, TileCoding
from sparse_lspi.features.placing.scaling import Scaling

N = 3000


def scaled(column, probes):
    scaling = Scaling.of(np.asarray(column, dtype=float)[:, None])
    return scaling.apply(np.array(probes, dtype=float)[:, None]).ravel()


def fitted(x, best, basis=None):
    actions = np.random.default_rng(1).integers(2, size=len(x))
    batch = Transitions(x, actions, 1.0 * (actions == best), x[::-1], np.ones(len(x), bool))
    space = Box(-np.inf, np.inf, x.shape[1:], np.float64)
    return LSPI.from_spaces(space, Discrete(2), basis, seed=0).fit(batch)


def test_no_centre_is_a_row_of_the_data():
    x = np.random.default_rng(0).normal(size=(200, 3))
    features = fitted(x, x[:, 0] > 0, Bumps(40)).iterate.q.layout.features
    assert np.abs(features.scaling.undo(features.centres)[:, None] - x).max(axis=2).min() > 1e-3


def test_well_behaved_columns_are_only_standardised():
    rng = np.random.default_rng(0)
    draws = rng.normal, rng.uniform, rng.exponential, rng.laplace, rng.poisson
    x = np.column_stack([*(draw(size=N) for draw in draws), rng.random(N) < 0.3, np.ones(N)])
    scaling = Scaling.of(x)
    assert not len(scaling.warp.columns)
    unit = np.maximum(x.std(axis=0), np.ptp(x, axis=0) / 10)[:-1]
    np.testing.assert_allclose(scaling.apply(x)[:, :-1], (x - x.mean(axis=0))[:, :-1] / unit)
    assert not scaling.apply(x)[:, -1].any()


@pytest.mark.parametrize("share", [1 / N, 0.01, 0.3, 0.9])
@pytest.mark.parametrize("code", [999.0, -9999.0, 1e30])
def test_a_code_for_no_reading_leaves_the_rest_spread_out(code, share):
    column = np.random.default_rng(0).uniform(-1, 1, N)
    column[: round(share * N)] = code
    steps = np.diff(scaled(column, [-1.4, -1, 0, 1, 1.4]))
    np.testing.assert_allclose(steps / steps[1], [0.4, 1, 1, 0.4], rtol=1e-6)
    assert 1 < steps[1] < 3 and abs(scaled(column, [code])) < 7


@pytest.mark.parametrize(
    "counts",
    [
        {0: 2999, 1: 1},
        {0: 2900, 1: 30, -9999: 3},
        {0: 1500, 1: 1500, 999: 1, -999: 1},
        {0: 2900, 1: 60, 2: 20, 3: 5, 7: 1},
        {1: 500, 2: 500, 10: 500, 100: 500, 1000: 500, 10_000: 500},
    ],
)
def test_flags_and_counts_stay_distinguishable(counts):
    usual = sorted(value for value in counts if abs(value) not in (999, 9999))
    assert np.diff(scaled(np.repeat(list(counts), list(counts.values())), usual)).min() > 0.2


def test_skewed_values_are_told_apart_at_every_size_and_beyond_those_seen():
    column = np.random.default_rng(0).lognormal(0, 3, N)
    probes = 4 * 10.0 ** np.arange(-4, 4)
    assert np.diff(scaled(column, probes)).min() > 0.25
    scaling = Scaling.of(column[:, None])
    np.testing.assert_allclose(scaling.undo(scaling.apply(probes[:, None])).ravel(), probes)


@pytest.mark.parametrize(
    "basis", [None, RBF(30), Fourier(), Polynomial(), RandomFeatures(50), TileCoding(12, 8)]
)
@pytest.mark.parametrize("kind", ["outlier", "skew"])
def test_every_basis_learns_in_spite_of(kind, basis):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (N, 2)) if kind == "outlier" else rng.lognormal(0, 3, (N, 2))
    x[0, 0] = 999.0
    best = x[:, 0] > x[:, 1]
    agent = fitted(x[:2000], best[:2000], basis)
    assert np.mean(agent.act_many(x[2000:]) == best[2000:]) > 0.95


def test_skewed_inputs_are_screened_and_named_in_their_own_units():
    x = np.random.default_rng(0).lognormal(5, 3, (N, 10))
    features = fitted(x, x[:, 4] > np.exp(5), Bumps(40)).iterate.q.layout.features
    assert features.columns_read.tolist() == [4]
    places = [float(name.split("=")[1].split("±")[0]) for name in features.names[1:41]]
    assert np.quantile(places, 0.1) < np.exp(5) < np.quantile(places, 0.6)
