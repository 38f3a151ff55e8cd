"""However a table is saved and its numbers and codes are written, they mean the same."""

import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box, MultiDiscrete

from sparse_lspi import LSPI, read_table
from sparse_lspi.data.datasets import read_dataset
from sparse_lspi.envs.labelled import Labels

SWAPPED = str.maketrans(",.", ".,")


def drawn(log, values):
    return np.random.default_rng(1).choice(values, len(log))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("marks", [",.", ";,", "\t,", ",,"])
def test_the_encoding_and_locale_make_no_difference(log, saved, assert_same, encoding, marks):
    assert_same(saved(log, encoding=encoding, sep=marks[0], decimal=marks[1]), log)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_a_file_may_be_compressed(log, saved, assert_same, suffix):
    assert_same(path := saved(log, f"log.csv.{suffix}"), log)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(ValueError, match="cannot be read"):
        read_dataset(path)


@pytest.mark.parametrize(
    "written",
    [
        lambda r: f"{r:,.2f}",
        lambda r: f"{r:,.2f} €".translate(SWAPPED),
        lambda r: f"{r:,.2f}".replace(",", "\u202f").replace(".", ",").replace("-", "−"),
        lambda r: f"CHF {r:,.2f}".replace(",", "’"),
        lambda r: f"${r:,.2f}",
        lambda r: f"(${-r:,.2f})" if r < 0 else f"${r:,.2f}",
        lambda r: f"{abs(r):.2f}{'-' * (r < 0)}",
        lambda r: f"{r * 100:,.0f} %",
        lambda r: f"{r:.6E}",
        lambda r: f"{r}".replace("-", "−"),
    ],
)
def test_amounts_as_people_write_them(log, saved, assert_same, written):
    assert_same(saved(log.assign(reward=log.reward.map(written)), sep=";"), log)


@pytest.mark.parametrize(("group", "decimal"), [".,", ",."])
def test_thousands_are_never_taken_for_a_fraction(log, saved, assert_same, group, decimal):
    whole = log.assign(reward=log.reward.round())
    table = whole.assign(reward=[f"{r:,.0f}".replace(",", group) for r in whole.reward])
    assert_same(saved(table, sep=";", decimal=decimal), whole)  # Wear shows the decimal mark.
    for doubtful in (
        saved(table.drop(columns="wear"), "a.csv", sep=";"),
        saved(table, sep=";", decimal=group),
    ):
        with pytest.raises(ValueError, match=r"column 'reward'.*a mark of thousands.*decimal="):
            read_table(doubtful)
    assert_same(doubtful.with_name("a.csv"), whole.drop(columns="wear"), decimal=decimal)


def test_three_decimals_are_a_fraction_in_a_plain_file(log, saved, assert_same):
    table = log.drop(columns="wear").assign(reward=(1 + log.wear / 3).round(3))
    assert_same(saved(table, float_format="%.3f"), table)


def test_two_units_in_a_column_are_refused(log):
    with pytest.raises(ValueError, match=r"row 1, column 'reward'.*'£2' is not in \$"):
        read_table(log.assign(reward=["$1", *["£2"] * (len(log) - 1)]))


@pytest.mark.parametrize("codes", [["007", "07", "7"], ["01", "02"], ["1.1", "1.10", "1.2"]])
def test_codes_keep_their_spelling(log, saved, codes):
    path = saved(log.assign(site=drawn(log, codes), action=drawn(log, codes)[::-1]))
    data = read_table(path, categories=["site", "action"] * ("1.1" in codes))
    assert data.action_space == data.observation_space["site"] == Labels(codes)
    if "1.1" in codes:
        with pytest.raises(ValueError, match="is also written in another way; if these are codes"):
            read_table(path)


def test_episodes_007_and_7_are_two(log, saved):
    names = np.array([f"{number // 2:0{3 + number % 2}}" for number in range(30)])
    assert len(read_table(saved(log.assign(episode=names[log.episode]))).transitions.starts) == 30


def test_ids_are_no_amounts(log):
    scattered = np.random.default_rng(0).choice(10**6, 300, replace=False)
    for name, ids in [
        ("action", scattered),
        ("action", 420_000 + np.arange(300)),
        ("product_id", np.arange(300)),
    ]:
        table = log.drop(columns="action").assign(**{name: drawn(log, ids)})
        assert isinstance(read_table(table, action=name).action_space, Labels)
    for amounts in (np.arange(300), 50 * np.arange(300), np.append(np.arange(10**5), [0] * 10**5)):
        space = read_table(log.assign(action=drawn(log, amounts))).action_space
        assert isinstance(space, Box) and space.dtype == np.int64


def test_cells_may_hold_arrays(log, saved):
    rng = np.random.default_rng(0)
    seen, amounts = rng.normal(size=(2, len(log), 2)).round(4)
    table = log.drop(columns=["wear", "site"]).assign(obs=list(seen), action=amounts.tolist())
    for source in (table, saved(table)):
        data = read_table(source)
        assert data.action_space == Box(amounts.min(axis=0), amounts.max(axis=0), dtype=float)
        np.testing.assert_array_equal(data.transitions.observations[:5], seen[:5])
        np.testing.assert_array_equal(data.transitions.actions[:5], amounts[:5])
    switches = list(rng.integers(3, size=(len(log), 2)))
    assert read_table(table.assign(action=switches)).action_space == MultiDiscrete([3, 3])
    ragged = table.assign(path=[[0.5] * (1 + row % 30) for row in range(len(log))])
    with pytest.raises(ValueError, match=r"column 'path'.*split the column, or ignore it"):
        read_table(ragged)
    assert list(read_table(ragged, ignore="path").observation_space) == ["obs"]


def test_parquet_keeps_categories_and_may_be_a_folder(log, tmp_path, assert_same):
    table = log.assign(kind=pd.Categorical(drawn(log, [3, 7, 9])), size=drawn(log, [1, 2]))
    table.to_parquet(tmp_path / "parts", partition_cols=["size", "site"])
    assert_same(tmp_path / "parts", table)
    assert read_dataset(tmp_path / "parts").observation_space["kind"] == Labels([3, 7, 9])


def test_a_reward_may_be_true_or_false(log, saved, assert_same):
    assert_same(saved(log.assign(reward=log.reward > 0)), log.assign(reward=1.0 * (log.reward > 0)))


def test_blank_rows_among_many_numbers_are_skipped(log, saved, assert_same):
    (path := saved(log)).write_bytes(path.read_bytes().replace(b"\n1,0,", b"\n\n,,,\n1,0,"))
    assert_same(path, log)


def test_a_row_of_units_is_skipped(log, saved, assert_same):
    units = pd.DataFrame([{"wear": "mm", "reward": "EUR"}])
    assert_same(saved(pd.concat([units, log.astype(object)])[log.columns]), log)


def test_an_agent_acts_on_the_frame_that_it_was_fitted_on(log):
    table = log.assign(
        age=pd.cut(drawn(log, range(18, 80)), [0, 30, 50, 100]),
        digits=pd.Categorical(drawn(log, ["1", "2"])),
        count=drawn(log, ["1", "2", "3", "n/a"]),
        padded=drawn(log, ["u  ", "", "vvv"]),
        truth=drawn(log, ["true", "false"]),
        price=log.wear.map("${:,.2f}".format),
        waited=pd.to_timedelta(log.wear, "h"),
        seen=list(np.outer(log.wear, [1, 2])),
        action=drawn(log[::-1], ["1", "2", "10", "20", "5"]),
    )
    data = read_table(table)
    spaces = data.observation_space, data.action_space
    agent = LSPI.from_spaces(*spaces, gamma=0.5, seed=0)
    rows = agent.problem.coordinates.rows(table.set_index("site"))
    np.testing.assert_array_equal(rows[:9], data.transitions.observations[:9])
    actions = agent.fit(data.transitions).act_many(table)
    assert {*actions} <= {*table.action}
    assert [agent.act(table.iloc[row]) for row in range(9)] == actions[:9].tolist()
