"""Environments that fail, disks that fill and files that are damaged: nothing else is lost."""

import errno
import re
from contextlib import contextmanager

import gymnasium
import numpy as np
import pytest

from sparse_lspi import LSPI, Schedule, collect, evaluate
from sparse_lspi.data.datasets import Dataset, read_dataset, write_dataset
from sparse_lspi.storage import archive

CHAIN = "sparse_lspi/ChainWalk20-v0"
SHORT_ROUNDS = {"schedule": Schedule(first_round=100), "seed": 0}


class Failing(gymnasium.Wrapper):
    """Step 251, in the middle of an episode and of a round, goes through `mishap`."""

    def __init__(self, mishap):
        super().__init__(gymnasium.make(CHAIN))
        self.mishap, self.calls = mishap, 0

    def step(self, action):
        self.calls += 1
        result = super().step(action)
        return self.mishap(*result) if self.calls == 251 else result


def raising(kind):
    def mishap(*result):
        raise kind("unplugged")

    return mishap


def assert_walks_the_chain(batch):
    assert (np.abs(batch.next_observations - batch.observations) <= 1).all()
    going_on = ~batch.truncated[:-1]
    assert (batch.observations[1:] == batch.next_observations[:-1])[going_on].all()


@pytest.mark.parametrize(
    ("mishap", "kind", "message"),
    [
        (raising(RuntimeError), RuntimeError, "unplugged"),
        (raising(KeyboardInterrupt), KeyboardInterrupt, "unplugged"),
        (lambda seen, reward, *rest: (seen, np.nan, *rest), ValueError, "reward nan"),
        (lambda seen, *rest: (np.nan, *rest), ValueError, "NaN"),
    ],
    ids=["error", "Ctrl-C", "NaN reward", "NaN observation"],
)
def test_an_environment_that_fails_costs_only_that_step(mishap, kind, message, tmp_path):
    agent = LSPI(env := Failing(mishap), **SHORT_ROUNDS)
    with pytest.raises(kind, match=message):
        agent.learn(1000)
    assert (len(agent.batch), agent.steps, agent.stop_reason) == (250, 251, "interrupted")
    assert agent.act(3) in (0, 1)
    agent.save_checkpoint(tmp_path / "rescued.npz")
    resumed = LSPI.load(tmp_path / "rescued.npz", env=env).learn(100)
    assert (len(resumed.batch), resumed.steps) == (350, env.calls)
    assert_walks_the_chain(resumed.batch)


def test_a_callback_may_play_in_the_agents_own_environment():
    def play(agent, progress):
        evaluate(agent, agent.env, episodes=1, seed=progress.steps)

    agent = LSPI(CHAIN, schedule=Schedule(first_round=107), seed=0).learn(600, play)
    assert_walks_the_chain(agent.batch)


@pytest.fixture(scope="module")
def agent():
    agent = LSPI(CHAIN, seed=0)
    return agent.fit(collect(agent.env, 200, seed=0))


@pytest.fixture(params=["agent", "checkpoint", "data set"])
def stored(request, agent):
    """How one kind of file is written, and how to read some numbers that tell it is whole."""
    if request.param == "data set":
        data = Dataset(agent.batch, agent.env.observation_space, agent.env.action_space)
        return (
            lambda path: write_dataset(path, data),
            lambda path: vars(read_dataset(path).transitions),
            vars(agent.batch),
        )
    write = agent.save if request.param == "agent" else agent.save_checkpoint
    return write, lambda path: LSPI.load(path).weights, agent.weights


@contextmanager
def room_for(size):
    """The system refuses to let a file grow past `size` bytes, as on a full disk."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_names_the_file_and_keeps_its_last_version(stored, tmp_path):
    write, read, expected = stored
    write(path := tmp_path / "file.npz")
    for room in (0, path.stat().st_size // 2, path.stat().st_size - 1):
        with pytest.raises(OSError) as caught, room_for(room):
            write(path)
        assert (caught.value.errno, caught.value.filename) == (errno.EFBIG, str(path))
        np.testing.assert_equal(read(path), expected)
        assert list(tmp_path.iterdir()) == [path]


def test_paths_may_have_spaces_accents_and_any_ending(stored, tmp_path):
    write, read, expected = stored
    write(path := str(tmp_path / "mes données" / "modèle 100% [n°1].v2"))
    np.testing.assert_equal(read(path), expected)


def test_a_truncated_file_is_named(stored, tmp_path):
    write, read, _ = stored
    write(path := tmp_path / "file.npz")
    whole = path.read_bytes()
    for length in np.linspace(0, len(whole) - 1, 12, dtype=int):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=re.escape(f"{path} is damaged")):
            read(path)


def test_a_changed_byte_is_reported_or_harmless(stored, tmp_path):
    write, read, expected = stored
    write(path := tmp_path / "file.npz")
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for place in rng.integers(len(whole), size=60):
        changed = bytearray(whole)
        changed[place] ^= 1 << int(rng.integers(8))
        path.write_bytes(changed)
        try:
            found = read(path)
        except ValueError as error:
            assert f"{path} is damaged" in str(error)
        else:
            np.testing.assert_equal(found, expected)


def test_a_file_from_a_later_release_asks_for_an_upgrade(stored, tmp_path, monkeypatch):
    write, read, _ = stored
    with monkeypatch.context() as patch:
        patch.setattr(archive, "FORMAT_VERSION", archive.FORMAT_VERSION + 1)
        write(path := tmp_path / "file.npz")
    with pytest.raises(ValueError, match=r"has format version \d+.*upgrade sparse-lspi"):
        read(path)


def test_other_files_are_not_taken_for_ours(stored, tmp_path):
    _, read, _ = stored
    np.savez(path := tmp_path / "file.npz", weights=np.ones(3))
    with pytest.raises(ValueError, match="is not a sparse-lspi"):
        read(path)
    with pytest.raises(FileNotFoundError, match=r"absent\.npz"):
        read(tmp_path / "absent.npz")
