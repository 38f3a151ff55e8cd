from types import SimpleNamespace

import pytest

from sparse_lspi.experiments.running import pace


def run(monkeypatch, total, *moments):
    """Each moment is the seconds passed and the steps done."""
    clock = iter([0, *(seconds for seconds, _ in moments)])
    monkeypatch.setattr(pace, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    timer = pace.Pace(0, total, "steps", "fewer")
    for _, done in moments:
        timer.note(done)


@pytest.mark.parametrize("moments", [[(40, 1), (50, 11)], [(200, 200)]])
def test_the_estimate_leaves_out_a_start_that_may_have_been_compiling(monkeypatch, moments):
    run(monkeypatch, 3000, *moments)  # The suite turns a warning into an error.
    with pytest.warns(UserWarning, match=r"another 10\.0 hours"):
        run(monkeypatch, 36_100, *moments)
