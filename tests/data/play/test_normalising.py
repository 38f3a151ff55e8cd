import sys
from contextlib import closing
from functools import partial

import cloudpickle
import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from sparse_lspi import LSPI, collect, evaluate
from sparse_lspi.data.play.normalising import statistics_of
from sparse_lspi.features import Identity


class Above(gymnasium.Env):
    """Pays 1 for telling whether a number is above 100."""

    observation_space, action_space = Box(99, 101, (1,)), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(99, 101, 1).astype(np.float32)
        return self.x, {}

    def step(self, action):
        return self.x, float(action == (self.x[0] > 100)), True, False, {}


def single():
    return wrappers.NormalizeObservation(Above())


def outside():
    return wrappers.vector.NormalizeObservation(SyncVectorEnv([Above] * 2))


def inside():
    return SyncVectorEnv([single] * 2)


@pytest.mark.parametrize("make", [single, outside, inside])
def test_a_loaded_agent_brings_its_statistics_and_a_test_leaves_them_alone(make, tmp_path):
    agent = LSPI(make, Identity(), seed=0).learn(400)
    trained, returns = statistics_of(agent.env), evaluate(agent, agent.env, 50, 0).returns
    np.testing.assert_equal(statistics_of(agent.env), trained)
    assert returns.mean() > 0.9
    agent.save(tmp_path / "a")
    loaded = LSPI.load(tmp_path / "a", env=make)
    np.testing.assert_equal(statistics_of(loaded.env), trained)
    np.testing.assert_array_equal(evaluate(loaded, make, 50, 0).returns, returns)
    with pytest.raises(ValueError, match="trained with the wrapper NormalizeObservation"):
        LSPI.load(tmp_path / "a", env=Above)


def test_an_agent_of_raw_observations_refuses_normalised_ones():
    with pytest.raises(ValueError, match="trained without the wrapper NormalizeObservation"):
        evaluate(LSPI(Above, Identity(), seed=0).learn(100), single)


def both():
    return wrappers.NormalizeReward(wrappers.NormalizeObservation(Above(), 0.5), epsilon=0.1)


@pytest.fixture
def sent_whole():
    """A process that is not forked cannot import this module."""
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    yield
    cloudpickle.unregister_pickle_by_value(sys.modules[__name__])


@pytest.mark.parametrize("kind", [SyncVectorEnv, partial(AsyncVectorEnv, context="spawn")])
@pytest.mark.usefixtures("sent_whole")
def test_the_lanes_statistics_are_pooled_and_a_reward_wrapper_does_not_hide_them(kind):
    with closing(kind([both] * 2)) as env:
        env.reset(seed=0)
        counts = [one.count for one in env.get_attr("obs_rms")]
        means = [one.mean for one in env.get_attr("obs_rms")]
        assert statistics_of(env)["mean"] == pytest.approx(np.mean(means)) and means[0] != means[1]
        evaluate(lambda seen: 0, env, 10, 0)
        assert [one.count for one in env.get_attr("obs_rms")] == counts


def test_epsilon_goes_with_the_statistics():
    agent = LSPI(both, Identity(), seed=0).learn(100)
    agent.adopt(env := single())
    assert env.epsilon == agent.env_statistics["epsilon"] == 0.5


@pytest.mark.parametrize(
    "make",
    [
        lambda: wrappers.NormalizeReward(Above(), epsilon=0.1),
        lambda: SyncVectorEnv([both] * 2),
        lambda: wrappers.vector.NormalizeReward(SyncVectorEnv([Above] * 2)),
    ],
)
def test_rewards_are_learned_from_and_scored_on_their_own_scale(make):
    agent = LSPI(env := make(), Identity(), seed=0).learn(400)
    assert set(agent.batch.rewards) == {0, 1} and set(evaluate(agent, env, 9, 0).returns) <= {0, 1}
    assert not set(collect(env, 50, seed=0).rewards) - {0, 1}
