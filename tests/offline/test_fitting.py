import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from sparse_lspi import LSPI, Iteration, Transitions, collect, evaluate
from sparse_lspi.data.environments import make_env
from sparse_lspi.features import Polynomial
from sparse_lspi.offline.fingerprint import Fingerprint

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
    batch = trap(1)
    turning = batch.with_arrays(rewards=batch.actions * (batch.observations[:, 0] - 0.5))
    assert fitted(turning).iterate.q.support is None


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


def test_an_amount_goes_only_as_far_as_the_logger_did():
    rng = np.random.default_rng(0)
    x = rng.random((2000, 1))
    doses = 3 * x + rng.uniform(-1, 0.5, x.shape)
    batch = Transitions(x, doses, doses[:, 0], None, np.ones(2000))
    agent = LSPI.from_spaces(LINE, Box(-5, 5, (1,)), seed=0).fit(batch)
    np.testing.assert_allclose(agent.act_many(PROBES), 3 * PROBES + 0.35, atol=0.2)


def test_each_component_of_a_large_action_has_its_own_support(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.random((2000, 1))
    taken = np.column_stack([rng.integers(9, size=2000), 2 + (x > 0.5)])
    batch = Transitions(x, taken, (taken[:, 0] == 4) - 10.0 * (x[:, 0] > 0.5), None, np.ones(2000))
    LSPI.from_spaces(LINE, MultiDiscrete([9, 9]), seed=0).fit(batch).save(tmp_path / "agent.npz")
    agent = LSPI.load(tmp_path / "agent.npz")
    assert agent.act_many(PROBES)[:, 1].tolist() == [2, 2, 3, 3]


def test_a_basis_too_small_for_the_values_does_not_spoil_a_good_logger():
    env, rng = make_env("MountainCar-v0"), np.random.default_rng(0)
    batch = collect(
        env, 4000, lambda x: rng.integers(3) if rng.random() < 0.1 else 2 * (x[1] >= 0), seed=0
    )
    agent = LSPI(env, Polynomial(1), seed=0).fit(batch)
    assert evaluate(agent, env, episodes=3, seed=0).mean > -130


def test_a_log_is_recognised_in_any_order_and_in_part():
    batch = trap(1)
    fingerprint = Fingerprint.of(batch[:1000])
    assert all(fingerprint.recognises(part) for part in (batch[999::-1], batch[:300], batch))
    assert not fingerprint.recognises(batch[1000:])
