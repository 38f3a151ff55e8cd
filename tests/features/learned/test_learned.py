"""The learned basis, on small tasks that Gaussians or a grid of actions cannot do."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

from sparse_lspi import LSPI, Iteration, Transitions, collect, evaluate
from sparse_lspi.data.spaces import Coordinates
from sparse_lspi.envs import ActionRows
from sparse_lspi.evaluators import EVALUATORS, Estimate
from sparse_lspi.features import Concatenate, Learned, Polynomial
from sparse_lspi.features.layouts.layout import basis_of
from sparse_lspi.features.learned.basis import _rescaled
from sparse_lspi.features.learned.inputs import Inputs

SMALL = Learned(units=32)


class OneStep(gymnasium.Env):
    """Draws an observation from its space, and pays for the action once."""

    def __init__(self, observations, actions, pay, mask=None):
        self.observation_space, self.action_space, self.pay = observations, actions, pay
        self.info = {} if mask is None else {"action_mask": mask}

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.observation_space.seed(seed)
        self.seen = self.observation_space.sample()
        return self.seen, self.info

    def step(self, action):
        assert action in self.action_space
        return self.seen, self.pay(self.seen, action), True, False, self.info


class Catch(gymnasium.Env):
    """A ball falls down a column, and a paddle must get under it."""

    action_space = Discrete(3)

    def __init__(self, channels_first=False):
        self.axes = (2, 0, 1) if channels_first else (0, 1, 2)
        self.observation_space = Box(0, 1, np.zeros((7, 7, 2)).transpose(self.axes).shape, bool)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row, (self.ball, self.paddle) = 0, self.np_random.integers(7, size=2)
        return self.picture(), {}

    def step(self, action):
        self.row, self.paddle = self.row + 1, min(max(self.paddle + action - 1, 0), 6)
        ended = self.row == 6
        return self.picture(), float(ended and self.ball == self.paddle), ended, False, {}

    def picture(self):
        grid = np.zeros((7, 7, 2), bool)
        grid[self.row, self.ball, 0] = grid[6, self.paddle, 1] = True
        return grid.transpose(self.axes)


def aim(dimensions):
    weights = np.linspace(-0.7, 0.7, dimensions + 1)[:-1]
    return OneStep(
        Box(-1, 1, (2,)),
        Box(-1, 1, (dimensions,)),
        lambda x, a: -float(np.mean((a - weights * x[0]) ** 2)),
    )


@pytest.mark.parametrize(("dimensions", "steps", "error"), [(1, 1500, 0.002), (8, 3000, 0.01)])
def test_box_actions_are_chosen_finely(dimensions, steps, error):
    agent = LSPI(aim(dimensions), SMALL if dimensions > 1 else None, seed=0).learn(steps)
    assert agent.choices.factored and agent.choices.basis == "learned"
    assert evaluate(agent, aim(dimensions), 100, seed=1).mean > -error


def test_weights_do_not_grow_with_the_actions():
    agents = [LSPI(aim(d), Learned(8), seed=0).learn(50) for d in (1, 20)]
    assert agents[0].weights.shape == agents[1].weights.shape


def test_a_fixed_basis_has_weights_for_each_component_and_a_grid_keeps_its_meaning():
    agent = LSPI(aim(6), Polynomial(2), "lstd", seed=0).learn(1500)
    assert agent.weights.size == 6 * (1 + 2 * 6)
    assert evaluate(agent, aim(6), 50, seed=1).mean > -1e-6
    on_grid = LSPI(aim(1), seed=0, action_grid=5).learn(600)
    assert on_grid.act([-0.7, 0.0]).tolist() == [0.5] and len(on_grid.q_values([0, 0])) == 5


def test_q_values_are_given_for_any_box_actions():
    agent = LSPI(aim(1), Polynomial(2), "lstd", seed=0, action_grid=None)
    assert not agent.learn(600).choices.factored
    agent = LSPI(aim(5), Polynomial(2), "lstd", seed=0).learn(1500)
    values = agent.q_values([0.0, 0.0], actions=[[0.0] * 5, [0.5] * 5])
    np.testing.assert_allclose(values, [0.0, -0.25], atol=1e-3)


def test_an_integer_box_gets_whole_numbers():
    env = OneStep(
        Discrete(3), Box(0, 40, (2,), np.int16), lambda s, a: -np.sum((a - 10 * s - 7) ** 2)
    )
    agent = LSPI(env, SMALL, seed=0).learn(2500)
    assert np.abs([agent.act(s) - 10 * s - 7 for s in range(3)]).max() <= 1


def test_a_large_multidiscrete_space_is_learned_within_its_masks():
    mask = np.tile([1, 1, 1, 0], 6).astype(np.int8)

    def pay(x, action):
        assert action.max() < 3
        return float(np.sum(action == (2 if x[0] > 0 else 0)))

    env = OneStep(Box(-1, 1, (1,)), MultiDiscrete([4] * 6), pay, mask)
    agent = LSPI(env, SMALL, seed=0).learn(2000)
    assert (agent.act([0.7], mask).tolist(), agent.act([-0.7], mask).tolist()) == ([2] * 6, [0] * 6)


def test_it_learns_on_rows_for_each_action():
    rows = ActionRows(-1, 1, (4, 2), ["a", "b"])
    env = OneStep(rows, Discrete(4), lambda x, a: float(x[a, 0] * x[a, 1]))
    agent = LSPI(env, SMALL, seed=0).learn(2000)
    x = np.array([[0.9, -0.9], [0.1, 0.9], [-0.8, -0.8], [0.9, 0.0]])
    assert agent.act(x) == 2 and agent.act(x, [1, 1, 0, 1]) in (1, 3)


@pytest.mark.parametrize("channels_first", [False, True])
def test_a_grid_is_read_by_where_its_objects_lie(channels_first):
    agent = LSPI(Catch(channels_first), SMALL, gamma=0.9, seed=0).learn(3000)
    assert evaluate(agent, Catch(channels_first), 50, seed=1).mean > 0.9


def test_the_same_offset_gives_the_same_flags_anywhere_on_a_grid():
    space = Dict(grid=Box(0, 9, (4, 5), np.uint8), hunger=Box(0, 1, (1,)))
    x = np.zeros((3, 21))
    x[0, [0, 6]] = x[1, [13, 19]] = x[2, [13, 12]] = 4, 7
    inputs = Inputs.of(x, Coordinates.of(space))
    flags = inputs.portable(x)[:, -14:]
    assert inputs.numbers.tolist() == [20]
    assert flags[0].tolist() == flags[1].tolist() != flags[2].tolist()


def test_new_scales_keep_what_the_network_has_learned():
    problem = LSPI("CartPole-v1", Learned(16, updates=1e-9), seed=0).problem
    batch = collect("CartPole-v1", 2000, seed=0)
    before = problem.place_features([batch[:1000]])
    units, x = basis_of(before), batch.observations[:1000]
    after = _rescaled(units, x, Inputs.of(3 * batch.observations + 1, problem.coordinates), 2000)
    np.testing.assert_allclose(after.transform(x), units.transform(x), atol=0.05)


@pytest.fixture(scope="module")
def placed():
    batch = collect("CartPole-v1", 600, seed=0)
    problem = LSPI("CartPole-v1", Learned(8), seed=0).problem
    return batch, problem.place_features([batch])


def test_the_products_are_the_arranged_weights_and_start_as_the_network(placed):
    batch, layout = placed
    features, table = layout.features, layout.design(batch.observations)
    weights = np.random.default_rng(0).normal(size=features.size)
    taken = table.q_values(weights)[np.arange(600), batch.actions]
    np.testing.assert_allclose(table.rows(slice(None), batch.actions) @ weights, taken, atol=1e-9)
    own = features.code.value(table.matrix @ features.state.head, batch.actions)
    np.testing.assert_allclose(table.at(batch.actions, features.start), own, atol=1e-9)


@pytest.mark.parametrize("name", EVALUATORS)
def test_every_evaluator_takes_it(placed, name):
    batch, layout = placed
    brief = Iteration(max_iterations=2)
    agent = LSPI("CartPole-v1", basis_of(layout), name, iteration=brief, seed=0).fit(batch)
    assert 1 < agent.q_values(batch.observations[0]).max() <= 100


def test_the_weights_played_are_the_evaluators():
    class Nothing:
        def solve(self, system, start=None):
            return Estimate(np.zeros(system.size))

    agent = LSPI("CartPole-v1", Learned(8), Nothing(), seed=0).learn(600)
    assert not agent.q_values([0.0, 0.0, 0.1, 0.5]).any()


@pytest.mark.parametrize("basis", [Learned(8), Concatenate([Learned(8), Polynomial(1)])], ids=str)
def test_it_is_saved_and_learns_on(basis, tmp_path):
    agent = LSPI("Pendulum-v1", basis, seed=0).learn(700)
    agent.save_checkpoint(tmp_path / "agent.npz")
    loaded, seen = LSPI.load(tmp_path / "agent.npz"), agent.batch.observations
    np.testing.assert_array_equal(loaded.act_many(seen), agent.act_many(seen))
    np.testing.assert_array_equal(loaded.learn(500).weights, agent.learn(500).weights)


def test_noisy_rewards_leave_the_units_out():
    rng = np.random.default_rng(0)
    x, actions = rng.normal(size=(3001, 8)), rng.integers(2, size=3000)
    batch = Transitions(x[:-1], actions, rng.normal(size=3000), x[1:], np.zeros(3000, bool))
    basis = Learned(units=32, trace=0.8)
    agent = LSPI.from_spaces(Box(-9, 9, (8,)), Discrete(2), basis, gamma=0.5, seed=0).fit(batch)
    assert len(agent.selected_features()) <= 6
