import numpy as np
import pandas as pd
import pytest

from sparse_lspi import read_table


@pytest.fixture
def log():
    """Thirty machines over up to 40 days. Every third breaks down for good."""
    rng = np.random.default_rng(0)
    lengths = np.where(np.arange(30) % 3, 40, rng.integers(10, 40, 30))
    episode = np.repeat(np.arange(30), lengths)
    step, n = np.concatenate([np.arange(length) for length in lengths]), lengths.sum()
    return pd.DataFrame(
        {
            "episode": episode,
            "step": step,
            "wear": rng.random(n).round(2),
            "site": rng.choice(["Zürich", "São Paulo", "hills"], n),
            "action": rng.choice(["run", "service"], n),
            "reward": rng.normal(0, 1500, n).round(2),
            "terminated": (step == lengths[episode] - 1) & (episode % 3 == 0),
        }
    )


@pytest.fixture
def saved(tmp_path):
    def saved(frame, name="log.csv", **options):
        frame.to_csv(path := tmp_path / name, index=False, **options)
        return path

    return saved


@pytest.fixture
def assert_same():
    def assert_same(source, clean, **keywords):
        got, right = read_table(source, **keywords), read_table(clean)
        assert got.observation_space == right.observation_space
        assert got.action_space == right.action_space
        for name in (
            "observations",
            "actions",
            "rewards",
            "next_observations",
            "terminated",
            "following",
        ):
            np.testing.assert_array_equal(
                getattr(got.transitions, name), getattr(right.transitions, name)
            )

    return assert_same
