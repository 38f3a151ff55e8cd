import json
import sys

import gymnasium
import minari
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from minari.data_collector import EpisodeBuffer

from sparse_lspi.data.datasets import Dataset, read_dataset, write_dataset
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.storage import archive

SPACES = Box(-np.inf, np.inf, (3,)), Discrete(2, start=1)


@pytest.fixture
def batch():
    rng = np.random.default_rng(0)
    seen = rng.normal(size=(101, 3)).astype(np.float32)
    flags = rng.random((6, 100)) < 0.5
    actions, rewards = rng.integers(1, 3, 100), rng.normal(size=100)
    return Transitions(seen[:-1], actions, rewards, seen[1:], *flags[:2], flags[2:4].T, flags[4:].T)


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    return tmp_path


def log(name, lengths=(4, 3), info_from_reset=True):
    """Publishes random episodes as the local Minari data set logs/random-v0."""
    env, buffers, episodes = gymnasium.make(name), [], []
    env.action_space.seed(0)
    for seed, length in enumerate(lengths):
        first, info = env.reset(seed=seed)
        actions = [env.action_space.sample() for _ in range(length)]
        seen, rewards, terminated, truncated, infos = zip(*map(env.step, actions), strict=True)
        seen, infos = [first, *seen], [info] * info_from_reset + list(infos)
        episodes.append((seen, infos))
        buffers.append(
            EpisodeBuffer(
                observations=tuple(np.array(seen).T) if isinstance(first, tuple) else seen,
                actions=actions,
                rewards=list(rewards),
                terminations=list(terminated),
                truncations=list(truncated),
                infos={key: [each[key] for each in infos] for key in info} or None,
            )
        )
    credits = ("algorithm_name", "author", "author_email", "code_permalink", "description")
    minari.create_dataset_from_buffers(
        "logs/random-v0", buffers, env, eval_env=env, **dict.fromkeys(credits, "test")
    )
    return episodes


def edit_metadata(store, change):
    path = store / "logs/random-v0/data/metadata.json"
    metadata = json.loads(path.read_text())
    change(metadata)
    path.write_text(json.dumps(metadata))


def test_a_file_gives_back_what_was_written(tmp_path, batch):
    path = tmp_path / "mes données.npz"
    write_dataset(path, Dataset(batch, *SPACES, "never_imported:Env-v0", {"size": [2, 3]}))
    read = read_dataset(str(path))
    np.testing.assert_equal(vars(read.transitions), vars(batch))
    assert (read.observation_space, read.action_space) == SPACES
    assert (read.env, read.env_kwargs) == ("never_imported:Env-v0", {"size": [2, 3]})


def test_large_arrays_stay_on_disk(tmp_path, batch, monkeypatch):
    monkeypatch.setattr(archive, "_MAPPED_FROM_BYTES", batch.observations.nbytes)
    write_dataset(tmp_path / "big.npz", Dataset(batch, *SPACES))
    read = read_dataset(tmp_path / "big.npz").transitions
    assert isinstance(read[10:20].next_observations, np.memmap)
    np.testing.assert_equal(vars(read), vars(batch))


def test_what_is_not_a_data_set_is_refused(tmp_path, batch):
    with pytest.raises(ValueError, match="rows of shape"):
        Dataset(batch, Discrete(3), Discrete(2))
    with pytest.raises(TypeError, match="the environment's name"):
        Dataset(batch, *SPACES, gymnasium.make("CartPole-v1"))
    with pytest.raises(ValueError, match="cannot be stored"):
        write_dataset(tmp_path / "a.npz", Dataset(batch, *SPACES, "Env-v0", {"reward": abs}))
    with pytest.raises(FileNotFoundError):
        read_dataset(tmp_path / "a.npz")
    archive.write_archive(tmp_path / "a.npz", "data set", {"transitions": 3})
    with pytest.raises(ValueError, match=r"a\.npz is damaged"):
        read_dataset(tmp_path / "a.npz")
    with pytest.raises(TypeError, match="not Transitions"):
        read_dataset(batch)


def test_minari_episodes_become_transitions(store):
    (first, _), (second, _) = log("CartPole-v1")
    for source in (
        "logs/random-v0",
        store / "logs/random-v0",
        minari.load_dataset("logs/random-v0"),
    ):
        read = read_dataset(source)
        batch = read.transitions
        np.testing.assert_array_equal(batch.observations, first[:-1] + second[:-1])
        np.testing.assert_array_equal(batch.next_observations, first[1:] + second[1:])
        assert np.flatnonzero(batch.truncated).tolist() == [3, 6]
        assert batch.action_masks is None
        assert (read.env, read.env_kwargs) == ("CartPole-v1", {"max_episode_steps": 500})


def test_minari_tuples_are_flattened(store):
    episodes = log("Blackjack-v1", lengths=(1, 1))
    batch = read_dataset("logs/random-v0").transitions
    np.testing.assert_array_equal(batch.observations, [seen[0] for seen, _ in episodes])


@pytest.mark.parametrize("info_from_reset", [True, False])
def test_minari_masks_line_up_with_their_states(store, info_from_reset):
    log("Taxi-v4", lengths=[30], info_from_reset=info_from_reset)
    batch = read_dataset("logs/random-v0").transitions
    legal = np.vectorize(gymnasium.make("Taxi-v4").unwrapped.action_mask, signature="()->(n)")
    np.testing.assert_array_equal(batch.next_action_masks, legal(batch.next_observations))
    np.testing.assert_array_equal(batch.action_masks[1:], legal(batch.observations[1:]))


def test_minari_never_imports_what_a_data_set_names(store, monkeypatch):
    log("CartPole-v1")
    (store / "named_by_the_data.py").write_text("from gymnasium.envs.classic_control import *")
    monkeypatch.syspath_prepend(store)

    def rename(metadata):
        spec = json.loads(metadata["env_spec"]) | {"entry_point": "named_by_the_data:CartPoleEnv"}
        metadata["env_spec"] = json.dumps(spec)

    edit_metadata(store, rename)
    assert len(read_dataset("logs/random-v0").transitions) == 7
    edit_metadata(store, lambda metadata: metadata.pop("action_space"))
    with pytest.raises(ValueError, match="does not record its spaces"):
        read_dataset("logs/random-v0")
    assert "named_by_the_data" not in sys.modules


def test_minari_failures_are_explained(store, monkeypatch):
    with pytest.raises(ValueError, match="minari download logs/random-v0"):
        read_dataset("logs/random-v0")
    log("CartPole-v1")
    (store / "logs/random-v0/data/main_data.hdf5").write_bytes(b"cut short")
    with pytest.raises(ValueError, match="logs/random-v0: it is damaged"):
        read_dataset("logs/random-v0")
    edit_metadata(store, lambda metadata: metadata.update(total_steps=10**12))
    with pytest.raises(ValueError, match="GB of memory"):
        read_dataset("logs/random-v0")
    monkeypatch.setitem(sys.modules, "minari", None)
    with pytest.raises(ValueError, match=r'pip install "\.\[minari\]"'):
        read_dataset("logs/random-v0")


def publish(observations, actions, spaces, **settings):
    steps = len(actions)
    flags = {"terminations": [False] * steps, "truncations": [False] * steps}
    infos = settings.pop("infos", None)
    episode = EpisodeBuffer(
        observations=observations, actions=actions, rewards=[0.0] * steps, infos=infos, **flags
    )
    settings |= {"observation_space": spaces[0], "action_space": spaces[1]}
    with pytest.warns(UserWarning):  # Of the author, the licence and so on.
        minari.create_dataset_from_buffers("own-v0", [episode, episode], **settings)
    return read_dataset("own-v0").transitions


def test_minaris_lossy_images_are_refused(store):
    space = Box(0, 255, (32, 32), np.uint8, seed=0)
    seen = np.array([space.sample() for _ in range(3)])
    with pytest.raises(ValueError, match=r"JPEG.* jpeg_encoding=False"):
        publish(seen, [0, 1], (space, Discrete(2)))
    minari.delete_dataset("own-v0")
    batch = publish(seen, [0, 1], (space, Discrete(2)), jpeg_encoding=False)
    np.testing.assert_array_equal(batch.observations[:2], seen[:2])
    assert batch.following.tolist() == [1, -1, 3, -1]


@pytest.mark.parametrize(
    "space", [gymnasium.spaces.MultiDiscrete([2, 2]), gymnasium.spaces.MultiBinary(2)]
)
@pytest.mark.parametrize("form", [np.hstack, tuple])
def test_minaris_masks_are_read_as_the_environment_gave_them(store, space, form):
    infos = {"action_mask": form([np.int8([[1, 0]] * 2), np.int8([[1, 1]] * 2)])}
    batch = publish([0, 1], np.array([[0, 0]]), (Discrete(2), space), infos=infos)
    assert batch.action_masks[0].tolist() == [True, True, False, False]


def test_propensities_survive_slicing_joining_and_a_file(tmp_path):
    batch = Transitions(
        [0, 1, 2], [1, 0, 1], [0, 1, 2], None, [0, 0, 1], propensities=[0.2, 0.8, 0.5]
    )
    joined = Transitions.concatenate([batch[2:], batch[:2]])
    write_dataset(tmp_path / "log.npz", Dataset(joined, Discrete(3), Discrete(2)))
    assert read_dataset(tmp_path / "log.npz").transitions.propensities.tolist() == [0.5, 0.2, 0.8]
    assert (
        Transitions.concatenate([batch, batch.with_arrays(propensities=None)]).propensities is None
    )
    with pytest.raises(ValueError, match="propensities must be above 0, which row 1"):
        Transitions([0, 1], [1, 0], [0, 1], None, [0, 1], propensities=[0.5, 0])
