import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import TransformReward

from sparse_lspi.envs import GaussianNoise
from sparse_lspi.envs.chains import ChainWalk, TwoState
from sparse_lspi.envs.model import Model, has_model


def value_iteration(env, gamma, sweeps):
    table = env.unwrapped.P
    q = np.zeros((len(table), env.action_space.n))
    for _ in range(sweeps):
        v = q.max(axis=1)
        for s, a in np.ndindex(q.shape):
            q[s, a] = sum(p * (r + (0 if end else gamma * v[t])) for p, t, r, end in table[s][a])
    return q


class Rule:
    def __init__(self, choose):
        self.act = lambda observation, mask=None: choose(observation, mask)


@pytest.mark.parametrize("name", ["FrozenLake-v1", "CliffWalking-v1", "sparse_lspi/ChainWalk4-v0"])
def test_optimal_q_agrees_with_plain_value_iteration(name):
    env = gymnasium.make(name)
    np.testing.assert_allclose(Model(env).optimal_q(0.8), value_iteration(env, 0.8, 120), atol=1e-8)


def test_the_cliff_ends_at_its_goal():
    model = Model(gymnasium.make("CliffWalking-v1"))
    assert model.start @ model.optimal_values(1.0) == pytest.approx(-13)


def test_repeated_next_states_add_up():
    # Sliding left or up from the corner both stay there.
    assert Model(gymnasium.make("FrozenLake-v1")).transitions[0, 0] == pytest.approx(2 / 3)


def test_taxi_is_solved_within_its_masks():
    model = Model(gymnasium.make("Taxi-v4"))
    assert np.array_equal(np.isfinite(model.optimal_q(0.99)), model.masks)
    assert not model.masks.all()
    assert model.start @ model.optimal_values(1.0) == pytest.approx(7.93)
    first_legal = Rule(lambda _, mask: mask.argmax())
    assert model.start @ model.values(first_legal, 0.9) == pytest.approx(-10)
    with pytest.raises(ValueError, match="legal"):
        model.values(Rule(lambda *_: 5), 0.9)


def test_agents_actions_and_tables_are_the_same_policy():
    model = Model(ChainWalk(6))
    actions = np.array([0, 0, 1, 0, 1, 1])
    expected = model.values(actions, 0.9)
    np.testing.assert_allclose(model.values(np.eye(2)[actions], 0.9), expected)
    np.testing.assert_allclose(model.values(Rule(lambda s, _: actions[s]), 0.9), expected)


def test_an_agent_that_follows_the_noise_acts_at_random():
    env = GaussianNoise(ChainWalk(rbfs=5), 3)
    env.reset(seed=0)
    table = Model(env).probabilities(Rule(lambda seen, _: int(seen[-1] > 0)))
    assert np.abs(table - 0.5).max() < 0.2


def test_optimality_is_below_one_for_worse_policies_whatever_the_sign():
    chain, cliff = Model(ChainWalk()), Model(gymnasium.make("CliffWalking-v1"))
    assert chain.optimality(np.repeat([0, 1], 10), 0.9) == pytest.approx(1)
    left = np.zeros(20)
    ratio = chain.values(left, 0.9).sum() / chain.optimal_values(0.9).sum()
    assert chain.optimality(left, 0.9) == pytest.approx(ratio)
    best = (1 - 0.9**13) / 0.1
    assert cliff.optimality(np.zeros(48), 0.9) == pytest.approx(1 - (10 - best) / best)


def test_what_has_no_exact_value_is_refused():
    assert not has_model(gymnasium.make("CartPole-v1"))
    with pytest.raises(ValueError, match="no exact model"):
        Model(gymnasium.make("CartPole-v1"))
    with pytest.raises(ValueError, match="TransformReward"):
        Model(TransformReward(TwoState(), abs))
    with pytest.raises(ValueError, match="never ends"):
        Model(TwoState()).optimal_values(1.0)
    with pytest.raises(ValueError, match="each of the 2 states"):
        Model(TwoState()).values(np.zeros(3), 0.9)
    leaky = TwoState()
    leaky.P[1][0] = [(0.5, 1, 0.0, False)]
    with pytest.raises(ValueError, match=r"P\[1\]\[0\] sum to 0.5"):
        Model(leaky)
