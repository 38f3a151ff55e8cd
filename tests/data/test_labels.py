import numpy as np
import pytest
from gymnasium.spaces import Dict, Discrete

from sparse_lspi import LSPI, Transitions
from sparse_lspi.data.actions import Actions
from sparse_lspi.data.composite import Form
from sparse_lspi.data.play.policies import act_on_rows, as_policy
from sparse_lspi.data.spaces import Coordinates
from sparse_lspi.envs.labelled import Labels, Number
from sparse_lspi.features import Identity

SPACE = Dict(wear=Number(fill=0.5), site=Labels(["coast", "inland", None]), load=Number())
COLUMNS = Coordinates.of(SPACE)
TABLE = {"wear": [0.9, None, 0.1], "site": ["coast", "inland", None], "load": [1, 2, 3]}
ROWS = [[1, 1, 0, 0, 0.9, 0], [2, 0, 1, 0, 0.5, 1], [3, 0, 0, 1, 0.1, 0]]


def records(table):
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def test_columns_are_named_after_their_labels():
    sites = "site=coast", "site=inland", "site missing"
    assert COLUMNS.names == ("load", *sites, "wear", "wear missing")
    assert COLUMNS.inputs == {"load": [0], "site": [1, 2, 3], "wear": [4, 5]}
    assert COLUMNS.levels.tolist() == [0, 2, 2, 2, 0, 2]


@pytest.mark.parametrize(
    "form",
    [
        dict,
        records,
        lambda table: {f" {name.upper()}": column for name, column in table.items()},
        lambda table: pytest.importorskip("pandas").DataFrame(table, index=[7, 3, 5]),
        lambda table: pytest.importorskip("pandas").DataFrame(table).convert_dtypes(),
        lambda table: pytest.importorskip("pandas").DataFrame(table).astype({"site": "category"}),
        lambda table: pytest.importorskip("pandas").DataFrame(table).to_records(),
        lambda table: list(pytest.importorskip("pandas").DataFrame(table).itertuples()),
        lambda table: pytest.importorskip("polars").DataFrame(table),
    ],
)
def test_every_form_of_a_table_gives_the_same_rows(form):
    assert COLUMNS.rows(form(TABLE | {"customer": ["a", "b", "c"]})).tolist() == ROWS


def test_one_row_is_read_as_many_are_and_comes_back():
    assert [COLUMNS.flatten(row).tolist() for row in records(TABLE)] == ROWS
    seen = []
    act_on_rows(as_policy(seen.append), COLUMNS, Form(Discrete(1)), np.array(ROWS), None)
    np.testing.assert_equal(seen, records(TABLE | {"wear": [0.9, np.nan, 0.1]}))
    assert all(row in SPACE for row in seen)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"site": ["coast", "moon", None]}, "'site' is 'moon' in row 1, which is none of its"),
        ({"load": [1, 2, None]}, "'load' is missing in row 2"),
        ({"load": ["1", "2", "3"]}, "'load' must be made of numbers"),
        ({"load": [1, 2]}, "differ in length"),
    ],
)
def test_a_bad_column_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        COLUMNS.rows(TABLE | change)


@pytest.mark.parametrize(("run", "service"), [("run", "service"), (1, 0), (2.5, 10), (False, True)])
def test_an_agent_answers_in_the_logs_own_labels(run, service):
    rng = np.random.default_rng(0)
    table = {"wear": rng.random(400), "site": rng.choice(["coast", "inland"], 400)}
    actions, x = rng.choice([run, service], 400), COLUMNS.rows(table | {"load": np.ones(400)})
    rewards = (actions == service) * np.where(table["site"] == "coast", 1.0, -1.0)
    agent = LSPI.from_spaces(SPACE, Labels([run, service]), Identity(), seed=0)
    agent.fit(Transitions(x, actions, rewards, None, np.ones(400)))
    answer = agent.act({"wear": 0.4, "site": "coast", "load": 1})
    assert (answer, type(answer) is str) == (service, isinstance(service, str))
    asked = {"wear": [None, 0.2], "site": ["coast", "inland"], "load": [1, 1]}
    assert agent.act_many(asked).tolist() == [service, run]
    assert any("site=" in feature.name for feature in agent.selected_features())


def test_a_logged_action_must_be_a_label():
    with pytest.raises(ValueError, match="row 1 is 0, which is not in Labels"):
        Actions(Labels([1, 2])).indices(np.array([1, 0]))
    with pytest.raises(ValueError, match="all text or all numbers"):
        Actions(Labels(["run", 2]))
