"""Tuple and Dict actions."""

import runpy

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from gymnasium.vector import SyncVectorEnv

from sparse_lspi import LSPI, Transitions, collect, evaluate, export, simplify
from sparse_lspi.data.actions import Actions, actions_for
from sparse_lspi.data.factored import FactoredActions
from sparse_lspi.envs.labelled import Labels
from sparse_lspi.features import Polynomial

SPACES = [
    Tuple([Discrete(3, start=1), MultiBinary(2)]),
    Tuple([MultiDiscrete([5, 6]), Discrete(7)]),
    Dict(b=Box(-1, 1, (2,)), a=Box(0, 9, (), np.int64)),
    Dict(z=Labels(["u", "v"]), a=Tuple([Box(0, 2, (2, 2)), Discrete(4)])),
]


class Shop(gymnasium.Env):
    """The best offer and price follow the observation. Offer 2 pays most, but is masked."""

    observation_space = Box(-1, 1, (2,))
    action_space = Dict(price=Box(0, 10, (1,)), offer=Discrete(3))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        return self.x, {"action_mask": {"offer": np.int8([1, 1, 0]), "price": None}}

    def step(self, action):
        assert action in self.action_space and action["offer"] != 2
        miss = action["price"][0] - 5 - 3 * self.x[1]
        reward = (2 * action["offer"] - 1) * self.x[0] - miss**2 / 10
        observation, info = self.reset()
        return observation, float(reward), True, False, info


@pytest.mark.parametrize("grid", [None, 2])
@pytest.mark.parametrize("space", SPACES)
def test_indices_stand_for_members_of_the_space(space, grid):
    actions = actions_for(space, grid)
    indices = actions.draw_many(np.random.default_rng(0), 20)
    each = [actions.action(index) for index in indices]
    assert all(action in space for action in each)
    for stack in (each, actions.actions(indices), actions.form.nested(actions.actions(indices))):
        np.testing.assert_allclose(actions.indices(stack), indices, atol=1e-6)
    assert [actions.fits(other) for other in SPACES] == [other is space for other in SPACES]


def test_few_categories_are_listed():
    assert [type(actions_for(space)) for space in SPACES] == [Actions, *[FactoredActions] * 3]


@pytest.mark.parametrize("grid", [None, 2])
def test_a_mask_has_the_form_of_the_action_or_lies_end_to_end(grid):
    actions = actions_for(SPACES[3], grid)
    forms = [
        {"z": [0, 1], "a": (None, np.int8([1, 0, 0, 1]))},
        {"a": {1: [1, 0, 0, 1]}, "z": [False, True]},
        [1, 0, 0, 1, 0, 1],
    ]
    masks = actions.masks(forms * 20)
    drawn = actions.form.nested(
        actions.actions(actions.draw_many(np.random.default_rng(0), 60, masks))
    )
    assert {*drawn["z"]} == {"v"} and {*drawn["a"][1]} == {0, 3}
    assert actions.mask({"z": None}).all()
    with pytest.raises(ValueError, match="'y', which is no part of the action"):
        actions.mask({"y": [1, 1]})


def test_logged_actions_may_be_dicts():
    logged = [{"price": [2.5], "offer": 1}, {"offer": 0, "price": [5.0]}]
    batch = Transitions(np.zeros((2, 2)), logged, [0, 0], None, [1, 1])
    assert actions_for(Shop.action_space).indices(batch.actions).tolist() == [[1, 0.25], [0, 0.5]]


def test_a_rule_plays_in_either_kind_of_environment():
    def rule(x):
        return {"offer": int(x[0] > 0), "price": 5 + 3 * x[1:]}

    for env in (Shop(), SyncVectorEnv([Shop] * 2)):
        batch = collect(env, 20, rule, seed=0)
        np.testing.assert_allclose(batch.rewards, np.abs(batch.observations[:, 0]), atol=1e-6)
        assert (batch.actions[:, 0] == (batch.observations[:, 0] > 0)).all()


@pytest.mark.parametrize(
    ("make", "features"), [(Shop, None), (lambda: SyncVectorEnv([Shop] * 2), Polynomial(2))]
)
def test_an_agent_learns_a_category_and_an_amount(make, features, tmp_path):
    agent = LSPI(make(), features, seed=0).learn(1000)
    assert evaluate(agent, Shop(), episodes=200, seed=0).mean > 0.4  # Of 0.5; random play has -1.1.
    agent.save(tmp_path / "agent.npz")
    players = [agent.act, LSPI.load(tmp_path / "agent.npz").act]
    if features is None:
        export(agent, tmp_path / "policy.py")
        players.append(runpy.run_path(str(tmp_path / "policy.py"))["act"])
    x, mask = np.float32([0.8, 0.5]), {"offer": [1, 0, 0]}
    many = agent.act_many([x], [mask])
    for act in players:
        assert act(x, mask) == {"offer": 0, "price": pytest.approx(many["price"][0], abs=1e-3)}
    assert agent.q_values(x, actions=[agent.act(x, mask)]).shape == (1,)


def test_a_formula_has_a_line_for_each_part():
    short = simplify(LSPI(Shop(), Polynomial(2), seed=0).learn(1500), Shop(), steps=3000, seed=0)
    offer, price = short.formula.split("\naction.price = ")
    assert "x[0]" in offer and "x[1]" in price and short.score.value > 0.4
