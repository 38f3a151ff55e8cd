from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from sparse_lspi import LSPI, Transitions, collect, estimate_value
from sparse_lspi.envs.model import Model
from sparse_lspi.evaluators import L1PBR, LARSTD
from sparse_lspi.offline.interval import Interval

CHAIN = gymnasium.make("sparse_lspi/ChainWalk4-v0")
SPACES = CHAIN.observation_space, CHAIN.action_space
# Two episodes of 0 → 1 → end. Action 1 pays 10 times what action 0 does.
LINE = Transitions([0, 1, 0, 1], [0, 0, 1, 1], [1, 2, 10, 20], [1, 1, 1, 1], [0, 1, 0, 1])


@pytest.fixture(scope="module")
def log():
    return collect(CHAIN, 10_000, seed=0)


def on_line(policy, batch=LINE, **settings):
    spaces = Discrete(2), Discrete(2)
    return estimate_value(policy, batch, *spaces, evaluator="lstd", gamma=0.5, **settings)


@pytest.mark.parametrize("evaluator", [None, L1PBR(1e-6), LARSTD(1e-6)])
def test_a_poor_policy_gets_its_own_value_and_not_the_best(log, evaluator):
    outward, model = np.array([0, 0, 1, 1]), Model(CHAIN)
    estimate = estimate_value(outward.__getitem__, log, *SPACES, evaluator=evaluator, gamma=0.9)
    assert estimate.starts == 500
    assert estimate.value == pytest.approx(model.start @ model.values(outward, 0.9), rel=0.1)
    np.testing.assert_allclose(estimate.q_values(1), model.q_values(outward, 0.9)[1], rtol=0.1)


def test_an_agent_and_a_random_policy(log):
    model, rng = Model(CHAIN), np.random.default_rng(0)
    agent = LSPI(CHAIN, evaluator="lstd", gamma=0.9, seed=0).fit(log)
    for policy, exact in ((agent, agent), (lambda state: rng.integers(2), np.full((4, 2), 0.5))):
        estimate = estimate_value(policy, log, *SPACES, gamma=0.9)
        assert estimate.value == pytest.approx(model.start @ model.values(exact, 0.9), rel=0.05)


def test_an_undiscounted_value_needs_episodes_that_end(log):
    with pytest.raises(ValueError, match="no episode of this log terminates"):
        estimate_value(lambda state: 0, log, *SPACES, gamma=1)


def test_values_by_hand():
    assert on_line(lambda state: 0).value == pytest.approx(1 + 0.5 * 2)
    assert on_line(lambda state: state).value == pytest.approx(1 + 0.5 * 20)
    assert on_line(lambda state: state, starts=[1]).value == pytest.approx(20)


@pytest.mark.parametrize("order", [[0, 2, 1, 3], [3, 1, 2, 0]], ids=["lanes", "shuffled"])
def test_start_states_are_found_in_a_log_that_is_out_of_order(order):
    known = LINE[np.array(order)]
    assert on_line(lambda state: 0, known).starts == 2
    bare = Transitions(known.observations, known.actions, known.rewards, [1] * 4, known.terminated)
    with pytest.warns(UserWarning, match="not one episode after another"):
        estimate = on_line(lambda state: 0, bare)
    assert (estimate.value, estimate.starts) == (pytest.approx(2), 2)


@pytest.mark.parametrize("starts", [[4], [False] * 4, [0.5], []])
def test_starts_must_be_rows(starts):
    with pytest.raises(ValueError, match="starts must pick some of the batch's 4 rows"):
        on_line(lambda state: 0, starts=starts)


def test_an_action_that_was_never_logged_there_is_reported():
    with pytest.warns(UserWarning, match="the log has no data"):
        on_line(lambda state: 1, LINE[:3])


def test_the_policy_is_given_the_masks():
    class LastLegal:
        def act(self, observation, mask):
            return mask.nonzero()[0][-1]

    here, there = [[1, 1], [1, 0]] * 2, [[1, 0], [0, 0]] * 2
    masked = replace(LINE, action_masks=here, next_action_masks=there)
    assert on_line(LastLegal(), masked).value == pytest.approx(10 + 0.5 * 2)


def test_large_values_are_printed_with_the_digits_that_tell_them_apart():
    assert str(Interval(29_954_300.2, 29_951_000.0, 29_957_600.4)) == (
        "29,954,300 (29,951,000 to 29,957,600)"
    )
    assert str(Interval(0.123456, -1.5, 12.3456)) == "0.1235 (-1.5 to 12.35)"


def test_one_of_a_hundred_actions_is_valued_closely():
    rng, n = np.random.default_rng(0), 6000
    x, actions = rng.normal(size=(n, 1)), rng.integers(100, size=n)
    rewards = x[:, 0] + actions % 2 + rng.normal(0, 0.1, n)  # Neighbouring numbers are unlike.
    log = Transitions(x, actions, rewards, x, np.ones(n, bool))
    spaces = Box(-np.inf, np.inf, (1,), np.float64), Discrete(100)
    estimate = estimate_value(lambda state: 41, log, *spaces)
    assert estimate.value == pytest.approx(1 + x.mean(), abs=0.1)
    assert estimate.high - estimate.low < 0.2
