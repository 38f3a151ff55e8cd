"""Masks in the less usual places and forms."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Dict, Discrete, MultiBinary, MultiDiscrete
from gymnasium.vector import SyncVectorEnv, VectorWrapper
from gymnasium.wrappers import FrameStackObservation

from sparse_lspi import LSPI, collect
from sparse_lspi.data.actions import actions_for
from sparse_lspi.features import Identity


class Turns(gymnasium.Env):
    """Pays the action. Action t is illegal at step t, which fails the test if it is taken."""

    observation_space, action_space = Discrete(5), Discrete(4)

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return self.show(), {}

    def step(self, action):
        assert action != self.t
        self.t += 1
        return self.show(), float(action), self.t == 4, False, {}

    def show(self):
        self.legal = np.arange(4) != self.t
        return self.t


class Attribute(Turns):
    def show(self):
        self.action_masks = np.arange(4) != self.t
        return self.t

    action_masks = None


class Property(Turns):
    action_masks = property(lambda self: self.legal)


class Observed(Turns):
    observation_space = Dict(t=Discrete(5), action_mask=MultiBinary(4))

    def show(self):
        return {"t": super().show(), "action_mask": np.int8(self.legal)}


class Grid(Turns):
    observation_space = Dict(action_mask=MultiBinary((2, 2)))

    def show(self):
        super().show()
        return {"action_mask": np.int8(self.legal).reshape(2, 2)}


class OnTheWrapper(VectorWrapper):
    def action_masks(self):
        return np.array(self.env.get_attr("legal"))


@pytest.mark.parametrize(
    "make",
    [
        Attribute,
        Property,
        Grid,
        lambda: FrameStackObservation(Observed(), 3),
        lambda: SyncVectorEnv([lambda: FrameStackObservation(Observed(), 2)] * 2),
        lambda: SyncVectorEnv([Attribute] * 2),
        lambda: OnTheWrapper(SyncVectorEnv([Turns] * 2)),
    ],
)
def test_a_mask_is_obeyed_wherever_it_is_held(make):
    batch = LSPI(make, Identity(), seed=0).learn(100).batch
    assert (batch.action_masks == (np.arange(4) != batch.episode_steps[:, None])).all()


def test_act_obeys_the_last_of_stacked_masks():
    env = FrameStackObservation(Observed(), 2)
    agent = LSPI(env, Identity(), seed=0).fit(collect(env, 200, seed=0))
    seen = [{"t": [0, 1], "action_mask": [[1] * 4, mask]} for mask in np.eye(4, dtype=int)]
    assert [agent.act(one) for one in seen] == agent.act_many(seen).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("components", [2, 5], ids=["listed", "factored"])
def test_an_idle_component_is_read_as_gymnasium_reads_it(components):
    space = MultiDiscrete([3] * components, start=[5] * components, seed=0)
    mask, actions = (
        (np.int8([0, 0, 0]), *[np.int8([0, 1, 1])] * (components - 1)),
        actions_for(space),
    )
    for masks in (np.tile(actions.mask(mask), (200, 1)), actions.masks([mask] * 200)):
        ours = actions.actions(actions.draw_many(np.random.default_rng(0), 200, masks))
        assert set(map(tuple, ours)) == {tuple(space.sample(mask)) for _ in range(200)}
