"""What the loop tells a policy, in one lane and in many."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from sparse_lspi import collect, evaluate


class Clock(gymnasium.Env):
    """Lasts two to five steps, shows nothing, and pays for naming the step's number."""

    observation_space, action_space = Box(0, 1, (1,)), Discrete(9)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, self.length = 0, self.np_random.integers(2, 6)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        reward, self.t = float(action == self.t) - 1, self.t + 1
        return np.zeros(1, np.float32), reward, bool(self.t == self.length), False, {}


class BulkClock(Clock):
    def bulk(self, lanes):
        return SyncVectorEnv([Clock] * lanes)


class CountsInLanes:
    t = 0

    def begin(self, lanes):
        assert lanes.dtype == bool and lanes.any()
        self.t = np.where(lanes, 0, np.resize(self.t, len(lanes)))

    def act_many(self, observations, masks):
        assert observations.shape == (len(self.t), 1)
        self.t = self.t + 1
        return self.t - 1


class CountsAlone:
    def reset(self):
        self.t = 0

    def act(self, observation, mask):
        self.t += 1
        return self.t - 1


@pytest.mark.parametrize(
    ("policy", "env"),
    [
        (CountsAlone, Clock),
        (CountsInLanes, Clock),
        (CountsInLanes, BulkClock),
        *((CountsInLanes, SyncVectorEnv([Clock] * 3, autoreset_mode=m)) for m in AutoresetMode),
    ],
)
def test_a_policy_is_told_where_each_episode_begins(policy, env):
    batch = collect(env, 90, policy(), seed=0)
    assert len(batch.starts) > 10 and (batch.actions == batch.episode_steps).all()
    assert evaluate(policy(), env, 21, seed=0).returns.tolist() == [0] * 21


def test_a_function_gets_the_observation_as_it_came_even_if_no_agent_could_read_it():
    env = gymnasium.wrappers.TransformObservation(Clock(), lambda _: "a", gymnasium.spaces.Text(1))
    assert evaluate(lambda seen: {"a": 0}[seen], env, 1, seed=0, max_steps=2).mean == -1
