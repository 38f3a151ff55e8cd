import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete
from gymnasium.vector import SyncVectorEnv

from sparse_lspi import collect, evaluate
from sparse_lspi.data.actions import Actions, actions_for
from sparse_lspi.data.factored import FactoredActions
from sparse_lspi.data.play.policies import RandomPolicy

SPACES = [
    Box(-1, 1, (20,)),
    Box(0.1, 0.7, (2, 3), np.float64),
    Box(0, 1, ()),
    Box(np.float32([0, 3]), np.float32([1, 3])),
    Box(-5, 200, (3,), np.int16),
    MultiDiscrete([7] * 30, start=[-3] * 30),
    MultiBinary(40),
]


class Takes(gymnasium.Env):
    """Pays 1 for each of three steps, and insists on actions from its space."""

    observation_space = Discrete(1)

    def __init__(self, space, mask=None):
        self.action_space, self.info = space, {} if mask is None else {"action_mask": mask}

    def reset(self, *, seed=None, options=None):
        self.left = 3
        return 0, self.info

    def step(self, action):
        assert self.action_space.contains(np.asarray(action))
        self.left -= 1
        return 0, 1.0, self.left == 0, False, self.info


@pytest.mark.parametrize(
    ("space", "grid", "kind"),
    [
        (Discrete(5000), None, Actions),
        (MultiDiscrete([3, 4]), None, Actions),
        (MultiBinary(3), None, Actions),
        (MultiDiscrete([10] * 3), 3, Actions),
        (Box(-1, 1, (6,)), 3, Actions),
        (MultiDiscrete([10] * 3), None, FactoredActions),
        (MultiDiscrete([10] * 30), 3, FactoredActions),
        (Box(0, 2, (1,), np.int64), None, FactoredActions),
    ],
)
def test_only_few_actions_or_a_grid_are_listed(space, grid, kind):
    assert type(actions_for(space, grid)) is kind


@pytest.mark.parametrize("space", SPACES, ids=lambda space: str(space)[:25])
def test_indices_become_actions_and_come_back(space):
    actions = FactoredActions(space)
    played = actions.actions(actions.draw_many(np.random.default_rng(0), 20))
    np.testing.assert_allclose(actions.actions(actions.indices(played)), played, atol=1e-6)
    np.testing.assert_allclose(actions.action(actions.indices(played)[0]), played[0], atol=1e-6)
    for end, bound in ((-1.0, actions.low), (99.0, actions.high)):
        assert actions.action(np.full(actions.components, end)).ravel().tolist() == bound.tolist()


@pytest.mark.parametrize("space", SPACES, ids=lambda space: str(space)[:25])
def test_random_play_works_singly_and_in_lanes(space):
    policy = RandomPolicy(actions_for(space), np.random.default_rng(0))
    for env in (Takes(space), SyncVectorEnv([lambda: Takes(space)] * 2)):
        assert collect(env, 6, seed=0).actions.shape == (6, *space.shape)
        assert evaluate(policy, env, 2).mean == 3


def test_the_ends_of_an_integer_box_are_drawn_as_often_as_the_rest():
    played = collect(Takes(Box(0, 3, (1,), np.int64)), 2000, seed=0).actions
    assert np.bincount(played.ravel()) / 2000 == pytest.approx([0.25] * 4, abs=0.04)


@pytest.mark.parametrize("form", [tuple, list, np.concatenate])
def test_each_component_keeps_to_its_mask(form):
    space = MultiDiscrete([9, 9, 4])
    mask = form([np.int8(np.arange(n) % 3 == 1) for n in space.nvec])
    for env in (Takes(space, mask), SyncVectorEnv([lambda: Takes(space, mask)] * 2)):
        batch = collect(env, 60, seed=0)
        assert [set(column) for column in batch.actions.T] == [{1, 4, 7}, {1, 4, 7}, {1}]
        actions = actions_for(space)
        assert actions.allows(actions.indices(batch.actions), batch.action_masks).all()
        assert not actions.allows(np.array([1.0, 0.0, 1.0]), batch.action_masks[0])


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: actions_for(Box(0, np.inf, (2,))), "needs finite bounds"),
        (lambda: actions_for(Box(0, np.inf, (2,), np.int32)), "needs finite bounds"),
        (
            lambda: actions_for(Box(-1, 1, (1,))).indices(np.array([[1.6]])),
            r"\[1.6\], which is not in",
        ),
        (lambda: actions_for(MultiDiscrete([9, 9])).indices(np.array([[1, 9]])), "which is not in"),
        (lambda: collect(Takes(MultiDiscrete([9, 9]), [1] * 81), 1), "18 values in all"),
        (lambda: collect(Takes(MultiDiscrete([9, 9]), [0] * 18), 1), "allows no action"),
    ],
)
def test_what_cannot_be_played_is_refused(misuse, message):
    with pytest.raises(ValueError, match=message):
        misuse()
