import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from sparse_lspi import evaluate
from sparse_lspi.agent.evaluation import Evaluation


class Corridor(gymnasium.Env):
    """Pays 1 a step for 1 or 9 steps. Exactly one action is legal, and none at the end."""

    observation_space, action_space = Discrete(10), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = int(self.np_random.choice([1, 9]))
        return self.left, {"action_mask": self.legal()}

    def legal(self):
        return np.array([self.left == 2, self.left not in (0, 2)])

    def step(self, action):
        assert self.legal()[action]
        self.left -= 1
        return self.left, 1.0, self.left == 0, False, {"action_mask": self.legal()}


class FirstLegal:
    def act(self, observation, mask):
        return int(mask.argmax())

    def act_many(self, observations, masks):
        return masks.argmax(axis=1)


class Bulk(Corridor):
    def bulk(self, lanes):
        return SyncVectorEnv([Corridor] * lanes)


def test_the_summary():
    score = Evaluation(np.array([1.0, 3.0]), 4, 0, 10)
    assert (score.mean, score.standard_error) == pytest.approx((2, 1))
    assert Evaluation(np.array([1.0]), 1, 0, 10).standard_error == 0


@pytest.mark.parametrize(
    "env",
    [
        Corridor,
        Bulk,
        *(SyncVectorEnv([Corridor] * 7, autoreset_mode=mode) for mode in AutoresetMode),
    ],
    ids=["single", "bulk", *(mode.value for mode in AutoresetMode)],
)
def test_every_way_of_playing_is_legal_seeded_and_fair_to_long_episodes(env):
    score, again = (evaluate(FirstLegal(), env, episodes=200, seed=0) for _ in range(2))
    assert len(score.returns) == 200 and set(score.returns) == {1, 9}
    assert (score.steps, score.capped) == (score.returns.sum(), 0)
    assert abs(score.mean - 5) < 3 * score.standard_error
    np.testing.assert_array_equal(again.returns, score.returns)
    assert (evaluate(FirstLegal(), env, episodes=200, seed=1).returns != score.returns).any()


@pytest.mark.parametrize("env", [Corridor, Bulk])
def test_capped_episodes_count_as_they_stood(env):
    score = evaluate(FirstLegal(), env, episodes=20, seed=0, max_steps=4)
    assert set(score.returns) == {1, 4}
    assert (score.capped, score.max_steps) == ((score.returns == 4).sum(), 4)


def test_an_environments_own_limit_is_no_cap():
    score = evaluate(lambda seen: 1, "MountainCar-v0", episodes=1)
    assert (score.mean, score.capped) == (-200, 0)


def test_an_interruption_does_not_wait_for_the_other_games():
    class Endless(Corridor):
        def step(self, action):
            return 1, 1.0, False, False, {"action_mask": np.ones(2)}

        def bulk(self, lanes):
            return SyncVectorEnv([Endless] * lanes)

    class Interrupted(FirstLegal):
        calls = 0

        def act_many(self, observations, masks):
            self.calls += 1
            if len(masks) == 2:
                raise KeyboardInterrupt
            return super().act_many(observations, masks)

    with pytest.raises(KeyboardInterrupt):
        evaluate(policy := Interrupted(), Endless, episodes=3, max_steps=50_000)
    assert policy.calls < 50_000


def test_a_reward_that_is_not_finite_is_refused():
    env = gymnasium.wrappers.TransformReward(Corridor(), lambda reward: np.nan)
    with pytest.raises(ValueError, match="reward nan at step 1"):
        evaluate(FirstLegal(), env)


@pytest.mark.parametrize(
    ("name", "value"), [("episodes", 0), ("episodes", 2.5), ("max_steps", 0), ("seed", -1)]
)
def test_a_bad_argument_is_named(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        evaluate(FirstLegal(), Corridor, **{name: value})


def test_no_episode_begins_once_the_steps_are_spent():
    whole = evaluate(FirstLegal(), Corridor, episodes=50, seed=0)
    score = evaluate(FirstLegal(), Corridor, episodes=50, seed=0, total_steps=30)
    count = np.searchsorted(whole.returns.cumsum(), 30) + 1
    assert (score.returns.tolist(), score.capped) == (whole.returns[:count].tolist(), 0)


def test_one_episode_cannot_take_more_than_all_the_steps():
    score = evaluate(lambda state: 0, "CliffWalking-v1", total_steps=30)
    assert (score.steps, score.capped, score.max_steps) == (30, 1, 30)


def test_episodes_side_by_side_share_the_steps():
    score = evaluate(FirstLegal(), Bulk, episodes=20, seed=0, total_steps=80)
    assert set(score.returns) == {1, 4} and score.steps <= 80
    assert (score.capped, score.max_steps) == ((score.returns == 4).sum(), 4)


class Reporting(Corridor):
    """Succeeds in the short episodes, and is truncated in the long ones."""

    def step(self, action):
        self.first = getattr(self, "first", None) or self.left
        left, reward, ended, _, info = super().step(action)
        short, self.first = self.first == 1, None if ended else self.first
        more = {"is_success": ended and short, "motor": {"load": left}, "name": "text"}
        return left, reward, ended and short, ended and not short, info | more

    def reset(self, **keywords):
        self.first = None
        return super().reset(**keywords)


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_success_ends_lengths_and_named_numbers_are_reported(mode):
    env = Reporting() if mode is None else SyncVectorEnv([Reporting] * 3, autoreset_mode=mode)
    score = evaluate(FirstLegal(), env, 20, 0, info="motor.load")
    long = (score.returns == 9).mean()
    assert 0 < long < 1 and score.mean_length == score.mean
    assert score.success_rate == score.terminated_rate == pytest.approx(1 - long)
    expected = {"mean": 4 * long, "sum": 36 * long, "max": 8 * long, "last": 0}
    assert score.info["motor.load"] == pytest.approx(expected)
    assert evaluate(FirstLegal(), Corridor, 2).success_rate is None
    with pytest.warns(UserWarning, match="no step's info held a number called 'lode'"):
        assert evaluate(FirstLegal(), env, 2, info=["lode"]).info == {}
    with pytest.raises(ValueError, match="must be one number"):
        evaluate(FirstLegal(), env, 2, info=["name"])
