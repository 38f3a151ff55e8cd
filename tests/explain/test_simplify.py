import re

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from scipy.optimize import minimize

from sparse_lspi import LSPI, evaluate, simplify
from sparse_lspi.data.logs import Dataset
from sparse_lspi.data.spaces import Coordinates
from sparse_lspi.envs import NamedBox
from sparse_lspi.envs.labelled import Labels, Number
from sparse_lspi.explain.candidates import THRESHOLDS, candidate_terms
from sparse_lspi.explain.sparse_fit import Examples, fits_by_count
from sparse_lspi.features import Learned, Polynomial


class Choice(gymnasium.Env):
    """Ten independent decisions. The best action earns 1, and the mask may forbid action 0."""

    observation_space = NamedBox(-1, 1, (3,), ["a", "b", "idle"])
    action_space = spaces.Discrete(3)

    def __init__(self, best):
        self.best, self.steps = best, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = 10
        return self.draw()

    def draw(self):
        self.x = self.np_random.uniform(-1, 1, 3).astype(np.float32)
        self.mask = np.array([self.np_random.random() < 0.8, True, True])
        return self.x, {"action_mask": self.mask}

    def step(self, action):
        assert self.mask[action]
        self.steps, self.left = self.steps + 1, self.left - 1
        reward = float(self.best(*self.x[:2])[action])
        observation, info = self.draw()
        return observation, reward, not self.left, False, info


def teacher_of(scores):
    return LSPI(Choice(scores), Polynomial(2), gamma=0.0, seed=0).learn(1000)


def python_of(text):
    """A printed expression as Python."""
    text = re.sub(r"\|([^|]*)\|", r"abs(\1)", text).replace("^", "**").replace(" = ", " == ")
    return text.replace("[", "(").replace("]", ")")


def test_the_path_finds_the_true_terms_and_refits_them():
    rng = np.random.default_rng(0)
    values = np.column_stack([np.ones(300), rng.standard_normal((300, 40))])
    targets = 2 * values[:, 3] - values[:, 17] + 0.1 * rng.standard_normal(300)

    def loss(z):
        return float(((z - targets) ** 2).sum() / 2), z - targets, np.ones(300)

    examples = Examples(values, np.arange(300), np.ones((300, 1)), loss)
    fits = fits_by_count(examples, np.append(0.0, np.ones(40)), 4)
    assert [np.count_nonzero(weights) for weights in fits.values()] == list(fits) == [1, 2, 3, 4]
    assert np.flatnonzero(fits[2]).tolist() == [3, 17]
    best = minimize(lambda w: loss(values[:, [3, 17]] @ w)[0], [0, 0]).x
    np.testing.assert_allclose(fits[2][[3, 17], 0], best, rtol=1e-4)


def test_each_term_is_what_its_name_says():
    space = spaces.Dict(a=Number(), far=Number(), flag=spaces.Discrete(2), n=spaces.Discrete(4))
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal([0, -1000], 1, (50, 2)), rng.integers(0, [2, 4], (50, 2))])
    terms, _ = candidate_terms(x, Coordinates.of(space), range(4), THRESHOLDS)
    assert {"|a|", "(far + 1000)", "[not flag]", "[n = 2]", "a^3"} <= set(terms.names)
    row = dict(zip(["a", "far", "flag", "n"], x[0].tolist(), strict=True), constant=1)
    expected = [eval(python_of(name), {}, row) for name in terms.names]
    np.testing.assert_allclose(terms.transform(x)[0], expected, atol=1e-9)


def test_cartpole_needs_few_terms_and_the_result_is_an_ordinary_agent(cartpole, tmp_path):
    found = simplify(cartpole, "CartPole-v1", steps=8000, max_steps=100, seed=0)
    found.agent.save(tmp_path / "agent.npz")
    agent = LSPI.load(tmp_path / "agent.npz")
    assert found.as_good and len(agent.selected_features()) == found.terms <= 2
    assert evaluate(agent, "CartPole-v1", 10, seed=1, max_steps=100).mean > 95
    assert "cut at 100 steps" in str(found)
    test = re.fullmatch("action = 1 if (.*) else 0", found.formula)[1]
    for x in cartpole.batch.observations[:100].astype(float):
        assert agent.act(x) == eval(test)
    assert agent.learn(300).fitted


def test_the_printed_scores_are_the_policy_and_every_step_is_counted():
    teacher = teacher_of(lambda a, b: [a * b, 0.3 * a, -0.3 * a])
    before = teacher.env.steps
    found = simplify(teacher, steps=20_000, seed=0)
    assert found.steps == teacher.env.steps - before
    assert found.as_good and found.terms <= 4 and "idle" not in found.formula
    scores = [python_of(line.split(": ")[1]) for line in found.formula.split("\n")[1:]]
    for x in np.random.default_rng(0).uniform(-1, 1, (100, 3)):
        values = [eval(score, {"a": x[0], "b": x[1]}) for score in scores]
        assert found.agent.act(x) == np.argmax(values)
        assert found.agent.act(x, [0, 1, 1]) == 1 + np.argmax(values[1:])


def test_a_count_that_is_too_small_says_what_is_lost():
    teacher = teacher_of(lambda a, b: [a * b, a, b * b - 0.3])
    found, again = (simplify(teacher, terms=1, steps=3000, seed=0) for _ in range(2))
    assert found.terms == 1 and not found.as_good and "loses about" in str(found)
    assert str(found) == str(again)


def test_a_count_may_exceed_what_the_inputs_alone_offer(bandit):
    agent = bandit(
        spaces.Box(-1, 1, (1,)), spaces.Discrete(2), lambda x, a: a * np.sin(6 * x[:, 0])
    )
    assert simplify(agent, terms=4, seed=0).terms > 2


def test_a_log_gives_a_rule_in_its_own_labels_and_units(bandit):
    space = spaces.Dict(heat=Number(900, 1100), site=Labels(["coast", "inland"]))
    agent = bandit(space, Labels(["run", "stop"]), lambda x, a: (a == "stop") * (x[:, 0] - 1040))
    found = simplify(agent, data=Dataset(agent.batch, space, agent.problem.action_space), seed=0)
    assert found.as_good and found.off_policy and found.steps == 0 and found.terms == 2
    acts = [found.agent.act({"heat": heat, "site": "coast"}) for heat in (1030, 1050)]
    assert acts == ["run", "stop"] and "stop if" in found.formula


def test_an_amount_is_the_clipped_formula(bandit):
    def reward(x, actions):
        return -((actions[:, 0] - 12 - 6 * x[:, 0]) ** 2)

    box = NamedBox(-1, 1, (2,), ["a", "b"])
    agent = bandit(box, spaces.Box(8, 20, (1,)), reward, 1000, features=Learned(16))
    found = simplify(agent, terms=2, seed=0)
    amount = found.formula.removeprefix("action = ")
    for a in (-1.0, 0.0, 0.5):
        printed = eval(amount, {"clip": np.clip, "a": a})
        assert found.agent.act([a, 0])[0] == pytest.approx(printed, rel=1e-5)
        assert printed == pytest.approx(max(8, 12 + 6 * a), abs=1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"terms": 0}, "terms"), ({"terms": 10**6}, "at most"), ({"tolerance": 3}, "tolerance")],
)
def test_bad_settings_are_refused(cartpole, settings, message):
    with pytest.raises(ValueError, match=message):
        simplify(cartpole, **settings)


def test_a_slow_simulator_gets_a_shorter_search_and_a_word(monkeypatch):
    class Slow(gymnasium.Wrapper):
        steps = 0

        def step(self, action):
            self.steps += 1
            return super().step(action)

        def monotonic(self):
            return 0.1 * self.steps

    agent = LSPI("sparse_lspi/ChainWalk20-v0", gamma=0.9, seed=0).learn(2000)
    monkeypatch.setattr("sparse_lspi.explain.scoring.time", env := Slow(agent.env))
    with pytest.warns(UserWarning, match="a step takes 100 ms, so a search of 2,048 steps"):
        found = simplify(agent, env, max_steps=20, seed=0)
    assert found.steps == env.steps < 6000
