from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

from sparse_lspi import LSPI, Transitions
from sparse_lspi.agent.inspection.states import States, blurred, sample_states
from sparse_lspi.data.spaces import Coordinates
from sparse_lspi.envs import ActionRows
from sparse_lspi.envs.labelled import Labels, Number
from sparse_lspi.explain.summary import action_shares, grid_importance
from sparse_lspi.features import Identity, Learned

TWO = spaces.Discrete(2)
OLD = Path(__file__).parents[1] / "fixtures" / "format-1" / "agent.npz"


def test_an_input_that_moves_the_value_but_no_decision_counts_for_nothing(bandit):
    def reward(x, actions):
        return 10 * x[:, 0] + actions * (2 * x[:, 2] + x[:, 3])

    agent = bandit(spaces.Box(-1, 1, (4,)), TWO, reward, features=Identity(), evaluator="lstd")
    shares = agent.input_importance()
    assert list(shares)[:2] == ["x[2]", "x[3]"]
    assert shares["x[2]"] > 2 * shares["x[3]"] > 0.2
    assert shares["x[0]"] + shares["x[1]"] < 1e-6
    assert sum(shares.values()) == pytest.approx(1)


def test_a_category_and_a_number_with_its_flag_are_one_input_each(bandit):
    space = spaces.Dict(site=Labels(["a", "b", "c"]), wear=Number(0, 1, fill=0.5))
    agent = bandit(space, Labels(["go", "stop"]), lambda x, a: (a == "go") * (x[:, 0] - 0.5))
    assert agent.input_importance() == pytest.approx({"site": 1, "wear": 0}, abs=0.02)
    assert action_shares(agent) == pytest.approx({"stop": 2 / 3, "go": 1 / 3}, abs=0.05)


def test_amounts_and_action_rows(bandit):
    box, network = spaces.Box(-1, 1, (3,)), Learned(16)
    amounts = spaces.Box(-1, 1, (1,))
    agent = bandit(box, amounts, lambda x, a: -((a[:, 0] - x[:, 1]) ** 2), features=network)
    assert agent.input_importance()["x[1]"] > 0.9
    rows = ActionRows(-1, 1, (2, 2), ["idle", "gain"])
    agent = bandit(rows, TWO, lambda x, a: x[np.arange(len(x)), 2 * a + 1])
    assert agent.input_importance()["gain"] > 0.95


def test_a_grids_shares_are_summed_over_its_channels():
    coordinates = Coordinates.of(spaces.Dict(board=spaces.Box(0, 1, (2, 3, 2)), time=TWO))
    shares = dict.fromkeys(coordinates.inputs, 0.0) | {"board[1,2,0]": 0.5, "board[1,2,1]": 0.25}
    assert grid_importance(coordinates, shares).tolist() == [[0, 0, 0], [0, 0, 0.75]]


def test_a_saved_agent_gives_the_same_shares(cartpole, tmp_path):
    cartpole.save(tmp_path / "agent.npz")
    assert LSPI.load(tmp_path / "agent.npz").input_importance() == cartpole.input_importance()


@pytest.mark.parametrize("env_source", ["CartPole-v1", None])
def test_an_agent_with_no_sample_finds_stand_in_states(cartpole, tmp_path, env_source):
    cartpole.save(tmp_path / "agent.npz")
    agent = LSPI.load(tmp_path / "agent.npz")
    agent.env_source, agent._progress = env_source, replace(agent._progress, states=None)
    assert agent.input_importance() == pytest.approx(cartpole.input_importance(), abs=0.2)


def test_a_file_of_format_1_has_shares():
    shares = LSPI.load(OLD).input_importance()
    assert sum(shares.values()) == pytest.approx(1) and len(set(shares.values())) > 1


@pytest.mark.parametrize("more_steps", [0, 200])
def test_no_number_of_a_log_is_kept(cartpole, tmp_path, more_steps):
    cartpole.save_checkpoint(tmp_path / "checkpoint.npz")
    agent = LSPI.load(tmp_path / "checkpoint.npz")
    (agent.learn(more_steps) if more_steps else agent).save(tmp_path / "agent.npz")
    kept, log = LSPI.load(tmp_path / "agent.npz").typical_states(), cartpole.batch.observations
    assert np.isin(kept.observations, log).mean() < 0.01  # A mean may round to one by chance.
    np.testing.assert_allclose(np.corrcoef(kept.observations.T), np.corrcoef(log.T), atol=0.2)


def test_blurring_breaks_up_rows_of_categories_too():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 5, (200, 12))
    kept = blurred(States(x), Coordinates.of(spaces.MultiDiscrete([5] * 12)), rng).observations
    assert not set(map(tuple, kept)) & set(map(tuple, x))
    np.testing.assert_array_equal(np.sort(kept, axis=0), np.sort(x, axis=0))


def test_the_sample_of_a_wide_observation_stays_small():
    x = np.repeat(np.arange(2000.0)[:, None], 500, axis=1)
    batch = Transitions(x, np.zeros(2000, int), np.zeros(2000), x, np.ones(2000, bool))
    kept = sample_states([batch[:1500], batch[1500:]], 1000, np.random.default_rng(0)).observations
    assert kept.nbytes <= 2**18
    assert 1000 <= kept.min() < 1500 < kept.max()
