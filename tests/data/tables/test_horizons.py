import numpy as np
import pandas as pd
import pytest

from sparse_lspi import read_table


def table(length, ends="done", bonus=0.0):
    """Forty episodes, of which the first ends early, after two rows."""
    rng = np.random.default_rng(0)
    episode, step = np.divmod(np.arange(40 * length), length)
    last = step == np.where(episode, length - 1, 1)
    columns = {"episode": episode, "step": step + 1, "x": rng.normal(size=len(step))}
    columns |= {"action": rng.integers(2, size=len(step)), ends: last}
    frame = pd.DataFrame(columns | {"reward": rng.normal(size=len(step)) + bonus * last})
    return frame[(episode > 0) | (step < 2)]


@pytest.mark.parametrize(
    ("frame", "keywords"),
    [
        (table(3), {}),
        (table(30, "terminated"), {}),
        (table(30, bonus=5.0), {}),
        (table(30), {"terminated": "done"}),
    ],
    ids=["few steps", "terminated", "paid at the end", "named"],
)
def test_a_real_horizon_makes_the_step_an_input(frame, keywords):
    data = read_table(frame, **keywords)
    assert set(data.observation_space) == {"step", "x"}
    assert data.transitions.terminated.sum() == 40


def test_a_time_limit_marked_as_done_is_read_as_truncation():
    frame = table(30)
    marked = frame.assign(terminated=frame.done & (frame.step < 30)).drop(columns="done")
    data, right = read_table(frame), read_table(marked)
    assert set(data.observation_space) == {"x"}
    assert data.transitions.terminated.tolist() == right.transitions.terminated.tolist()
    assert any("limit of the record" in note for note in data.notes)


def test_a_date_does_not_count_the_steps():
    frame = table(3)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame.step + frame.episode, "D")
    data = read_table(frame.assign(step=dates))
    assert set(data.observation_space) == {"x"}
    assert any("should count the steps" in note for note in data.notes)
