import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box, Discrete

from sparse_lspi import LSPI, read_table
from sparse_lspi.data.datasets import read_dataset
from sparse_lspi.envs.labelled import Labels

CLEAN = """episode,step,wear,site,action,reward,terminated
1,0,0.1,coast,run,0.9,false
1,1,0.4,coast,service,-1.0,false
1,2,0.2,coast,run,0.8,false
2,0,0.3,hills,run,0.7,false
2,1,0.9,hills,run,-10.5,true
"""
LINES = CLEAN.splitlines()


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **keywords):
        (path := tmp_path / "log.csv").write_bytes(text.encode(encoding))
        return read_dataset(path, **keywords)

    return read


def decisions(n=200, **columns):
    rng = np.random.default_rng(0)
    usual = {"age": rng.uniform(20, 80, n), "action": rng.choice(["mail", "call"], n)}
    return pd.DataFrame(usual | {"reward": rng.normal(size=n)} | columns)


def assert_is_the_clean_log(data):
    batch = data.transitions
    assert batch.observations.tolist() == [[1, 0, 0.1], [1, 0, 0.4], [0, 1, 0.3], [0, 1, 0.9]]
    assert batch.next_observations[:3, 2].tolist() == [0.4, 0.2, 0.9]
    assert batch.actions.tolist() == ["run", "service", "run", "run"]
    assert batch.rewards.tolist() == [0.9, -1, 0.7, -10.5]
    assert batch.terminated.tolist() == [False, False, False, True]
    assert batch.starts.tolist() == [0, 2]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\n".join([LINES[0], *LINES[:0:-1]]),
        "\n".join([LINES[0].upper(), *LINES[1:]]),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        "\n".join([*LINES[:3], "", ",,,,,,", "  ", *LINES[3:]]),
        'The "action" log, week 3; by Ann\n\n' + CLEAN,
        CLEAN.replace(",", ", ").replace("\n", ",\n"),
        CLEAN.replace("false", "0").replace("true", "1").replace("terminated", "done"),
    ],
    ids=[
        "clean",
        "reversed",
        "capitals",
        "semicolons",
        "tabs",
        "bom",
        "blanks",
        "title",
        "spaces",
        "done",
    ],
)
def test_a_file_as_people_save_it_is_the_clean_log(read, text):
    assert_is_the_clean_log(read(text))


def test_frames_and_parquet_are_the_clean_log(read, tmp_path):
    read(CLEAN)
    frame = pd.read_csv(tmp_path / "log.csv")
    frame.to_parquet(tmp_path / "log.parquet")
    typed = frame.convert_dtypes().astype({"site": "category"})
    for source in (frame, typed, frame.set_index(["episode", "step"]), tmp_path / "log.parquet"):
        assert_is_the_clean_log(read_table(source))


def test_a_polars_frame_is_the_clean_log():
    assert_is_the_clean_log(read_table(pytest.importorskip("polars").read_csv(CLEAN.encode())))


def test_columns_may_have_other_names_and_steps_may_be_dates(read):
    text = CLEAN.replace("episode,step", "machine,day").replace("reward", "Net Profit")
    for step in "012":
        text = text.replace(f",{step},", f",2024-03-1{step},")
    data = read(text, episode="machine", step="day", reward="net profit")
    assert_is_the_clean_log(data)
    assert "'machine' as the episode, 'day' as the step" in data.notes[0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-1.0", "", "row 3, column 'reward': the empty cell gives no reward"),
        ("service", "", "row 3, column 'action': the empty cell gives no action"),
        ("1,2,", "1,1,", "row 4, column 'step': '1' is a duplicate step"),
        ("0.4", "about 0.4", "row 3, column 'wear': 'about 0.4' is not a number"),
        ("0.4", "inf", "row 3, column 'wear': 'inf' is not a finite number"),
        ("0.4", "0,4", "row 3 of .* has more cells than the header"),
        ("0.9,false", "0.9,true", "row 2, column 'terminated': 'true' ends an episode that has"),
        ("0.9,false", "0.9,maybe", "row 2, column 'terminated': 'maybe' is neither true nor"),
        ("reward", "profit", "no column is named 'reward'.*The table has 'episode', 'step'"),
        ("episode", "lot", "duplicate step; if a column holds episodes, name it"),
        ("site", "Wear", "two columns named"),
    ],
)
def test_an_error_names_the_row_and_column(read, old, new, message):
    with pytest.raises(ValueError, match=message):
        read(CLEAN.replace(old, new))


def test_another_code_page_can_be_named(tmp_path):
    (path := tmp_path / "log.csv").write_bytes(CLEAN.replace("hills", "Москва").encode("cp1251"))
    assert "Read the text as Windows-1252; encoding= names another." in read_table(path).notes
    assert "Москва" in read_table(path, encoding="cp1251").observation_space["site"]
    with pytest.raises(ValueError, match="is not text in utf-8"):
        read_table(path, encoding="utf-8")


def test_a_stray_spelling_is_not_a_new_action():
    frame = decisions()
    frame.loc[7, "action"] = "Mail"
    data = read_table(frame)
    assert data.action_space == Labels(["call", "mail"])
    assert "Read 'Mail' in 'action' as 'mail'." in data.notes
    assert "Mail" in read_table(frame, categories="action").action_space
    with pytest.raises(ValueError, match=r"row 0, column 'grade': 'A' may be 'a'"):
        read_table(decisions(grade=["A", *"ab" * 99, "a"]))


def test_a_second_table_is_read_with_the_labels_of_the_first(read):
    first = read(CLEAN)
    second = read("\n".join([LINES[0], *LINES[4:]]), like=first)
    assert second.transitions.observations.tolist() == [[0, 1, 0.3], [0, 1, 0.9]]
    with pytest.raises(ValueError, match=r"row 5, column 'site'.*'moon' is none of the labels"):
        read(CLEAN.replace("hills", "moon"), like=first)


def test_what_could_only_be_memorised_is_left_out_and_named():
    rng = np.random.default_rng(1)
    useless = {
        "line": np.arange(200),
        "customer_id": rng.integers(10**6, 10**7, 200),
        "email": [f"{number}@example.org" for number in rng.integers(100, size=200)],
        "when": pd.date_range("2024-01-01", periods=4).repeat(50),
        "currency": "EUR",
    }
    useful = {"income": rng.choice(10**5, 200, replace=False), "shop_id": rng.integers(3, size=200)}
    data = read_table(decisions(**useless, **useful))
    assert set(data.observation_space) == {"age", "income", "shop_id"}
    assert data.observation_space["shop_id"] == Labels([0, 1, 2])
    assert all(any(f"Left out {name!r}" in note for note in data.notes) for name in useless)


def test_a_table_without_episodes_is_one_step_in_any_order():
    first, second = (read_table(frame).transitions for frame in (decisions(), decisions()[::-1]))
    assert first.terminated.all() and len(first.starts) == 200
    assert (first.observations == second.observations).all()


def test_a_missing_observation_is_learned_from():
    frame = decisions(400)
    frame.loc[::2, "age"] = np.nan
    frame["reward"] = 1.0 * (frame["age"].isna() == (frame["action"] == "call"))
    data = read_table(frame)
    agent = LSPI.from_spaces(data.observation_space, data.action_space, seed=0).fit(
        data.transitions
    )
    assert [agent.act({"age": age}) for age in (None, 50)] == ["call", "mail"]
    assert (agent.act_many(frame) == np.where(frame["age"].isna(), "call", "mail")).all()


def test_no_row_leads_across_a_lost_one():
    steps = np.delete(np.arange(30), 10)
    batch = read_table(decisions(29, episode=1, step=steps, age=steps / 2)).transitions
    assert (batch.next_observations - batch.observations == 0.5).all()
    assert (len(batch), len(batch.starts)) == (27, 1)


def test_an_outcome_in_the_last_row_is_kept():
    frame = decisions(6, episode=[1, 1, 1, 2, 2, 2], reward=[0, 0, 1, 0, 0, 0])
    assert read_table(frame).transitions.terminated.tolist() == [False, False, True] * 2


def test_next_states_in_the_table_are_used_and_not_observed(read):
    data = read("state,action,reward,next_state,done\n0,a,0,1,0\n1,b,0,3,0\n1,a,1,,1\n")
    assert data.observation_space["state"] == Discrete(4)
    assert data.transitions.next_observations.ravel().tolist() == [1, 3, 1]


def test_many_amounts_are_a_range_and_few_are_labels():
    assert read_table(decisions(action=np.linspace(1, 3, 200))).action_space == Box(1, 3, (), float)
    assert read_table(decisions(action=[0, 10] * 100)).action_space == Labels([0, 10])
    assert read_table(decisions(action=["none", "10"] * 100)).action_space == Labels(["10", "none"])


def test_a_header_may_wrap_inside_its_cell(read):
    wrapped = CLEAN.replace("wear", '"wear\n(mm)"')
    assert_is_the_clean_log(read(wrapped))
    with pytest.raises(ValueError, match="row 3, column 'reward'"):
        read(wrapped.replace("-1.0", ""))


def test_a_comma_in_a_label_is_no_decimal_mark(read):
    assert_is_the_clean_log(read(CLEAN.replace(",", ";").replace("hills", "hills 1,2")))


def test_a_workbook_is_refused_with_the_way_out(tmp_path):
    (tmp_path / "log.xlsx").write_bytes(b"PK")
    with pytest.raises(ValueError, match="is a workbook; save its sheet as 'CSV UTF-8'"):
        read_dataset(tmp_path / "log.xlsx")


@pytest.mark.parametrize("pattern", ["3/{}/24", "0{}.03.24", "2024/3/{}", "0{}-03-2024"])
def test_dates_as_spreadsheets_write_them_are_not_labels(pattern):
    data = read_table(decisions(day=[pattern.format(1 + row % 4) for row in range(200)]))
    assert "Left out 'day': a date never comes again." in data.notes


@pytest.mark.parametrize(("ended", "noted"), [(50, True), (49, False)])
def test_episodes_that_all_end_at_one_length_are_pointed_out(ended, noted):
    episodes, steps = np.divmod(np.arange(200), 4)
    log = decisions(episode=episodes, step=steps, done=(steps == 3) & (episodes < ended))
    assert any("reaches 4 rows ends there" in note for note in read_table(log).notes) == noted


def test_too_many_rows_times_labels_are_refused_before_they_are_held():
    with pytest.raises(ValueError, match="leave out the columns with most labels"):
        read_table(decisions(200_000, store=np.arange(200_000) % 1000), categories="store")
