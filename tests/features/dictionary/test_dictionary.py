"""Dictionaries against the same features written out with numpy."""

from dataclasses import replace

import numpy as np
import pytest
from gymnasium.spaces import Box

from sparse_lspi.data.spaces import Coordinates
from sparse_lspi.envs import NamedBox
from sparse_lspi.features import Dictionary, Sample

NAMES = ("h0", "h1", "h2", "h3", "c")


def sample(dtype=np.uint8, rows=300):
    rng = np.random.default_rng(0)
    x = (rng.random((rows, 5)) * 9).astype(dtype)
    return Sample(Coordinates.of(NamedBox(0, 99, (5,), NAMES, dtype)), x, rng)


def hot(values, low, high, step=1):
    count = (high - low) // step + 1
    return np.eye(count)[np.clip((values - low) // step, 0, count - 1).astype(int)]


def times(first, second):
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)


@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_each_kind_of_term(dtype):
    given = sample(dtype)
    h, c = given.x[:, :4].T.astype(float), given.x[:, 4:].astype(float)
    terms = {
        "c": c,
        "c[2:6]": hot(c[:, 0], 2, 6),
        "c[0:9:3]": hot(c[:, 0], 0, 9, 3),
        "h1 - h2 * c * c": (h[1] - h[2])[:, None] * c**2,
        "c[1:3] * h2 - h1[-2:2] * c": times(hot(c[:, 0], 1, 3), hot(h[2] - h[1], -2, 2)) * c,
        "h{i+1} - h{i}[-1:1] for i in 0:2": sum(hot(step, -1, 1) for step in np.diff(h, axis=0)),
        "h0[0:4]": hot(h[0], 0, 4) + hot(h[3], 0, 4),
    }
    mirrored = Dictionary(("h0[0:4]",), (("h0", "h3"),)).fit(given)
    assert np.array_equal(mirrored.transform(given.x).toarray()[:, 1:], terms.pop("h0[0:4]"))
    features = Dictionary(tuple(terms)).fit(given)
    wanted = np.hstack([np.ones_like(c), *terms.values()])
    matrix = features.transform(given.x)
    np.testing.assert_allclose(matrix.toarray(), wanted)
    assert matrix.has_canonical_format
    assert matrix.data.all()

    weights, legal = given.rng.normal(size=(features.size, 2)), given.rng.random(300) < 0.6
    np.testing.assert_allclose(features.values(given.x, weights), wanted @ weights)
    np.testing.assert_allclose(features.portable_values(given.x, weights), wanted @ weights)
    scores = features.values(given.x, weights[:, 0], legal)
    np.testing.assert_allclose(scores[legal], wanted[legal] @ weights[:, 0])


def test_mirror_images_have_the_same_features():
    given, pairs = sample(), (("h0", "h3"), ("h1", "h2"))
    for terms in ((), ("h1 - h0[-2:2] * h2 - h1[] * c[0:2]", "h{i} for i in 0:1")):
        features = Dictionary(terms, pairs).fit(given)
        one, other = (features.transform(x) for x in (given.x, given.x[:, [3, 2, 1, 0, 4]]))
        assert np.array_equal(one.toarray(), other.toarray())


def test_names_say_what_each_feature_holds():
    features = Dictionary(("c", "h1 - h0[-1:1] * c", "c[0:6:3]")).fit(sample())
    assert features.names == (
        "constant", "c", "h1-h0<0 * c", "h1-h0=0 * c", "h1-h0>=1 * c", "c<3", "c in [3,6)", "c>=6",
    )  # fmt: skip


@pytest.mark.parametrize(("dtype", "bins"), [(np.uint8, 12), (np.uint8, 3), (np.float64, 5)])
def test_by_default_each_column_enters_as_itself_and_in_bins_that_the_data_fill(dtype, bins):
    given = sample(dtype)
    matrix = Dictionary(bins=bins).fit(given).transform(given.x).toarray()
    assert matrix.shape[1] == 1 + 5 * (1 + min(bins, 9))
    assert np.count_nonzero(matrix, axis=0).min() > 15
    assert np.array_equal(matrix[:, 1], given.x[:, 0])


def test_a_column_whose_name_ends_in_brackets_can_be_binned():
    x = np.array([[0.3, 5.0]])
    given = Sample(Coordinates.of(Box(0, 9, (2,))), x, np.random.default_rng(0))
    matrix = Dictionary(("x[1]", "x[0][0:0.4:0.1]")).fit(given).transform(x)
    assert matrix.toarray().tolist() == [[1, 5, 0, 0, 0, 1, 0]]


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("h9", "no column 'h9'"),
        ("c[3:1]", r"must be \[low:high\]"),
        ("c[0:1:0]", "step > 0"),
        ("c[0:inf]", "must be"),
        ("h{i} for i in 2:1", "loop is empty"),
        ("c[0:1e6] * c[0:1e6]", "a dictionary of"),
    ],
)
def test_bad_terms_are_refused(term, message):
    with pytest.raises((ValueError, MemoryError), match=message):
        Dictionary((term,)).fit(sample())


def test_tables_and_rows_that_would_lead_the_kernels_astray_are_refused():
    features = Dictionary(("c[0:3]",)).fit(sample())
    for damage in ({"reads": features.reads + 9}, {"labels": ("constant",)}):
        with pytest.raises(ValueError, match="tables do not agree"):
            replace(features, **damage)
    with pytest.raises(ValueError, match="rows of 5 columns"):
        features.transform(np.zeros((1, 4)))
    with pytest.raises(ValueError, match="expected 5 weights"):
        features.values(np.zeros((1, 5)), np.zeros(4))
