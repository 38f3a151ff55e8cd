import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import SyncVectorEnv

from sparse_lspi import LSPI, evaluate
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
