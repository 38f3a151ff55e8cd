import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from sparse_lspi import LSPI, Iteration, Transitions
from sparse_lspi.agent.fingerprint import Fingerprint
from sparse_lspi.agent.logger import range_support

LINE = Box(0, 1, (1,), np.float64)
PROBES = np.array([[0.1], [0.3], [0.7], [0.9]])


def trap(randomness, n=2000):
    """The logger takes action 1 above a half. Its rewards suggest that it would pay below too."""
    rng = np.random.default_rng(0)
    x = rng.random(n)
    taken = np.where(rng.random(n) < randomness, rng.integers(2, size=n), x > 0.5)
    rewards = np.where(taken, 3 - x, x) + rng.normal(0, 0.1, n)
    return Transitions(x[:, None], taken, rewards, None, np.ones(n))


def fitted(batch, space=LINE, **settings):
    return LSPI.from_spaces(space, Discrete(2), seed=0, **settings).fit(batch)


def test_a_policy_keeps_to_a_logger_that_never_tried_anything_else(tmp_path):
    fitted(trap(0)).save(tmp_path / "agent.npz")
    agent = LSPI.load(tmp_path / "agent.npz")
    assert agent.act_many(PROBES).tolist() == [agent.act(x) for x in PROBES] == [0, 0, 1, 1]
    assert [agent.q_values(x).argmax() for x in PROBES] == [0, 0, 1, 1]
    assert agent.act(PROBES[0], mask=[False, True]) == 1


def test_a_little_randomness_lets_it_depart():
    assert fitted(trap(0.1)).act_many(PROBES).tolist() == [1, 1, 1, 1]


def test_the_textbook_loop_is_not_held_back():
    agent = fitted(trap(0), features=lambda x: [1, x[0]], iteration=Iteration.textbook())
    assert agent.act_many(PROBES).tolist() == [1, 1, 1, 1]


def test_a_random_log_restricts_nothing():
    assert fitted(trap(1))._chosen.q.support is None


@pytest.mark.parametrize(("tries", "choice"), [(1, 0), (100, 1)])
def test_in_a_table_a_small_lead_needs_many_rows(tries, choice):
    taken = np.repeat([0, 1], [1000, tries])
    rewards = np.append(np.tile([-1, 1], 500), np.full(tries, 0.2))
    batch = Transitions(0 * taken, taken, rewards, None, np.ones(len(taken)))
    assert fitted(batch, Discrete(1), evaluator="lstd").act(0) == choice


def test_q_values_stay_within_what_the_rewards_allow():
    batch = trap(1)
    values = fitted(batch, features=lambda x: [1, x[0]]).q_values([-50.0])
    assert values.tolist() == [batch.rewards.min(), batch.rewards.max()]


def test_the_range_of_an_amount_follows_the_logger():
    rng = np.random.default_rng(0)
    x, doses = rng.random((2000, 1)), Box(-5, 5, (1,))
    low, high = range_support(doses, x, 3 * x + rng.uniform(-1, 0.5, x.shape), rng).portable_range(
        PROBES
    )
    np.testing.assert_allclose(np.hstack([low, high]), 3 * PROBES + [-1, 0.5], atol=0.2)
    assert range_support(doses, x, rng.uniform(-5, 5, x.shape), rng) is None


def test_a_log_is_recognised_in_any_order_and_in_part():
    batch = trap(1)
    fingerprint = Fingerprint.of(batch[:1000])
    assert all(fingerprint.recognises(part) for part in (batch[999::-1], batch[:300], batch))
    assert not fingerprint.recognises(batch[1000:])
