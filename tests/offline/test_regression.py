import numpy as np
import pytest
from scipy import sparse

from sparse_lspi.offline.choices import FOLDS
from sparse_lspi.offline.regression import Design, Regression


def fit(phi, groups, targets):
    rows = np.arange(len(targets))
    design = Design(phi, rows, groups, rows % FOLDS)
    return design.times(Regression(design, 1, 2, None).fit(targets))


@pytest.mark.parametrize("table", [False, True])
def test_exact_targets_are_recovered_and_noise_is_not(table):
    rng = np.random.default_rng(0)
    phi = np.eye(8)[rng.integers(8, size=600)] if table else rng.normal(size=(600, 8))
    groups, weights = rng.integers(2, size=600), rng.normal(size=(2, 8))
    exact, phi = np.vecdot(phi, weights[groups]), sparse.csr_array(phi) if table else phi
    np.testing.assert_allclose(fit(phi, groups, exact), exact, atol=1e-5)
    assert fit(phi, groups, rng.normal(size=600)).std() < 0.12


def test_no_prediction_has_seen_its_own_fold():
    rng = np.random.default_rng(0)
    phi, groups, y = rng.normal(size=(200, 4)), rng.integers(2, size=200), rng.normal(size=200)
    own, y = np.arange(200) % FOLDS == 0, y + phi[:, 0]
    before, after = fit(phi, groups, y), fit(phi, groups, y + 50 * own * phi[:, 1])
    np.testing.assert_allclose(after[own], before[own], atol=1e-6)
    assert np.abs(after - before)[~own].max() > 1
