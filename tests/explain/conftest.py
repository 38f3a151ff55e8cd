import numpy as np
import pytest

from sparse_lspi import LSPI, Transitions, collect
from sparse_lspi.data.spaces import Reader


@pytest.fixture(scope="session")
def cartpole():
    return LSPI("CartPole-v1", seed=0).fit(collect("CartPole-v1", 3000, seed=0))


@pytest.fixture(scope="session")
def bandit():
    """Fits an agent to one-step episodes, whose `reward` is a function of flat rows and actions."""

    def fit(observation_space, action_space, reward, rows=600, logger=None, **settings):
        observation_space.seed(0), action_space.seed(0)
        x = Reader(observation_space).rows([observation_space.sample() for _ in range(rows)])
        actions = np.array([action_space.sample() for _ in x]) if logger is None else logger(x)
        batch = Transitions(x, actions, reward(x, actions), x, np.ones(rows, bool))
        agent = LSPI.from_spaces(observation_space, action_space, seed=0, **settings)
        return agent.fit(batch)

    return fit
