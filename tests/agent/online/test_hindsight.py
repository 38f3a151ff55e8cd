import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Dict, Discrete, MultiBinary
from gymnasium.vector import SyncVectorEnv

from sparse_lspi import LSPI, Schedule, collect, evaluate
from sparse_lspi.agent.online.hindsight import Goals, Hindsight, relabelled
from sparse_lspi.features import Learned

BITS = 3
ACHIEVED, DESIRED = slice(BITS), slice(BITS, 2 * BITS)


class Flips(gymnasium.Env):
    """Flip bits until they match the goal. Flipping the first costs a half more."""

    def __init__(self, bits=BITS):
        self.bits, self.action_space = bits, Discrete(bits)
        keys = "observation", "achieved_goal", "desired_goal"
        self.observation_space = Dict({key: MultiBinary(bits) for key in keys})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        (self.state, self.goal), self.t = self.np_random.integers(2, size=(2, self.bits)), 0
        return self.show(), {}

    def show(self):
        return {"observation": self.state, "achieved_goal": self.state, "desired_goal": self.goal}

    def step(self, action):
        self.state, self.t = self.state ^ (np.arange(self.bits) == action), self.t + 1
        reward = self.compute_reward(self.state, self.goal, {})
        done, cost = bool(reward == 0), 0.5 * (action == 0)
        return self.show(), reward - cost, done, self.t > self.bits, {"is_success": done}

    def compute_reward(self, achieved, desired, info):
        return -(achieved != desired).any(axis=-1).astype(float)


class OneAtATime(Flips):
    def compute_reward(self, achieved, desired, info):
        return -float((achieved != desired).any())

    def compute_terminated(self, achieved, desired, info):
        return bool((achieved == desired).all())


@pytest.mark.parametrize("make", [Flips, OneAtATime, lambda: SyncVectorEnv([Flips] * 2)])
def test_each_new_step_is_what_the_environment_would_give_for_a_later_goal(make):
    batch = collect(env := make(), 300, seed=0)
    new = relabelled(batch, Goals.of(env), 2, np.random.default_rng(0))
    there = new.next_observations
    reached = (there[:, ACHIEVED] == there[:, DESIRED]).all(axis=1)
    assert len(new) == 2 * len(batch) and 0.4 < reached.mean() < 0.9
    assert (new.observations[:, DESIRED] == there[:, DESIRED]).all() and (new.following < 0).all()
    assert (new.terminated == reached).all()
    assert (new.rewards == reached - 1 - 0.5 * (new.actions == 0)).all()
    later = [
        batch.next_observations[rows[at:], ACHIEVED].tolist()
        for rows in batch.episode_rows()
        for at in range(len(rows))
    ]
    assert all(
        goal in seen for goal, seen in zip(there[:, DESIRED].tolist(), later * 2, strict=True)
    )


def test_an_episode_that_spans_batches_is_relabelled_once_it_has_ended():
    batch, hindsight = collect(Flips, 100, seed=0), Hindsight(Flips(), 4, np.random.default_rng(0))
    sizes = [len(hindsight.extended(batch[at : at + 1])) - 1 for at in range(100)]
    assert sizes == (4 * (batch.episode_steps + 1) * (batch.terminated | batch.truncated)).tolist()


def test_goals_that_cannot_be_judged_are_left_alone():
    class NeedsInfo(Flips):
        def compute_reward(self, achieved, desired, info):
            return super().compute_reward(achieved, desired, info) if self.stepping else info["a"]

        def step(self, action):
            self.stepping = True
            result, self.stepping = super().step(action), False
            return result

    for env in (NeedsInfo(), gymnasium.wrappers.TransformReward(Flips(), abs)):
        with pytest.warns(UserWarning, match="without hindsight"):
            assert len(LSPI(env, seed=0).learn(100).batch) == 100


def test_a_rare_goal_is_learned_across_a_checkpoint(tmp_path):
    LSPI(Flips(8), Learned(64, updates=0.4), seed=0).learn(1500).save_checkpoint(tmp_path / "half")
    agent = LSPI.load(tmp_path / "half", env=Flips(8)).learn(1500)
    assert evaluate(agent, Flips(8), 50, seed=1).success_rate > 0.6  # Chance is 0.03.
    assert len(LSPI(Flips, schedule=Schedule(hindsight=0), seed=0).learn(100).batch) == 100
