"""Learning and evaluation shared among processes, here and on a Dask cluster."""

import os
import threading
from contextlib import closing
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from gymnasium.wrappers import NormalizeObservation

from sparse_lspi import LSPI, Schedule, Workers, evaluate
from sparse_lspi.features import Identity
from sparse_lspi.processes.playing import collector_for

SETTINGS = {"gamma": 0.5, "seed": 0, "schedule": Schedule(first_round=100)}


def sign(fuse=None, mishap=None):
    """Pays for naming a sign. The first copy to reach step 150 removes `fuse`, and has a mishap."""

    class Sign(gymnasium.Env):
        observation_space, action_space, steps = Box(-1, 1, (1,)), Discrete(2), 0

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.t, self.x = 0, np.float32(self.np_random.uniform(-1, 1, 1))
            return self.x, {}

        def step(self, action):
            self.t, self.steps = self.t + 1, self.steps + 1
            if fuse and self.steps == 150:
                try:
                    fuse.rmdir()
                except FileNotFoundError:
                    pass
                else:
                    mishap()
            reward = float(action == (self.x[0] > 0))
            self.x = np.float32(self.np_random.uniform(-1, 1, 1))
            return self.x, reward, False, self.t == 10, {"pid": os.getpid()}

    return Sign


def counting(state):
    """Counts an episode's steps, in a memory that it must keep from one stretch to the next."""

    def act_many(observations, masks):
        state["t"] += 1
        return np.array([state["t"] % 2])

    return SimpleNamespace(state=state, begin=lambda lanes: state.update(t=0), act_many=act_many)


def test_a_seed_and_a_count_fix_the_result_and_the_copies_differ():
    with Workers(make := sign(), 2) as env:
        first, again = (LSPI(env, Identity(), **SETTINGS).learn(800) for _ in range(2))
        shared = evaluate(first, env, 9, seed=1, info="pid")
        collector, state = collector_for(env, first.actions, 0), {}
        for _ in range(5):
            collector.run(counting(state), 6)
    assert ((counted := collector.take()).actions != counted.episode_steps % 2).all()
    np.testing.assert_array_equal(first.weights, again.weights)
    batch = first.batch
    assert first.steps == len(batch) == 800 and len(np.unique(batch.observations[:100])) == 100
    assert (batch.actions[:50] != batch.actions[50:100]).any()
    assert shared.returns.tolist() == evaluate(first, make, 9, seed=1).returns.tolist()
    assert shared.mean > 9 and shared.info["pid"]["last"] != os.getpid()


def test_a_worker_that_dies_loses_only_its_stretch_and_statistics_come_home(tmp_path):
    (fuse := tmp_path / "fuse").mkdir()
    make = sign(fuse, lambda: os._exit(1))
    with Workers(lambda: NormalizeObservation(make()), 2) as env:
        with pytest.warns(UserWarning, match="is being replaced"):
            agent = LSPI(env, Identity(), **SETTINGS).learn(800)
        assert agent.steps == 800 > len(agent.batch) > 700
        assert agent.env_statistics["var"] == pytest.approx(1 / 3, abs=0.06)
        assert evaluate(agent, env, 4, seed=0).mean > 9


def test_an_error_in_a_copy_is_reported_and_the_steps_are_kept(tmp_path):
    (fuse := tmp_path / "fuse").mkdir()
    with Workers(sign(fuse, lambda: 1 / 0), 2) as env:
        agent = LSPI(env, Identity(), **SETTINGS)
        with pytest.raises(ValueError, match="ZeroDivisionError"):
            agent.learn(800)
    assert len(agent.batch) == agent.steps - 1 >= 299


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
@pytest.mark.filterwarnings("ignore:.*has no workers yet")
def test_a_cluster_gives_the_same_agent(cluster):
    weights = []
    for scheduler in (None, cluster[0]):
        agent = LSPI(sign(), Identity(), **SETTINGS, workers=2, scheduler=scheduler)
        with closing(agent.env):
            weights.append(agent.learn(400).weights)
    np.testing.assert_array_equal(*weights)


def locked():
    env = sign()()
    env.lock = threading.Lock()
    return env


@pytest.mark.parametrize(
    ("env", "count", "message"),
    [
        (sign(), 0, "workers must be a whole number"),
        (sign(), 2.5, "workers must be a whole number"),
        (sign(), 10**6, "workers must be at most"),
        (locked(), 2, "cannot be copied to workers.*lock.*a function that builds it"),
        (gymnasium.make_vec("CartPole-v1", 2), 2, "many copies by itself"),
    ],
)
def test_what_cannot_be_shared_is_refused(env, count, message):
    with pytest.raises(ValueError, match=message):
        Workers(env, count)
