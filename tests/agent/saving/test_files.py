import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from sparse_lspi import LSPI, Iteration, Schedule, collect
from sparse_lspi.evaluators import LSTD, ConvexPBR
from sparse_lspi.features import RBF, Concatenate, FeatureMap, Polynomial, StateFunction
from sparse_lspi.storage import archive
from sparse_lspi.storage.archive import read_archive, write_archive

ENVS = Path(__file__).parents[3] / "envs"
POLE, CHAIN = "CartPole-v1", "sparse_lspi/ChainWalk20-v0"
BRIEF = {"iteration": Iteration(max_iterations=3), "seed": 0}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "agent.npz"


def trained(env=POLE, features=None, evaluator=None, **settings):
    agent = LSPI(env, features, evaluator, **BRIEF, **settings)
    return agent.fit(collect(agent.env, 300, seed=0))


def assert_alike(loaded, agent):
    seen, masks = agent.batch.observations, agent.batch.action_masks
    np.testing.assert_array_equal(loaded.act_many(seen, masks), agent.act_many(seen, masks))
    np.testing.assert_array_equal(loaded.q_values(seen[0]), agent.q_values(seen[0]))
    assert loaded.selected_features() == agent.selected_features()


@pytest.mark.parametrize(
    "env",
    [POLE, "Pendulum-v1", "Blackjack-v1", f"{ENVS / 'admission.py'}:QueueAdmission"],
    ids=lambda env: env.rpartition(":")[2],
)
def test_a_loaded_agent_is_the_same_agent(env, path):
    (agent := trained(env)).save(path)
    loaded = LSPI.load(path)
    assert_alike(loaded, agent)
    assert vars(loaded.problem).items() >= {("gamma", agent.problem.gamma), ("seed", 0)}
    assert loaded.problem.observation_space == agent.problem.observation_space
    assert (loaded.history, loaded.stop_reason) == (agent.history, agent.stop_reason)
    assert (loaded.env_source, loaded.batch) == (env, None)


def test_a_fresh_process_loads_it(path):
    (agent := trained()).save(path)
    code = "import sys, sparse_lspi; print(sparse_lspi.LSPI.load(sys.argv[1]).q_values([0] * 4))"
    printed = subprocess.check_output([sys.executable, "-c", code, path], text=True)
    assert printed.strip() == str(agent.q_values([0] * 4))


def test_the_environment_is_made_again_with_its_arguments(path):
    LSPI(gymnasium.make("FrozenLake-v1", map_name="8x8", max_episode_steps=7)).save_checkpoint(path)
    loaded = LSPI.load(path)
    assert not loaded.fitted
    assert (loaded.env.observation_space.n, loaded.env.spec.max_episode_steps) == (64, 7)


def test_a_checkpoint_keeps_the_data_and_learns_on(path):
    agent = LSPI(CHAIN, schedule=Schedule(first_round=100), seed=0).learn(200)
    agent.save_checkpoint(path)
    first, second = LSPI.load(path), LSPI.load(path)
    np.testing.assert_equal(vars(first.batch), vars(agent.batch))
    assert first.learn(100).steps == agent.steps + 100
    np.testing.assert_array_equal(first.weights, second.learn(100).weights)


def test_a_loaded_checkpoint_does_not_hold_on_to_its_file(path, monkeypatch):
    monkeypatch.setattr(archive, "_MAPPED_FROM_BYTES", 2**10)
    monkeypatch.setattr(np, "memmap", None)
    (agent := trained(CHAIN)).save_checkpoint(path)
    assert agent.batch.rewards.nbytes > 2**10
    np.testing.assert_array_equal(LSPI.load(path).batch.rewards, agent.batch.rewards)


def lean(seen):
    return [1, seen[2], seen[3]]


def push(seen, action):
    return [1, (2 * action - 1) * seen[2]]


def drift(seen):
    return seen[:2]


@dataclass(frozen=True)
class Scaled(FeatureMap):
    factor: float = 2.0
    names = tuple("abcd")

    def fit(self, sample):
        return Scaled(float(sample.x.std()))

    def transform(self, x):
        return x / self.factor


@pytest.mark.parametrize(
    ("features", "name"),
    [
        (lean, "lean"),
        (push, "push"),
        (Concatenate([StateFunction(lean), RBF(3), StateFunction(drift)]), "lean"),
        (Scaled(), "Scaled"),
    ],
)
def test_loading_asks_for_the_users_own_features(features, name, path):
    (agent := trained(features=features)).save(path)
    with pytest.raises(ValueError, match=rf"your own features \({name}\).*features="):
        LSPI.load(path)
    assert_alike(LSPI.load(path, features=features), agent)


def test_another_function_is_noticed(path):
    trained(features=lean).save(path)
    with pytest.warns(UserWarning, match="gives other values"):
        LSPI.load(path, features=lambda seen: [1, seen[3], seen[2]])
    for other in (drift, push):
        with pytest.raises(ValueError, match="trained with other features"):
            LSPI.load(path, features=other)
    with pytest.raises(ValueError, match="pass the same ones"):
        LSPI.load(path, features=Polynomial())


def test_features_that_could_never_be_loaded_are_not_saved(path):
    class Unrecorded(FeatureMap):
        names, transform = tuple("abcd"), staticmethod(np.tanh)

        def fit(self, sample):
            return Unrecorded()

    with pytest.raises(ValueError, match=r"Unrecorded.*make the feature map a dataclass"):
        trained(features=Unrecorded()).save(path)
    assert not path.exists()


class Own:
    def solve(self, system, start=None):
        return LSTD(1.0).solve(system)


def test_the_users_evaluator_is_needed_only_to_learn(path):
    (agent := trained(features=lean, evaluator=Own())).save(path)
    LSPI.load(path, features=lean).save(path)
    loaded = LSPI.load(path, features=lean)
    assert_alike(loaded, agent)
    with pytest.raises(ValueError, match="evaluator= your own Own"):
        loaded.fit(agent.batch)
    assert_alike(LSPI.load(path, features=lean, evaluator=Own()).fit(agent.batch), agent)


def test_a_feature_function_is_not_taken_for_the_evaluators(path):
    LSPI(POLE, lean, ConvexPBR(regulariser=drift)).save_checkpoint(path)
    with pytest.raises(ValueError, match="evaluator= your own drift"):
        LSPI.load(path, features=lean).learn(10)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(lambda w: w[:-1], "do not match its features"), (lambda w: w * np.nan, "not finite")],
)
def test_unusable_weights_are_refused(spoil, message, path):
    trained(CHAIN).save(path)
    tree = read_archive(path, "agent")
    q = tree.progress.chosen.q
    object.__setattr__(q, "weights", spoil(q.weights))
    write_archive(path, "agent", tree)
    with pytest.raises(ValueError, match=f"damaged.*{message}"):
        LSPI.load(path)
