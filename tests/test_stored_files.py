"""Files that each format version wrote must keep opening. Never write them again to pass."""

import json
from pathlib import Path

import numpy as np
import pytest
from gymnasium.spaces import Dict

from sparse_lspi import LSPI, Iteration
from sparse_lspi.data.datasets import read_dataset
from sparse_lspi.storage.archive import FORMAT_VERSION


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def folder(request):
    return Path(__file__).parent / "fixtures" / f"format-{request.param}"


def recorded(folder, name):
    return json.loads((folder / "expected.json").read_text())[name]


@pytest.mark.parametrize("name", ["agent", "bases", "checkpoint"])
def test_an_agent_acts_as_it_did(folder, name):
    agent, expected = LSPI.load(folder / f"{name}.npz"), recorded(folder, name)
    seen = np.array(expected["observations"])
    assert [agent.act(one) for one in seen] == expected["actions"]
    q_values = [agent.q_values(one) for one in seen]
    np.testing.assert_allclose(q_values, expected["q_values"], rtol=1e-5, atol=1e-6)
    assert agent.selected_features()[0].name == expected["first_feature"]
    assert agent.steps == expected["steps"]
    assert agent.act(agent.env.reset(seed=0)[0]) in agent.env.action_space


def test_a_checkpoint_learns_on(folder):
    agent = LSPI.load(folder / "checkpoint.npz")
    before = agent.batch
    agent.learn(2000)
    np.testing.assert_array_equal(agent.batch.observations[: len(before)], before.observations)
    assert agent.steps == len(agent.batch) == len(before) + 2000
    assert [agent.act(1), agent.act(18)] == [0, 1]


def test_a_data_set_holds_what_it_did_and_can_be_fitted(folder):
    data = read_dataset(folder / "dataset.npz")
    totals = {name: array.sum(dtype=float) for name, array in vars(data.transitions).items()}
    assert totals == pytest.approx(recorded(folder, "dataset"))
    assert isinstance(data.observation_space, Dict) and data.env.endswith(":QueueAdmission")
    brief = Iteration(max_iterations=2)
    agent = LSPI.from_spaces(data.observation_space, data.action_space, iteration=brief, seed=0)
    assert agent.fit(data.transitions).history[-1].samples == 100
