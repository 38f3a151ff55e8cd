"""An agent uses the past where the present is not enough, in every way of playing it."""

import runpy

import gymnasium
import numpy as np
import pytest
from click.testing import CliRunner
from gymnasium.spaces import Box, Discrete

from sparse_lspi import LSPI, collect, evaluate, export, judge, simplify
from sparse_lspi.cli import main
from sparse_lspi.data.actions import Actions
from sparse_lspi.features import Learned
from sparse_lspi.features.memory import Column, Memory, Recall

BEST = 19


class Rising(gymnasium.Env):
    """Pays for telling whether a level is rising, which only its change shows."""

    observation_space, action_space = Box(-99, 99, (1,)), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level = self.np_random.normal(0, 20)
        self.speed = self.np_random.choice([-1.5, -0.5, 0.5, 1.5])
        self.left = BEST + 1
        return np.float32([self.level]), {}

    def step(self, action):
        reward = float(action == (self.speed > 0))
        self.level, self.left = self.level + self.speed, self.left - 1
        return np.float32([self.level]), reward, False, not self.left, {}


class Slow(gymnasium.Env):
    """A push moves the position three steps later."""

    observation_space, action_space = Box(-99, 99, (1,)), Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.waiting, self.left = self.np_random.normal(), [0.0] * 3, 30
        return np.float32([self.x]), {}

    def step(self, action):
        self.waiting.append(float(action[0]))
        self.x, self.left = self.x + self.waiting.pop(0), self.left - 1
        return np.float32([self.x]), -abs(self.x), False, not self.left, {}


def play(act, env, seed):
    observation, total, ended = env.reset(seed=seed)[0], 0.0, False
    while not ended:
        observation, reward, _, ended, _ = env.step(act(observation))
        total += reward
    return total


@pytest.fixture(scope="module")
def agent():
    return LSPI(Rising(), gamma=0.5, seed=0).learn(2500)


def test_a_hidden_speed_is_found_and_used(agent):
    assert "change of x" in agent.inputs
    assert evaluate(agent, Rising(), 20, seed=1).mean > BEST - 1
    forgetful = LSPI(Rising(), gamma=0.5, seed=0, memory=False).learn(1000)
    assert forgetful.inputs == ["x"] and evaluate(forgetful, Rising(), 20, seed=1).mean < 15


def test_a_late_action_is_found_with_those_after_it():
    inputs = LSPI(Slow(), gamma=0.8, seed=0).learn(1600).inputs
    assert {"action 1 step ago", "action 2 steps ago", "action 3 steps ago"} <= set(inputs)
    assert "action 4 steps ago" not in inputs


def test_a_late_action_does_not_drown_a_weak_input():
    class Leaking(Slow):
        observation_space = Box(-99, 99, (40,))

        def reset(self, *, seed=None, options=None):
            return self.shown(super().reset(seed=seed)[0]), {}

        def step(self, action):
            self.x += 0.05 * self.others[0]
            x, *rest = super().step(action)
            return self.shown(x), *rest

        def shown(self, x):
            self.others = self.np_random.normal(size=39)
            return np.float32([*x, *self.others])

    inputs = LSPI(Leaking(), Learned(8), gamma=0.8, seed=0).learn(4500).inputs
    assert [name for name in inputs if len(name) < 6] == ["x[0]", "x[1]"]


@pytest.mark.parametrize("name", ["CartPole-v1", "Acrobot-v1", "Pendulum-v1"])
def test_a_whole_state_gets_no_memory(name, recwarn):
    agent = LSPI(name, seed=0).learn(2000)
    assert agent.inputs == list(agent.problem.coordinates.inputs)


def test_act_predict_a_file_and_an_export_remember_alike(agent, tmp_path):
    agent.save(tmp_path / "agent.npz")
    export(agent, tmp_path / "policy.py")
    loaded, file = LSPI.load(tmp_path / "agent.npz"), runpy.run_path(tmp_path / "policy.py")
    state = None
    for episode in ([0.0, 1.0, 2.0, 1.0], [30.0, 29.0, 31.0]):
        for reset in (agent.reset, loaded.reset, file["reset"]):
            reset()
        chosen = []
        for step, level in enumerate(episode):
            expected = agent.q_values([level]).argmax()
            stack, state = agent.predict(np.float32([[level]]), state, np.array([not step]))
            others = loaded.act([level]), file["act"]([level]), stack[0], expected
            chosen.append(agent.act([level]))
            assert others == (chosen[-1],) * 4
        assert chosen[1:] == (np.diff(episode) > 0).tolist()


def test_loose_rows_are_refused(agent):
    with pytest.raises(ValueError, match="has memory"):
        agent.act_many(np.zeros((3, 1)))


@pytest.mark.parametrize("mode", list(gymnasium.vector.AutoresetMode)[:2])
def test_each_lane_has_its_own_past(agent, mode):
    lanes = gymnasium.vector.SyncVectorEnv([Rising] * 4, autoreset_mode=mode)
    assert evaluate(agent, lanes, 16, seed=1).mean > BEST - 1
    assert evaluate(LSPI(lanes, gamma=0.5, seed=0).learn(2500), Rising(), 20, 1).mean > BEST - 1


def test_a_checkpoint_goes_on_with_its_memory(agent, tmp_path):
    agent.save_checkpoint(tmp_path / "paused.npz")
    resumed = LSPI.load(tmp_path / "paused.npz", env=Rising()).learn(1000)
    assert resumed.batch.observations.shape == (3500, 1)
    assert evaluate(resumed, Rising(), 20, seed=1).mean > BEST - 1


def test_a_formula_and_inspect_name_the_past(agent, tmp_path):
    found = simplify(agent, steps=5000, seed=0)
    assert found.as_good and ("change of x" in found.formula or "mean" in found.formula)
    agent.save(tmp_path / "agent.npz")
    said = CliRunner().invoke(main, ["inspect", str(tmp_path / "agent.npz")]).output
    assert "Needs the past too: " in said and "change of x" in said


def test_fit_uses_the_past_only_when_allowed_and_is_judged_with_it():
    log, spaces = collect(Rising(), 4000, seed=0), (Rising.observation_space, Rising.action_space)
    assert LSPI.from_spaces(*spaces, gamma=0.5, seed=0).fit(log).inputs == ["x"]
    fitted = LSPI.from_spaces(*spaces, gamma=0.5, seed=0, memory=True).fit(log)
    assert evaluate(fitted, Rising(), 20, seed=1).mean > BEST - 1
    assert judge(fitted, log, *spaces, baseline=lambda x: int(x[0] > 0)).clear


def test_a_batch_in_pieces_is_recalled_as_it_was_played():
    columns = [Column("a", "change", 0, 0.8), Column("b", "action", 1), Column("c", "column", 1)]
    memory = Memory(1, (2,)).adding([*columns, Column("step", "one", 0, 1.0)])
    batch, recall = collect(Rising(), 50, seed=0), Recall(memory, Actions(Discrete(2)))
    rows = np.vstack([recall(batch[at : at + 7]).observations for at in range(0, 50, 7)])
    mean = last = before = 0.0
    for row, x, action, step in zip(
        rows, batch.observations[:, 0], batch.actions, batch.episode_steps, strict=True
    ):
        if not step:
            mean, last, before = x, 0, 0
        np.testing.assert_allclose(row, [x, x - mean, last, before, step], atol=1e-4)
        mean, last, before = 0.8 * mean + 0.2 * x, action, last


def test_workers_learn_and_play_with_memory():
    shared = LSPI(Rising, gamma=0.5, seed=0, workers=2).learn(3000)
    assert evaluate(shared, shared.env, 20, seed=1).mean > BEST - 1
    shared.env.close()
