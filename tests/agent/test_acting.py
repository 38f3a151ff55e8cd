"""`act`, `q_values` and `predict`, and the errors that a user of the agent meets."""

from dataclasses import replace

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple
from gymnasium.vector.utils import concatenate, create_empty_array

from sparse_lspi import LSPI, Iteration, Transitions, collect, evaluate
from sparse_lspi.data.spaces import flatten
from sparse_lspi.features import RBF, Fourier, Identity, Polynomial, RandomFeatures, TileCoding

BRIEF = {"iteration": Iteration(max_iterations=2), "seed": 0}


@pytest.fixture(scope="module")
def batch():
    return collect("CartPole-v1", 200, seed=0)


@pytest.fixture(scope="module")
def agent(batch):
    return LSPI("CartPole-v1", Polynomial(1), **BRIEF).fit(batch)


@pytest.mark.parametrize(
    ("observations", "actions"),
    [
        (Box(-1, 1, (2, 2)), Discrete(3, start=1)),
        (Discrete(4), Box(-1, 1, (1,))),
        (Dict(b=Discrete(3), a=Box(0, 1, (2,))), MultiDiscrete([2, 3])),
        (Tuple([Discrete(2), Discrete(3)]), Discrete(2)),
    ],
    ids=str,
)
def test_predict_takes_one_observation_or_a_vector_environments_stack(observations, actions):
    observations.seed(0), actions.seed(0)
    seen, taken = ([space.sample() for _ in range(40)] for space in (observations, actions))
    rewards = [np.sin(flatten(s).sum() + np.sum(a)) for s, a in zip(seen, taken, strict=True)]
    agent = LSPI.from_spaces(observations, actions, evaluator="lstd", **BRIEF)
    agent.fit(Transitions(seen, taken, rewards, seen, np.ones(40)))
    expected = [agent.act(one) for one in seen]
    assert all(action in actions for action in expected)
    assert len(np.unique(expected, axis=0)) > 1
    stack = concatenate(observations, seen, create_empty_array(observations, 40))
    for given in (stack, seen):
        # The call that Stable-Baselines3's evaluate_policy makes.
        found, state = agent.predict(given, state=None, episode_start=[1] * 40, deterministic=True)
        # A continuous action is computed in single precision, by another routine for a stack.
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5)
        assert state is None
    np.testing.assert_array_equal(agent.predict(seen[0])[0], expected[0], strict=True)


def test_every_way_of_acting_obeys_a_mask(agent, batch):
    seen, only = batch.observations[:2], np.eye(2)
    assert [agent.act(seen[0], mask) for mask in only] == [0, 1]
    assert [agent.predict(seen[0], action_masks=mask)[0] for mask in only] == [0, 1]
    assert agent.predict(seen, action_masks=only)[0].tolist() == [0, 1]


def test_the_action_is_the_one_with_the_greatest_q(agent, batch):
    assert all(agent.act(seen) == agent.q_values(seen).argmax() for seen in batch.observations)


@pytest.mark.parametrize(
    "basis", [Identity(), RBF(5), Fourier(1), RandomFeatures(5), Polynomial(2), TileCoding(2, 2)]
)
def test_nan_never_yields_an_action(basis, batch):
    agent = LSPI("CartPole-v1", basis, **BRIEF).fit(batch)
    seen = np.array([0, np.nan, 0, 0])
    for call in (agent.act, agent.q_values, lambda seen: agent.predict(seen[None])):
        with pytest.raises(ValueError, match=r"observation.* NaN"):
            call(seen)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda agent: agent.act([0, 0, 0]), r"shape \(3,\), but .* shape \(4,\)"),
        (lambda agent: agent.act(None), "must be made of numbers"),
        (lambda agent: agent.act([0] * 4, [0, 0]), "allows no action"),
        (lambda agent: agent.act([0] * 4, [1, 1, 1]), "3 entries, but there are 2 actions"),
        (lambda agent: agent.predict(np.zeros((2, 3))), r"has the shape \(3,\)"),
        (lambda agent: evaluate(agent, "Acrobot-v1"), "was made for the spaces"),
    ],
)
def test_mismatched_input_is_explained(agent, misuse, message):
    with pytest.raises(ValueError, match=message):
        misuse(agent)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (dict.fromkeys(["observations", "next_observations"], np.ones((200, 3))), r"shape \(3,\)"),
        ({"actions": np.arange(200)}, "actions row 2 is 2"),
        ({"next_action_masks": np.ones((200, 3))}, "next_action_masks.* 3 entries.* 2 actions"),
    ],
)
def test_a_mismatched_batch_is_refused_and_the_policy_is_kept(agent, batch, change, message):
    before = agent.weights.copy()
    with pytest.raises(ValueError, match=message):
        agent.fit(replace(batch, **change))
    np.testing.assert_array_equal(agent.weights, before)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: LSPI("CartPol-v1"), "CartPol.*Did you mean: `CartPole`"),
        (lambda: LSPI("CartPole-v1", evaluator="l1pbr"), "did you mean 'l1-pbr'"),
        (lambda: LSPI("CartPole-v1", gamma=1.5), "gamma must lie between 0 and 1"),
        (lambda: LSPI("CartPole-v1", gamma=np.nan), "gamma must lie between 0 and 1"),
        (lambda: LSPI("CartPole-v1").act([0] * 4), "call learn or fit first"),
        (lambda: LSPI("CartPole-v1").learn(0), "steps must be"),
        (lambda: LSPI.from_spaces(Discrete(2), Discrete(2)).learn(10), "has no environment"),
        (lambda: LSPI.from_spaces(Discrete(2), Box(0, np.inf, (8,))), "needs finite bounds"),
    ],
)
def test_a_mistake_in_setting_up_is_explained(misuse, message):
    with pytest.raises(ValueError, match=message):
        misuse()
