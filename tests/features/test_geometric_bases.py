from itertools import product

import numpy as np
import pytest
from gymnasium.spaces import Box
from scipy import sparse

import sparse_lspi.agent.saving.schema  # noqa: F401  (Registers what an archive may hold.)
from sparse_lspi.data.spaces import Coordinates
from sparse_lspi.envs import NamedBox
from sparse_lspi.features import (
    RBF,
    Concatenate,
    Fourier,
    Identity,
    Polynomial,
    RandomFeatures,
    RBFGrid,
    Sample,
    TileCoding,
)
from sparse_lspi.solvers.operators import dense
from sparse_lspi.storage.archive import read_archive, write_archive

BASES = [
    RBF(20, widths=(1, 3)),
    RBF(20, normalise=True),
    RBFGrid((2, 3)),
    Fourier(2),
    Fourier(3, interactions=2),
    RandomFeatures(30),
    RandomFeatures(30, activation="cos", interactions=1),
    TileCoding(3, 4),
    TileCoding(4, 3, interactions=2),
    Polynomial(3),
    Concatenate([Identity(), Polynomial(), TileCoding(2, 2), RBF(5)]),
]
X = np.random.default_rng(0).uniform([-1, 0, 10], [1, 0.01, 30], (200, 3))
UNIT = [(0, 1)] * 2


def fit(basis, x=X):
    x = np.array(x, dtype=float)
    space = NamedBox(-np.inf, np.inf, x.shape[1:], "abc"[: x.shape[1]])
    return basis.fit(Sample(Coordinates.of(space), x, np.random.default_rng(1)))


@pytest.mark.parametrize("basis", BASES, ids=repr)
def test_names_columns_values_and_saved_copies_agree(basis, tmp_path):
    features = fit(basis)
    matrix = dense(features.transform(X))
    assert matrix.shape == (200, features.size)
    assert len(set(features.names)) == features.size
    assert np.flatnonzero((matrix == 1).all(axis=0)).tolist() == [features.names.index("constant")]
    for shape, rows in product([(), (2,)], [1, 200]):
        weights = np.random.default_rng(0).normal(size=(features.size, *shape))
        np.testing.assert_allclose(features.values(X[:rows], weights), matrix[:rows] @ weights)
    write_archive(tmp_path / "map.npz", "map", features)
    copy = read_archive(tmp_path / "map.npz", "map")
    np.testing.assert_array_equal(dense(copy.transform(X)), matrix)


@pytest.mark.parametrize("basis", BASES[:-1], ids=repr)
def test_units_do_not_matter_and_features_stay_active_outside(basis):
    features, moved = fit(basis), 1024 * X - 7
    rescaled = fit(basis, moved).transform(moved)
    np.testing.assert_allclose(dense(rescaled), dense(features.transform(X)), atol=1e-8)
    outside = dense(features.transform(np.array([[1e6, -1e6, 1e6]])))
    assert np.isfinite(outside).all()
    assert np.abs(outside[:, 1:]).max() > 0.01


@pytest.mark.parametrize("basis", BASES, ids=repr)
def test_one_repeated_observation_is_enough(basis):
    assert np.isfinite(dense(fit(basis, X[[0, 0]]).transform(X))).all()


def test_a_grid_gives_lagoudakis_and_parrs_gaussians():
    x = np.random.default_rng(0).uniform(-3, 3, (50, 2))
    features = fit(RBFGrid(3, bounds=[(-1, 1)] * 2), x)
    centres = np.array(list(product([-1, 0, 1], repeat=2)))
    expected = np.exp(-((x[:, None] - centres) ** 2).sum(axis=2) / 2)
    np.testing.assert_allclose(features.transform(x)[:, 1:], expected)
    assert features.names[2] == "rbf(a=-1, b=0; width 0.5)"


def test_centres_go_to_every_cluster_and_never_repeat():
    x = np.repeat([[0.0], [1.0], [10.0]], [90, 8, 2], axis=0)
    features = fit(RBF(50, widths=[1, 2]), x)
    assert sorted(features.centres.ravel()) == [0, 0, 0.1, 0.1, 1, 1]
    np.testing.assert_allclose(np.unique(features.widths), [1.1 / 3, 2.2 / 3])


def test_narrow_gaussians_have_no_subnormal_tails_and_still_normalise():
    matrix = fit(RBFGrid(5, widths=0.05)).transform(X)
    assert matrix[matrix > 0].min() > 1e-14
    normalised = fit(RBFGrid(5, widths=0.05, normalise=True)).transform(X)
    np.testing.assert_allclose(normalised[:, 1:].sum(axis=1), 1)


def test_fourier_and_polynomial_features_are_what_their_names_say():
    x = np.array([[0.25, 0.9]])

    def named(basis):
        features = fit(basis, x)
        return dict(zip(features.names, features.transform(x)[0], strict=True))

    waves, powers = named(Fourier(2, bounds=UNIT)), named(Polynomial(3, bounds=UNIT))
    assert (len(waves), len(powers)) == (9, 10)
    assert waves["cos(2π·a + 1π·b)"] == pytest.approx(np.cos(np.pi * 1.4))
    assert powers["a·b^2"] == pytest.approx(-0.5 * 0.8**2)
    assert powers["a^3"] == pytest.approx(-0.125)


def test_a_random_unit_depends_on_the_coordinates_that_it_names():
    features = fit(RandomFeatures(40, interactions=2))
    shuffled = np.column_stack([X[:, :2], X[::-1, 2]])
    changed = (features.transform(shuffled) != features.transform(X)).any(axis=0)
    assert changed.tolist() == [name.endswith("c)") for name in features.names]
    assert 0 < changed.sum() < 40


def test_each_tiling_has_one_active_tile_and_the_upper_bound_is_in_the_last():
    features = fit(TileCoding(4, 1, columns=["b"], bounds=[(0, 8)]))
    matrix = features.transform(np.array([[0, b, 0] for b in (-5, 0, 1.9, 2, 7.9, 8, 99)]))
    assert sparse.issparse(matrix)
    assert dense(matrix)[:, 1:].argmax(axis=1).tolist() == [0, 0, 0, 1, 3, 3, 3]
    assert features.names[1:3] == ["tile0(b < 2)", "tile0(2 ≤ b < 4)"]
    shifted = dense(fit(TileCoding(4, 6)).transform(X))[:, 1:].reshape(200, 6, 64)
    assert (shifted.sum(axis=2) == 1).all()
    assert len({tuple(tiling) for tiling in shifted.argmax(axis=2).T}) == 6


def test_an_active_tile_holds_the_observation():
    features = fit(TileCoding(5, 4, interactions=2))
    for row in X[:10]:
        for column in features.transform(row[None]).indices[1:]:
            condition = features.names[column].partition("(")[2][:-1]
            condition = condition.replace(",", " and").replace("≤", "<=").replace("≥", ">=")
            assert eval(condition, dict(zip("abc", row, strict=True)))


@pytest.mark.parametrize(
    "basis",
    [
        RBF(10**9),
        RBFGrid(10),
        Fourier(),
        Fourier(interactions=5),
        RandomFeatures(10**9),
        TileCoding(),
        TileCoding(interactions=4),
        Polynomial(9),
    ],
    ids=repr,
)
def test_a_basis_too_large_for_memory_is_refused_with_its_size(basis):
    sample = Sample(Coordinates.of(Box(0, 1, (5000,))), np.eye(5, 5000), np.random.default_rng(0))
    with pytest.raises(ValueError, match=r"[\d,]+ features would need [\d,.]+ GB"):
        basis.fit(sample)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: RBF(0), "centres"),
        (lambda: RBF(widths=[1, np.nan]), "widths"),
        (lambda: RBFGrid([]), "points"),
        (lambda: Fourier(2.5), "order"),
        (lambda: RandomFeatures(activation="relu"), "activation"),
        (lambda: Polynomial(10**6), "degree"),
        (lambda: TileCoding(columns=["d"]), "no column 'd'; the observation has 3: a, b, c"),
        (lambda: TileCoding(columns=[3]), "no column 3"),
        (lambda: Fourier(bounds=UNIT), "each of the 3 columns"),
        (lambda: Fourier(columns=[0], bounds=[(1, 1)]), "low below high"),
        (lambda: Concatenate([RBF]), "list of bases"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(make())


def test_whole_numbers_may_be_written_as_floats():
    assert repr(RBF(1e2)) == repr(RBF(100)) and repr(RBFGrid([4.0, 8])) == repr(RBFGrid((4, 8)))
    assert fit(TileCoding(4.0, 2.0, 1.0)).size == fit(TileCoding(4, 2, 1)).size
    for points in (2.5, [], [4, 1], "5"):
        with pytest.raises(ValueError, match="points must be a whole number, 2 or more"):
            RBFGrid(points)
