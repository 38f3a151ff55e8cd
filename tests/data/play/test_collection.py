import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from sparse_lspi import collect
from sparse_lspi.data.actions import Actions
from sparse_lspi.data.play.collection import Collector
from sparse_lspi.data.play.policies import as_policy


class Count(gymnasium.Env):
    """Counts to three, and pays the action."""

    observation_space, action_space = Discrete(4), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return 0, {}

    def step(self, action):
        self.count += 1
        return self.count, np.array([action]).item(), self.count == 3, False, {}


def test_a_policys_steps_are_recorded_in_order():
    batch = collect(Count, 5, lambda count: count % 2)
    assert batch.observations.tolist() == [0, 1, 2, 0, 1]
    assert batch.next_observations.tolist() == [1, 2, 3, 1, 2]
    assert batch.actions.tolist() == batch.rewards.tolist() == [0, 1, 0, 0, 1]
    assert batch.terminated.tolist() == [False, False, True, False, False]


def test_the_seed_fixes_the_batch():
    first, again, other = (collect("FrozenLake-v1", 50, seed=seed) for seed in (0, 0, 1))
    np.testing.assert_equal(vars(first), vars(again))
    assert (first.actions != other.actions).any()


def test_an_episode_goes_on_from_one_call_to_the_next():
    collector = Collector(Count(), Actions(Count.action_space), 0)
    seen = []
    for _ in range(2):
        collector.run(as_policy(lambda count: 1), 2)
        seen.append(collector.take().observations.tolist())
    assert (seen, collector.steps, collector.returns) == ([[0, 1], [2, 0]], 4, [3])
    assert collector.take() is None


def test_a_cap_truncates_and_never_terminates():
    collector = Collector(Count(), Actions(Count.action_space), 0, cap=2)
    collector.run(as_policy(lambda count: 0), 4)
    batch = collector.take()
    assert batch.truncated.tolist() == [False, True] * 2 and not batch.terminated.any()


@pytest.mark.parametrize("mode", AutoresetMode)
def test_lanes_give_the_returns_of_whole_episodes_and_count_every_step(mode):
    env = SyncVectorEnv([Count] * 2, autoreset_mode=mode)
    collector = Collector(env, Actions(Count.action_space), 0)
    collector.run(as_policy(lambda count: 1), 15)
    assert (collector.steps, collector.returns) == (14, [3] * 4)
    assert len(collector.take()) == (12 if mode is AutoresetMode.NEXT_STEP else 14)


def test_a_box_action_is_drawn_from_its_grid():
    assert set(collect("Pendulum-v1", 60, seed=0, action_grid=5).actions.flat) == {-2, -1, 0, 1, 2}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"steps": 0}, "steps must be"), ({"steps": 5, "seed": -1}, "seed must be 0 or more")],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        collect(Count, **arguments)


def test_a_reward_that_is_not_finite_is_refused_with_its_step():
    env = gymnasium.wrappers.TransformReward(Count(), lambda reward: np.nan if reward else 0)
    with pytest.raises(ValueError, match="reward nan at step 3"):
        collect(env, 5, lambda count: int(count == 2))
