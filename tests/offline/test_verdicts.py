import numpy as np
import pandas as pd
import pytest

from sparse_lspi import LSPI, estimate_value, export, judge, read_table


def read(table, **keywords):
    data = read_table(pd.DataFrame(table), **keywords)
    return data.transitions, data.observation_space, data.action_space


def fitted(log, **settings):
    return LSPI.from_spaces(*log[1:], seed=0, **settings).fit(log[0])


def trial(effect, n=2000, seed=0):
    """A coin chooses, and the letter adds `effect(x)`."""
    rng = np.random.default_rng(seed)
    x, action = rng.normal(size=n), rng.choice(["letter", "none"], n)
    reward = x + (action == "letter") * effect(x) + rng.normal(size=n)
    return {"x": x, "action": action, "reward": reward}


def test_a_table_of_noise_shows_no_gain():
    clear = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        labels = {name: rng.choice(list("abcde"), 1500) for name in "uv"}
        log = read(labels | {"action": rng.integers(4, size=1500), "reward": rng.random(1500)})
        clear += judge(fitted(log), *log).clear
    assert clear == 0


def test_the_loggers_own_rule_gains_exactly_nothing():
    table = trial(lambda x: 0)
    log = read(table | {"action": np.where(table["x"] > 0, "letter", "none")}, observations=["x"])
    verdict = judge(lambda row: "letter" if row["x"] > 0 else "none", *log)
    assert (verdict.gain.low, verdict.gain.high, verdict.clear) == (0, 0, False)


def test_an_interval_is_as_narrow_as_the_noise_allows():
    gain = judge(lambda row: "letter", *read(trial(lambda x: 0.4))).gain
    assert gain.low < 0.2 < gain.high
    assert gain.high - gain.low == pytest.approx(2 * 1.96 * np.sqrt(1.04 / 2000), rel=0.1)


def test_trees_take_up_what_gaussians_smooth_over():
    rng = np.random.default_rng(0)
    x, action = rng.normal(size=(4, 3000)), rng.integers(2, size=3000)
    reward = 3 * (x[0] > 0.3) * (x[1] > -0.5) + 0.2 * action + rng.normal(0, 0.1, 3000)
    log = read(dict(zip("abcd", x, strict=True)) | {"action": action, "reward": reward})
    estimate = estimate_value(lambda row: 1, *log)
    gain = judge(lambda row: 1, *log).gain
    assert estimate.critic.trees is not None
    assert gain.low < 0.1 < gain.high < gain.low + 0.03


def test_logged_propensities_undo_what_the_logger_alone_knew():
    rng, n = np.random.default_rng(0), 4000
    hidden = rng.integers(2, size=n)
    chance = 0.2 + 0.6 * hidden
    action = 1 * (rng.random(n) < chance)
    table = {"x": rng.normal(size=n), "action": action, "reward": hidden + rng.normal(0, 0.3, n)}
    assert judge(lambda row: 1, *read(table)).gain.low > 0.2
    table["propensity"] = np.where(action, chance, 1 - chance)
    gain = judge(lambda row: 1, *read(table)).gain
    assert gain.low < 0 < gain.high


@pytest.mark.parametrize("slant", [0.0, 1.0])
def test_nothing_is_clear_at_the_edge_of_a_rule(slant):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 4000))
    above = x + slant * y > 0.5
    reward = 2 * above + rng.normal(0, 0.2, 4000)  # The action does nothing.
    log = read({"x": x, "y": y, "action": 1 * above, "reward": reward}, observations=["x", "y"])
    for policy in (fitted(log), lambda row: int(row["x"] + slant * row["y"] > 0.47)):
        gain = judge(policy, *log).gain
        assert gain.low <= 0 <= gain.high


def test_a_fit_falls_back_on_the_best_constant(tmp_path):
    table = trial(lambda x: 0.3)
    log = read(table)
    fitted(log, evaluator="lstd").save(tmp_path / "agent.npz")
    agent = LSPI.load(tmp_path / "agent.npz")
    assert set(agent.act_many(pd.DataFrame(table))) == {"letter"}
    assert agent.act({"x": 0.0}, mask=[False, True]) == "none"
    verdict = judge(agent, *log)
    assert verdict.clear and "It always takes 'letter'" in str(verdict)
    export(agent, tmp_path / "policy.py")
    exported = {}
    exec((tmp_path / "policy.py").read_text(encoding="utf-8"), exported)
    assert {exported["act"]({"x": x}) for x in (-3.0, 0.0, 3.0)} == {"letter"}


def test_a_policy_is_compared_with_the_best_constant_and_a_baseline():
    log = read(trial(lambda x: x + 0.2))
    agent = fitted(log)
    verdict = judge(agent, *log)
    assert verdict.constant.action == "letter"
    assert 0 < verdict.constant.gain.low < 0.307 < verdict.constant.gain.high
    against = judge(agent, *log, baseline=lambda row: "letter" if row["x"] > -0.2 else "none")
    assert against.logger == verdict.logger and against.baseline.value > verdict.logger.high
    assert not against.clear and "no clear gain over the baseline" in str(against)
    assert judge(agent, *log, baseline=agent.act).gain.high == 0


def course(policy, n, rng):
    """Treatment helps the ill, and pays off only if there is a later stage."""
    illness, rows = rng.normal(size=n), []
    for step in range(3):
        seen = pd.DataFrame({"episode": range(n), "step": step, "illness": illness})
        action = np.asarray(policy(seen), int)
        reward = -np.maximum(illness, 0) - 0.3 * action + rng.normal(0, 0.2, n)
        rows.append(seen.assign(action=action, reward=reward, done=step == 2))
        illness = illness - action + rng.normal(0, 0.3, n)
    return pd.concat(rows)


def test_a_fixed_horizon_needs_no_setting():
    rng = np.random.default_rng(0)
    log = read(course(lambda seen: rng.random(len(seen)) < 0.5, 1500, rng))
    agent = fitted(log, gamma=1.0)
    assert [agent.act({"illness": 1.5, "step": step}) for step in range(3)] == [1, 1, 0]
    verdict = judge(agent, *log)
    truth = course(agent.act_many, 20_000, rng).reward.sum() / 20_000
    assert verdict.clear and verdict.policy.low < truth < verdict.policy.high
    last = verdict.policy.q_values({"illness": 1.0, "step": 2})
    np.testing.assert_allclose(last, [-1.0, -1.3], atol=0.1)


def test_an_amount_is_valued_at_its_peak():
    rng, n = np.random.default_rng(0), 3000
    x, dose = rng.uniform(0.2, 0.8, n), rng.random(n)
    log = read({"x": x, "action": dose, "reward": -8 * (dose - x) ** 2 + rng.normal(0, 0.3, n)})
    verdict = judge(lambda row: row["x"], *log)
    assert verdict.policy.low < 0 < verdict.policy.high < 0.1
    assert verdict.constant.action == pytest.approx(0.5, abs=0.1)
