"""What environments really hand over, read the same way live, in a log and in `act`."""

from decimal import Decimal

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from sparse_lspi import LSPI, Transitions, collect, evaluate
from sparse_lspi.data.actions import Actions, actions_for
from sparse_lspi.data.environments import describe_env, make_env
from sparse_lspi.data.logs import read_batch
from sparse_lspi.data.play.one_lane import OneLane
from sparse_lspi.data.play.policies import as_policy
from sparse_lspi.data.spaces import Coordinates, Reader
from sparse_lspi.envs import NamedBox
from sparse_lspi.features import Identity


class Steps(gymnasium.Env):
    """Three steps that pay the action. The action whose number is the step's is illegal."""

    observation_space, action_space = Discrete(4), Discrete(4)

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return self.show(np.int8(np.arange(4) != 0))

    def step(self, action):
        assert action != self.t
        self.t += 1
        observation, info = self.show(np.int8(np.arange(4) != self.t))
        return observation, float(action), self.t == 3, False, info

    def show(self, mask):
        return self.t, {"action_mask": mask}


class Observed(Steps):
    observation_space = Dict(t=Discrete(4), action_mask=MultiBinary(4))

    def show(self, mask):
        return {"t": self.t, "action_mask": mask, "note": "not in the space"}, {}


class DeadEnd(Observed):
    """Its second step allows nothing, and costs 5 whatever is done."""

    def step(self, action):
        if self.t == 1:
            return self.show(np.zeros(4, np.int8))[0], -5.0, True, False, {}
        observation, *rest = super().step(action)
        return observation | {"action_mask": np.zeros(4, np.int8)}, *rest


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_play_goes_on_from_a_state_that_allows_nothing(mode):
    env = DeadEnd() if mode is None else SyncVectorEnv([DeadEnd] * 2, autoreset_mode=mode)
    agent = LSPI(env, gamma=1, seed=0).learn(200)
    assert evaluate(agent, env, 2, seed=0).mean == 3 - 5
    assert agent.q_values({"t": 1, "action_mask": [0] * 4}).max() == pytest.approx(-5, abs=0.2)
    assert agent.act({"t": 1, "action_mask": [0] * 4}) in range(4)


class Broken(Steps):
    def __init__(self, change):
        self.change = change

    def step(self, action):
        return self.change(*super().step(action))


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
@pytest.mark.parametrize("kind", [Steps, Observed])
@pytest.mark.parametrize("wrap", [lambda env: env, wrappers.vector.DictInfoToList])
def test_masks_are_found_in_the_observation_and_in_listed_infos(mode, kind, wrap):
    env = kind() if mode is None else wrap(SyncVectorEnv([kind] * 2, autoreset_mode=mode))
    batch = collect(env, 20, seed=0)
    assert (batch.action_masks == (np.arange(4) != batch.episode_steps[:, None])).all()
    assert (batch.next_action_masks == (np.arange(4) != batch.episode_steps[:, None] + 1)).all()


def test_a_mask_in_the_observation_is_obeyed_in_a_log_and_in_act():
    live = collect(Observed, 200, seed=0)
    log = live.with_arrays(action_masks=None, next_action_masks=None)
    agent = LSPI(Observed, Identity(), seed=0).fit(log)
    np.testing.assert_array_equal(agent.batch.next_action_masks, live.next_action_masks)
    seen = [{"t": 1, "action_mask": mask} for mask in np.eye(4, dtype=np.int8)]
    assert [agent.act(one) for one in seen] == agent.act_many(seen).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("sizes", [[2, 2], [2, 3]])
@pytest.mark.parametrize("form", [tuple, list, np.concatenate])
def test_logged_masks_may_be_per_component_or_end_to_end(sizes, form):
    actions, mask = Actions(MultiDiscrete(sizes)), form([[1, 0], [1] * sizes[1]])
    log = Transitions([0, 0], [[0, 0], [0, 1]], [0, 0], [0, 0], [0, 0], None, [mask] * 2)
    read = read_batch(log, Reader(Discrete(1)), actions)
    for masks in (read.action_masks, read.next_action_masks, [actions.mask(mask)]):
        assert masks[0].tolist() == (actions.table[:, 0] == 0).tolist()


@pytest.mark.parametrize("mask", [[0, 0, -np.inf], [True, True, "False"], [0, 1, 2], [1, None, 1]])
def test_a_mask_of_anything_but_flags_is_refused(mask):
    with pytest.raises(ValueError, match="action mask must hold true or 1"):
        Actions(Discrete(3)).mask(mask)
    with pytest.raises(ValueError, match="in action_masks, an action mask must hold true or 1"):
        Transitions([0], [0], [0], [0], [0], None, [mask])


@pytest.mark.parametrize(
    ("space", "observation", "row"),
    [
        (Box(0, 9, (2,)), (Decimal(1), np.uint8(2)), [1, 2]),
        (Box(0, 9, (2,)), np.array([1, 2], object), [1, 2]),
        (Box(0, 9, (2,)), np.float16([[1, 2]]), [1, 2]),
        (Box(0, 9, (2,)), range(1, 3), [1, 2]),
        (Discrete(3), np.array([2]), [2]),
        (NamedBox(0, 9, (2,), ["z", "a"]), {"a": 2, "z": 1}, [1, 2]),
        (Tuple([Discrete(2), Box(0, 9, (2,))]), [1, [2, 3]], [1, 2, 3]),
        (Dict([("a", Discrete(3)), (0, Discrete(3))]), {"a": 2, 0: 1, "extra": None}, [1, 2]),
    ],
)
def test_an_observation_is_read_by_its_space(space, observation, row):
    assert Reader(space).flatten(observation).tolist() == row
    assert Reader(space).rows([observation] * 2).tolist() == [row] * 2


@pytest.mark.parametrize(
    ("own", "other"),
    [
        (Box(0, 1, (2, 3)), Box(0, 1, (3, 2))),
        (Dict(a=Discrete(2), b=Discrete(2)), Dict(b=Discrete(2), c=Discrete(2))),
        (Tuple([Box(0, 1, (2,)), Box(0, 1, (3,))]), Tuple([Box(0, 1, (3,)), Box(0, 1, (2,))])),
    ],
)
def test_the_same_numbers_in_another_layout_are_refused(own, other):
    agent = LSPI.from_spaces(own, Discrete(2))
    with pytest.raises(ValueError, match="made for the spaces"):
        agent.problem.require_spaces(other, Discrete(2))
    with pytest.raises(ValueError, match=r"has the shape|must have the key"):
        Coordinates.of(own).flatten(other.sample())
    with pytest.raises(ValueError, match=r"shape|must have the key"):
        agent.fit(Transitions([other.sample()], [0], [0], None, [1]))


@pytest.mark.parametrize("space", [Dict(a=Discrete(9), b=Discrete(9)), NamedBox(0, 9, (2,), "ab")])
@pytest.mark.parametrize(
    "form",
    [
        lambda row: [row],
        lambda row: {key: [value] for key, value in row.items()},
        lambda row: pytest.importorskip("pandas").DataFrame([row]),
        lambda row: pytest.importorskip("polars").DataFrame([row]),
    ],
)
def test_a_logs_named_columns_are_picked_by_the_space(space, form):
    seen, following = form({"b": 2, "Z": 0, "a": 1}), form({"b": 4, "Z": 0, "a": 3})
    log = Transitions(seen, [0], [0], following, [0])[:1]
    for _ in range(2):
        log = read_batch(log, Reader(space), Actions(Discrete(1)))
        assert (log.observations.tolist(), log.next_observations.tolist()) == ([[1, 2]], [[3, 4]])


@pytest.mark.parametrize(
    "other", [NamedBox(0, 1, (2,), ["b", "a"]), Dict(a=Box(0, 1, ()), b=Box(0, 1, ()))]
)
def test_named_columns_must_keep_their_order(other):
    reader = Reader(NamedBox(0, 1, (2,), ["a", "b"]))
    assert reader.reads(Box(-5, 5, (2,))) and not reader.reads(other)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda o, r, t, c, i: (o, r, t, i), r"step must return \(observation, reward, terminated"),
        (lambda o, r, t, c, i: (o, None, t, c, i), "step returned the reward None at step 1"),
        (lambda o, r, t, c, i: (o, "1", t, c, i), "step returned the reward '1'"),
        (lambda o, r, t, c, i: (o, [1, 2], t, c, i), r"step returned the reward \[1, 2\]"),
        (lambda o, r, t, c, i: (o, r, "False", c, i), "step returned the terminated 'False'"),
        (lambda o, r, t, c, i: (o, r, t, None, i), "step returned the truncated None"),
        (lambda o, r, t, c, i: (o, r, t, i, c), "step returned the truncated {"),
        (lambda o, r, t, c, i: (o, r, t, c, None), "step returned the info None"),
    ],
)
def test_a_broken_step_is_named_with_its_value(change, message):
    for play in (lambda env: collect(env, 3, lambda t: 3), lambda env: evaluate(lambda t: 3, env)):
        with pytest.raises(ValueError, match=message):
            play(Broken(change))


def test_an_old_reset_is_named():
    class Old(Steps):
        def reset(self, *, seed=None, options=None):
            return np.zeros(2)

    with pytest.raises(ValueError, match=r"reset must return \(observation, info\)"):
        collect(Old, 1)


def test_an_episode_is_played_step_by_step_whatever_holds_its_numbers():
    env = Broken(lambda o, r, t, c, i: (o, np.array([r]), int(t), np.array([c]), i))
    lane = OneLane(env, actions_for(env.action_space), None, flat=False)
    for expected in [(1, 3, []), (2, 6, []), (3, 9, [9])]:
        lane.run(as_policy(lambda t: 3), 1)
        assert (lane.observation, lane.totals, lane.returns) == expected


def test_minigrids_mission_gets_the_wrapper_to_use():
    mission = type("MissionSpace", (gymnasium.Space,), {})()
    with pytest.raises(ValueError, match="ImgObsWrapper"):
        LSPI.from_spaces(Dict(image=Box(0, 9, (7, 7, 3)), mission=mission), Discrete(2))


@pytest.mark.parametrize("mode", ["sync", "vector_entry_point"])
def test_an_agent_of_a_vector_environment_loads_with_a_single_one(mode, tmp_path):
    env = wrappers.vector.DictInfoToList(gymnasium.make_vec("CartPole-v1", 2, mode))
    LSPI(env, Identity(), seed=0).fit(collect(env, 100, seed=0)).save(tmp_path / "a")
    agent = LSPI.load(tmp_path / "a")
    assert (agent.env_source, agent.env_kwargs) == ("CartPole-v1", {"max_episode_steps": 500})
    assert evaluate(agent, agent.env, 1).mean > 0


def test_an_environment_is_described_only_if_that_makes_it_again():
    name, kwargs = describe_env(gymnasium.make("CartPole-v1", max_episode_steps=-1))
    assert make_env(name, **kwargs).spec.max_episode_steps is None
    assert make_env(Steps, max_episode_steps=-1).spec is None
    for env in (
        gymnasium.make_vec("CartPole-v1", 2, "sync", wrappers=[wrappers.TimeAwareObservation]),
        wrappers.vector.NormalizeObservation(gymnasium.make_vec("CartPole-v1", 2)),
    ):
        assert describe_env(env) == (None, {})
