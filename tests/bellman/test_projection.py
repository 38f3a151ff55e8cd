"""The cached projection, however it got to its present state, against zero-padded matrices."""

import numpy as np
import pytest
from scipy import sparse

from sparse_lspi.bellman import projection as projection_module


@pytest.fixture
def assert_is(assert_close, assert_same_loss):
    def check(equations, literal):
        assert_close(equations.a, literal.a)
        assert_close(equations.b, literal.b)
        assert_close(equations.m, literal.m)
        onto = literal.phi @ np.linalg.pinv(literal.phi, rcond=1e-9)
        wanted = onto @ literal.differences, onto @ literal.targets
        assert_same_loss(equations.projected(0.0), *wanted, tolerance=1e-5)

    return check


def test_each_form_is_held_as_intended(case):
    projection = case.projection()
    assert projection.wide == (case.held == "wide")
    assert sparse.issparse(case.equations(projection).a.whole()) == (case.held == "sparse")


@pytest.mark.parametrize("weighted", [False, True])
def test_an_updated_system_is_the_literal_one_and_factorises_once(
    case, assert_is, weighted, factorisations
):
    case.weights = case.rng.uniform(0.2, 1.8, case.n) if weighted else None
    projection = case.projection()
    assert_is(case.equations(projection), case.literal())
    for share in (0.2, 0.0, 1.0):
        before = case.follow
        case.new_policy(share)
        changed, equations = projection.follow(case.rule), projection.equations(case.gamma)
        assert changed == np.count_nonzero(before != case.follow)
        assert_is(equations, case.literal())
    assert factorisations() == 1


def test_appending_and_dropping(case, assert_is):
    projection = case.projection(slice(0, 30), slice(30, 70))
    assert_is(case.equations(projection), case.literal(slice(0, 70)))
    case.append(projection, slice(70, 120))
    case.new_policy(0.3)
    assert_is(case.equations(projection), case.literal())
    projection.drop_oldest(70)
    case.new_policy(0.3)
    assert projection.count == 50
    assert_is(case.equations(projection), case.literal(slice(70, 120)))


def test_a_batch_too_large_to_keep_is_visited_in_segments(case, assert_is, monkeypatch):
    monkeypatch.setattr(projection_module, "SEGMENT_BYTES", 4000)
    monkeypatch.setattr(projection_module, "CACHE_BYTES", 0)
    projection = case.projection()
    assert all(segment.kept is None for segment in projection.segments)
    case.equations(projection)
    case.new_policy(0.3)
    assert_is(case.equations(projection), case.literal())


def test_an_earlier_system_is_not_changed_by_what_follows(case, assert_is, assert_same_loss):
    projection = case.projection(slice(0, 60))
    earlier, literal = case.equations(projection), case.literal(slice(0, 60))
    case.append(projection, slice(60, 120))
    case.new_policy()
    case.equations(projection)
    assert_is(earlier, literal)
    assert_same_loss(earlier.residual, literal.differences, literal.targets, tolerance=1e-5)


def test_the_agents_ridge_is_added_to_m_alone(case, assert_same_loss):
    projection, literal = case.projection(ridge=0.3), case.literal()
    root = np.linalg.cholesky(literal.m + np.diag(projection.moments.ridge(0.3)))
    wanted = np.linalg.solve(root, literal.a), np.linalg.solve(root, literal.b)
    assert_same_loss(case.equations(projection).projected(0.0), *wanted)


def test_moments(case, assert_close):
    moments, phi = case.projection(slice(0, 50), slice(50, 120)).moments, case.literal().phi
    features = np.sqrt(case.n) * phi.reshape(case.n, case.layout.blocks, -1).sum(axis=1)
    if sparse.issparse(case.layout.features.table):
        assert moments.intercept is None
        assert_close(moments.scale, np.abs(features).max(axis=0))
    else:
        assert moments.intercept == 1
        assert_close(moments.scale, np.where(np.arange(len(features.T)) == 1, 2, features.std(0)))


def test_features_that_are_not_finite_are_refused(case):
    table = case.layout.features.table
    (table.data if sparse.issparse(table) else table)[::7] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        case.projection()
