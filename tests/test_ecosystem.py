"""What Gymnasium really does, and the faults that other LSPI libraries have.

Tied, duplicate and long lasso paths are in solvers/, the upper tile in features/, exact models in
envs/, and saving a user's function in agent/.
"""

import re
import sys
import tracemalloc

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from sparse_lspi import LSPI, Iteration, Schedule, Transitions, collect, evaluate
from sparse_lspi.data.datasets import Dataset, read_dataset, write_dataset
from sparse_lspi.features import Fourier, Identity, RBFGrid, Tabular

TWO = Discrete(2), Discrete(2)
SHORT_ROUNDS = {"schedule": Schedule(first_round=100), "seed": 0}


class Walk(gymnasium.Env):
    """Three steps, seen through one buffer. The action whose number is the step's is illegal."""

    observation_space, action_space = Box(0, 3, (1,), np.int64), Discrete(4, start=-1)

    def __init__(self):
        self.buffer, self.legal = np.zeros(1, np.int64), np.ones(4, np.int8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.move_to(0), self.info()

    def step(self, action):
        assert action in self.action_space and self.legal[action + 1]
        last = self.move_to(self.buffer[0] + 1)[0] == 3
        return self.buffer, float(action), last, last, self.info()

    def move_to(self, step):
        self.buffer[:], self.legal[:] = step, np.arange(4) != step
        return self.buffer

    def info(self):
        return {"action_mask": self.legal}


class FloatMasks(Walk):
    def info(self):
        return {"action_mask": self.legal.astype(float)}


class MethodMasks(Walk):
    def info(self):
        return {}

    def action_masks(self):
        return [bool(flag) for flag in self.legal]


class Bandit(gymnasium.Env):
    """One step, which pays `pay(observation, action)` for a normal observation."""

    def __init__(self, observation_space, action_space, pay, mask=None):
        self.observation_space, self.action_space = observation_space, action_space
        self.pay, self.info = pay, {} if mask is None else {"action_mask": mask}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = self.np_random.normal(size=1).astype(np.float32)
        return self.seen, self.info

    def step(self, action):
        assert action in self.action_space
        return self.seen, float(self.pay(self.seen[0], action)), True, False, self.info


def assert_walked(batch):
    here, there = batch.observations[:, 0], batch.next_observations[:, 0]
    assert set(here) == {0, 1, 2} and (there == here + 1).all()
    np.testing.assert_array_equal(batch.terminated, there == 3)
    np.testing.assert_array_equal(batch.rewards, batch.actions)
    np.testing.assert_array_equal(batch.action_masks, np.arange(4) != here[:, None])
    live = ~batch.terminated
    np.testing.assert_array_equal(batch.next_action_masks[live], np.arange(4) != there[live, None])


@pytest.mark.parametrize(
    ("terminated", "truncated", "value"), [(1, 0, 1), (1, 1, 1), (0, 1, 100), (0, 0, 100)]
)
def test_only_termination_stops_bootstrapping(terminated, truncated, value):
    flags = [terminated, 1], [truncated, 0]
    batch = Transitions([0, 1], [0, 0], [1, 0], [0, 1], *flags)[np.tile([0, 1], 500)]
    agent = LSPI.from_spaces(Discrete(2), Discrete(1), gamma=0.99, seed=0).fit(batch)
    assert agent.q_values(0) == pytest.approx([value], rel=0.02)


@pytest.mark.parametrize("env", [Walk, FloatMasks, MethodMasks])
def test_reused_buffers_offset_actions_and_each_kind_of_mask(env):
    assert_walked(collect(env, 30, seed=0))
    agent = LSPI(env, **SHORT_ROUNDS).learn(300)
    assert_walked(agent.batch)
    assert evaluate(agent, env, episodes=1).mean == 6


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("env", [Walk, MethodMasks])
def test_no_autoreset_mode_gives_a_false_transition(env, mode):
    def lane():  # Gymnasium's own reset would overwrite a final observation left in the buffer.
        return gymnasium.wrappers.TransformObservation(env(), np.copy, None)

    lanes = SyncVectorEnv([lane] * 3, autoreset_mode=mode, copy=False)
    agent = LSPI(lanes, **SHORT_ROUNDS).learn(400)
    assert_walked(agent.batch)
    assert agent.steps <= 400
    assert evaluate(agent, lanes, episodes=4).returns.tolist() == [6] * 4


def test_cartpoles_own_vector_environment_gives_no_false_transition():
    batch = collect(gymnasium.make_vec("CartPole-v1", 8), 800, seed=0)
    assert batch.terminated.any() and (batch.rewards == 1).all()
    moved = batch.observations[:, 0] + 0.02 * batch.observations[:, 1]
    np.testing.assert_allclose(batch.next_observations[:, 0], moved, atol=1e-6)


def test_truncation_alone_resets():
    batch = collect(gymnasium.wrappers.TimeLimit(Walk(), 2), 4, seed=0)
    assert batch.observations[:, 0].tolist() == [0, 1, 0, 1] and not batch.terminated.any()


def test_evaluation_caps_an_environment_without_a_time_limit_and_says_so():
    score = evaluate(lambda state: 0, "CliffWalking-v1", episodes=1)
    assert (score.capped, score.steps, score.mean) == (1, score.max_steps, -score.max_steps)


@pytest.mark.parametrize(
    "play",
    [lambda env: collect(env, 400, seed=0), lambda env: LSPI(env, seed=0).learn(400).batch],
    ids=["collect", "learn"],
)
def test_the_environment_and_the_policy_draw_from_different_streams(play):
    class Coin(gymnasium.Env):
        observation_space, action_space = TWO

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            return 0, {}

        def step(self, action):
            return 0, float(action == int(2 * self.np_random.random())), True, False, {}

    batch = play(Coin)
    assert 0.4 < batch.rewards.mean() < 0.6
    np.testing.assert_array_equal(play(Coin).actions, batch.actions)


def test_starts_and_numpy_integers_survive_saving(tmp_path):
    actions = MultiDiscrete([2, 3], start=[-1, 10])
    env = Bandit(Box(-9, 9, (1,)), actions, lambda seen, action: action[1] - action[0])
    LSPI(env, gamma=np.float32(0.5), seed=np.int64(0)).learn(np.int64(300)).save(tmp_path / "a")
    assert LSPI.load(tmp_path / "a").act([0.0]).tolist() == [-1, 12]


def test_masks_laid_end_to_end_are_not_taken_for_one_flag_an_action():
    def pay(seen, action):
        assert action[0] == 1
        return action[1]

    def make():
        return Bandit(Box(-9, 9, (1,)), MultiDiscrete([2, 2]), pay, np.array([0, 1, 1, 1]))

    for env in (make(), SyncVectorEnv([make] * 2)):
        agent = LSPI(env, Fourier(1), **SHORT_ROUNDS).learn(300)
        assert evaluate(agent, env, episodes=2).mean == 1
        assert agent.act([0.0], [0, 1, 1, 0]).tolist() == [1, 0]


@pytest.mark.parametrize("bound", [np.inf, np.finfo(np.float32).max, 0.01])
def test_bounds_may_be_infinite_huge_or_untrue(bound):
    env = Bandit(Box(-bound, bound, (1,)), Discrete(2), lambda seen, action: seen * action)
    agent = LSPI(env, seed=0).fit(collect(env, 500, seed=0))
    assert [agent.act([seen]) for seen in (-100, -1, 1, 100)] == [0, 0, 1, 1]


def test_a_tuple_of_discrete_spaces_gets_the_joint_code():
    batch = collect("Blackjack-v1", 100, seed=0)
    assert LSPI("Blackjack-v1", Tabular()).fit(batch).weights.shape == (2, 704)
    # Exclusive or is beyond any sum of one-hot codes.
    rows = np.tile(np.indices((2, 2, 2)).reshape(3, -1).T, (50, 1))
    seen, rewards = rows[:, :2], rows.sum(axis=1) % 2
    agent = LSPI.from_spaces(gymnasium.spaces.Tuple(TWO), Discrete(2), seed=0)
    agent.fit(Transitions(seen, rows[:, 2], rewards, seen, np.ones(400)))
    assert [agent.act(state) for state in [(0, 0), (0, 1), (1, 0), (1, 1)]] == [1, 0, 0, 1]


def test_the_order_of_a_dicts_keys_never_matters(tmp_path):
    space = Dict([("z", Discrete(2)), ("a", Discrete(2))])
    seen = [{"z": z, "a": a} for z, a, _ in np.ndindex(2, 2, 2)] * 20
    actions = [0, 1] * 80
    rewards = [action == state["z"] for state, action in zip(seen, actions, strict=True)]
    batch = Transitions(seen, actions, rewards, seen, [1] * 160)
    LSPI.from_spaces(space, Discrete(2), seed=0).fit(batch).save(tmp_path / "a")
    agent = LSPI.load(tmp_path / "a")
    assert list(agent.problem.observation_space) == ["z", "a"]
    assert agent.act({"z": 1, "a": 0}) == agent.act({"a": 0, "z": 1}) == 1
    assert agent.act({"a": 1, "z": 0}) == 0


def test_an_outdated_id_gets_gymnasiums_own_message():
    with pytest.warns(DeprecationWarning), pytest.raises(ValueError, match="use `Taxi-v4`"):
        LSPI("Taxi-v3")


@pytest.fixture
def module(tmp_path, monkeypatch):
    """The name of a module that registers Shop-v0, and is not imported yet."""
    monkeypatch.setattr(gymnasium, "registry", registry := dict(gymnasium.registry))
    monkeypatch.setattr(gymnasium.envs.registration, "registry", registry)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "shop.py").write_text(
        "import gymnasium\n"
        "from sparse_lspi.envs.chains import ChainWalk\n"
        "gymnasium.register('Shop-v0', ChainWalk)\n"
        "open(__file__ + '.ran', 'w').close()\n"
    )
    yield "shop"
    sys.modules.pop("shop", None)


def test_the_users_own_name_for_an_environment_is_kept(module, tmp_path):
    LSPI(f"{module}:Shop-v0").save_checkpoint(tmp_path / "a")
    assert LSPI.load(tmp_path / "a").env_source == f"{module}:Shop-v0"
    LSPI(Walk()).save_checkpoint(tmp_path / "a")
    assert LSPI.load(tmp_path / "a").env_source is None


@pytest.mark.parametrize("form", ["shop:Shop-v0", "shop:ChainWalk", "{}/shop.py:ChainWalk"])
def test_loading_runs_nothing_that_a_file_names_until_the_user_asks(module, tmp_path, form):
    source, ran = form.format(tmp_path), tmp_path / "shop.py.ran"
    agent = LSPI("sparse_lspi/ChainWalk20-v0", seed=0)
    agent.fit(batch := collect(agent.env, 100, seed=0)).env_source = source
    agent.save(tmp_path / "a")
    write_dataset(tmp_path / "d", Dataset(batch, Discrete(20), Discrete(2), source))
    assert read_dataset(tmp_path / "d").env == source
    loaded = LSPI.load(tmp_path / "a")
    assert loaded.act(3) == agent.act(3)
    with pytest.raises(ValueError, match=re.escape(f"it was trained on {source}")):
        loaded.learn(10)
    assert not ran.exists()
    LSPI.load(tmp_path / "a", env=source)
    assert ran.exists()


@pytest.mark.parametrize(
    ("space", "features"),
    [
        (Box(0, 255, (210, 160, 3), np.uint8), None),
        (Dict(screen=Box(0, 255, (84, 84, 3), np.uint8)), None),
        (Box(-1, 1, (9,)), RBFGrid(10)),
        (Box(-1, 1, (9,)), Fourier(9)),
        (Discrete(10**9), Tabular()),
    ],
    ids=["image", "small image", "grid", "fourier", "table"],
)
def test_a_problem_too_large_for_memory_is_refused_before_it_takes_any(space, features):
    seen = [space.sample()] * 2
    batch = Transitions(seen, [0, 1], [0, 1], seen, [1, 1])
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"would need [\d,.]+ GB"):
            LSPI.from_spaces(space, Discrete(2), features).fit(batch)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("space", [Discrete(5), Box(0, 4, ())], ids=str)
def test_when_every_step_ends_with_reward_one_q_is_one(space):
    seen, actions = np.random.default_rng(0).integers([[5], [2]], size=(2, 500))
    batch = Transitions(seen, actions, np.ones(500), seen, np.ones(500))
    agent = LSPI.from_spaces(space, Discrete(2), gamma=0.99, seed=0).fit(batch)
    np.testing.assert_allclose([agent.q_values(state) for state in range(5)], 1, atol=0.01)


def test_policies_that_cycle_stop_and_say_so():
    rng = np.random.default_rng(32)
    seen, following = rng.normal(size=(2, 6, 1))
    batch = Transitions(seen, [0, 1] * 3, rng.normal(size=6), following, np.zeros(6))
    settings = Identity(), "lstd", 0.9, Iteration.textbook(max_iterations=1000)
    agent = LSPI.from_spaces(Box(-9, 9, (1,)), Discrete(2), *settings).fit(batch)
    assert agent.stop_reason == "policy cycle" and len(agent.history) < 10


def test_one_nan_reward_is_refused_with_its_row():
    zeros = np.zeros(1000)
    with pytest.raises(ValueError, match="rewards holds NaN in row 617"):
        Transitions(zeros, zeros, np.where(np.arange(1000) == 617, np.nan, 0), zeros, zeros)


def test_a_batch_whose_reward_never_varies_gives_a_warning():
    agent = LSPI("MountainCar-v0", iteration=Iteration(max_iterations=2), seed=0)
    with pytest.warns(UserWarning, match="reward never varies"):
        agent.fit(collect(agent.env, 300, seed=0))
