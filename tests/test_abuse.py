"""No space and no batch gives NaN weights, a hang or an unexplained error."""

from dataclasses import replace

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from sparse_lspi import LSPI, Iteration, Transitions
from sparse_lspi.data.actions import Actions
from sparse_lspi.evaluators import EVALUATORS
from sparse_lspi.features import RBF, Fourier, Identity, Polynomial, RandomFeatures, TileCoding

pytestmark = pytest.mark.filterwarnings("ignore:the reward never varies")

BRIEF = Iteration(max_iterations=4)
sizes, starts = st.integers(1, 4), st.integers(-3, 3)
discrete = st.builds(spaces.Discrete, sizes, start=starts)
multi_discrete = st.lists(st.tuples(sizes, starts), min_size=1, max_size=2).map(
    lambda parts: spaces.MultiDiscrete([n for n, _ in parts], start=[start for _, start in parts])
)
shapes = st.sampled_from([(), (1,), (2,), (2, 1)])
boxes = st.builds(
    lambda kind, shape: spaces.Box(kind[0], kind[1], shape, kind[2]),
    st.sampled_from(
        [
            (-1, 1, np.float32),
            (-np.inf, np.inf, np.float64),
            (-1e30, 1e30, np.float32),
            (1e9, 1e9 + 1, np.float64),
            (0, 1e-20, np.float64),
            (0, 6e4, np.float16),
            (2, 2, np.float32),
            (0, 255, np.uint8),
            (-128, 127, np.int8),
            (0, 1, bool),
        ]
    ),
    shapes,
)
observation_spaces = st.recursive(
    boxes | discrete | multi_discrete | st.builds(spaces.MultiBinary, sizes),
    lambda parts: (
        st.lists(parts, min_size=1, max_size=2).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from(["b", "a", "é %d"]), parts, min_size=1).map(spaces.Dict)
    ),
    max_leaves=3,
)
action_spaces = discrete | multi_discrete | st.builds(spaces.Box, st.just(-1), st.just(2), shapes)
bases = st.sampled_from(
    [
        None,
        Identity(),
        RBF(5),
        Polynomial(2),
        RandomFeatures(5),
        Fourier(1, interactions=1),
        TileCoding(2, 2, interactions=1),
    ]
)


@st.composite
def logs(draw):
    """Spaces, some observations, and a batch of them with any rewards, endings and masks."""
    observation_space, action_space = draw(observation_spaces), draw(action_spaces)
    n, seed = draw(st.sampled_from([40, 1, 2, 7])), draw(st.integers(0, 99))
    rng, actions = np.random.default_rng(seed), Actions(action_space)
    observation_space.seed(seed)
    seen = [observation_space.sample() for _ in range(n + 1)]
    masks = rng.random((2, n, actions.size)) < 0.6 if draw(st.booleans()) else (None, None)
    batch = Transitions(
        seen[:-1],
        rng.choice(actions.table, n),
        rng.normal(size=n) * draw(st.sampled_from([1, 0, 1e-12, 1e12])),
        seen[1:],
        rng.random(n) < draw(st.sampled_from([0.2, 0, 1])),
        None,
        *masks,
    )
    return observation_space, action_space, seen, batch


@settings(max_examples=100, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
@given(logs(), bases, st.sampled_from([0.9, 0, 1]))
def test_any_log_gives_an_agent_that_acts_and_loads(tmp_path_factory, log, basis, gamma):
    observation_space, action_space, seen, batch = log
    agent = LSPI.from_spaces(observation_space, action_space, basis, None, gamma, BRIEF, seed=0)
    agent.fit(batch).save(path := tmp_path_factory.getbasetemp() / "any.npz")
    assert np.isfinite(agent.weights).all()
    assert all(np.isfinite(feature.importance) for feature in agent.selected_features())
    loaded = LSPI.load(path)
    for observation in (seen[0], seen[-1], observation_space.sample()):
        assert np.isfinite(agent.q_values(observation)).all()
        assert agent.act(observation) in action_space
        np.testing.assert_array_equal(loaded.act(observation), agent.act(observation))


def bandit(n=400):
    """One step, in which action 1 pays x and action 0 pays nothing."""
    rng = np.random.default_rng(0)
    x, actions = rng.uniform(-1, 1, (n, 1)), rng.integers(2, size=n)
    return Transitions(x, actions, x[:, 0] * actions, x[::-1], np.ones(n))


def fitted(batch, features=None, evaluator=None, actions=2, **keywords):
    both = spaces.Box(-1, 1, (1,)), spaces.Discrete(actions)
    keywords = {"iteration": BRIEF, "seed": 0} | keywords
    return LSPI.from_spaces(*both, features, evaluator, **keywords).fit(batch)


def assert_solved(agent, unit=1.0):
    q = np.array([agent.q_values([-0.5]), agent.q_values([0.5])]) / unit
    np.testing.assert_allclose(q, [[0, -0.5], [0, 0.5]], atol=0.15)


# A gap would put a kink in these values, which are otherwise exactly linear.
CONVERGED = {"iteration": Iteration(gap=0.0, max_iterations=30)}


@pytest.mark.parametrize("evaluator", EVALUATORS)
def test_every_evaluator_takes_one_transition(evaluator):
    agent = fitted(Transitions([[0.3]], [1], [-2.0], [[0.3]], [True]), evaluator=evaluator)
    assert agent.act([0.3]) == 1 and -2.001 < agent.q_values([0.3])[1] <= 0


def test_one_action():
    batch = bandit()
    agent = fitted(replace(batch, actions=np.zeros(400), rewards=batch.observations), actions=1)
    assert agent.act([0.5]) == 0 and agent.q_values([0.5]) == pytest.approx([0.5], abs=0.05)


def test_an_action_that_was_never_taken_is_not_preferred():
    batch = bandit()
    agent = fitted(replace(batch, rewards=batch.rewards - 5), actions=3)
    assert [agent.act([-0.5]), agent.act([0.5])] == [0, 1]


@pytest.mark.parametrize("iteration", [CONVERGED["iteration"], Iteration.textbook()])
def test_constant_zero_and_duplicate_features(iteration):
    def phi(x):
        return [0, 7, 7, x[0], x[0], -1e9 * x[0], 1e-9 * x[0]]

    assert_solved(fitted(bandit(), phi, iteration=iteration))


@pytest.mark.parametrize("constant", [0.0, 3.0])
def test_features_that_never_vary(constant):
    batch = bandit()
    agent = fitted(replace(batch, rewards=batch.actions), lambda x: [constant] * 2, **CONVERGED)
    assert agent.q_values([0.0]) == pytest.approx([0, constant / 3], abs=0.05)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_unit_of_reward_does_not_matter(unit):
    batch = bandit()
    assert_solved(
        fitted(replace(batch, rewards=unit * batch.rewards), Polynomial(2), **CONVERGED), unit
    )


def test_without_a_future_q_is_the_reward():
    endless = replace(bandit(), terminated=np.zeros(400))
    assert_solved(fitted(endless, Polynomial(2), gamma=0, **CONVERGED))


def test_without_discounting_q_counts_the_steps_left():
    here, actions = np.tile(np.indices((4, 2)).reshape(2, -1), 100)
    batch = Transitions(here, actions, -np.ones(800), here + actions, here + actions == 4)
    agent = LSPI.from_spaces(spaces.Discrete(5), spaces.Discrete(2), gamma=1, seed=0).fit(batch)
    assert agent.q_values(0) == pytest.approx([-5, -4], abs=0.1)


def test_an_infinite_return_stops_with_finite_weights_and_does_not_claim_to_have_converged():
    batch = bandit()
    endless = replace(batch, rewards=batch.rewards + 2, terminated=np.zeros(400))
    agent = fitted(endless, Polynomial(1), gamma=1, **CONVERGED)
    assert np.isfinite(agent.weights).all() and agent.stop_reason != "converged"
