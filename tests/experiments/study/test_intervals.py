import numpy as np
import pytest
from scipy import stats

from sparse_lspi.experiments.study import intervals
from sparse_lspi.experiments.study.results import Result
from sparse_lspi.experiments.study.standings import contests


def contest(higher_is_better=True, **scores):
    results = [
        Result("chain", name, seed, 100, 0, None, score, failure="broke" * (score is None))
        for name, own in scores.items()
        for seed, score in enumerate(own)
    ]
    return contests(results, higher_is_better)[0]


def test_the_estimates_agree_with_scipy():
    first, second = np.random.default_rng(0).normal(size=(2, 11))
    assert intervals.interquartile_mean(first).value == pytest.approx(stats.trim_mean(first, 0.25))
    gap = intervals.paired_difference(first, second)
    assert (gap.low, gap.high) == pytest.approx(
        stats.ttest_rel(first, second).confidence_interval()
    )


def test_splits_of_one_log_need_more_evidence_than_fresh_seeds():
    plain, shared = (intervals.paired_difference([1, 2, 3, 2], [0] * 4, r) for r in (0, 0.25))
    assert shared.high - shared.value == pytest.approx(2**0.5 * (plain.high - plain.value))


def test_the_interval_of_ten_seeds_covers_the_true_mean():
    found = map(intervals.mean, np.random.default_rng(0).normal(size=(400, 10)))
    assert 0.92 <= np.mean([each.low < 0 < each.high for each in found]) <= 0.98


def test_pairing_finds_a_small_steady_lead():
    scores = {"a": [10.0, 500.0, 90.0], "b": [11.0, 501.1, 90.9]}
    assert contest(**scores).winner == "b"
    assert contest(higher_is_better=False, **scores).winner == "a"


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        ({"a": [9, 1, 8], "b": [2, 3, 4]}, "a cannot be told apart from b"),
        ({"a": [5, 5, 5], "b": [5, 5, 5]}, "a cannot be told apart from b"),
        ({"a": [9, 8, 9], "b": [9, 9, 7], "c": [0, 0, 0]}, "apart from b, but is ahead of c"),
        ({"a": [5 + 1e-10] * 3, "b": [5, 5, 5]}, "a cannot be told apart from b"),
        ({"a": [9, 9], "b": [0, 0]}, "at least 3 seeds"),
        ({"a": [9, 9, 9, None], "b": [0, 0, 0, 0]}, "a failed in 1 of 4 runs"),
        ({"a": [9, 9, 9], "b": [None] * 3}, "nothing to compare. b failed in 3 of 3"),
        ({"a": [None] * 3}, "Every run failed"),
    ],
)
def test_no_winner_is_named_without_evidence(scores, verdict):
    assert contest(**scores).winner is None
    assert verdict in contest(**scores).verdict
