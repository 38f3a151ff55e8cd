"""However the rows are sorted and their time is written, the episodes are the same."""

import numpy as np
import pandas as pd
import pytest

from sparse_lspi import read_table

ORDERS = {
    "as logged": lambda log: log,
    "newest first": lambda log: log[::-1],
    "day by day": lambda log: log.iloc[
        np.argsort(log.groupby(log.columns[0]).cumcount(), kind="stable")
    ],
    "shuffled": lambda log: log.sample(frac=1, random_state=0),
}


def days(log, unit="D"):
    return pd.Timestamp("2024-01-01") + pd.to_timedelta(log.step, unit)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("episode", ["episode", "machine", "lot"])
@pytest.mark.parametrize("time", ["step", "date", "seen"])
def test_the_order_of_rows_makes_no_difference(log, saved, assert_same, order, episode, time):
    table = log if time == "step" else log.assign(step=days(log))
    table = table.rename(columns={"episode": episode, "step": time})
    assert_same(saved(ORDERS[order](table)), log)


@pytest.mark.parametrize("order", ORDERS)
def test_a_count_of_days_orders_the_rows_and_is_observed(log, assert_same, order):
    table = log.rename(columns={"episode": "machine", "step": "day"})
    assert_same(ORDERS[order](table), log.assign(day=log.step))


@pytest.mark.parametrize(
    "pattern",
    ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y %I:%M %p", "%d %b %Y", "%B %d, %Y", "%d-%b-%y",
     "%a, %d %b %Y %H:%M:%S +0100", "%Y/%m/%d", "%Y%m%d", "%Y-%m-%dT%H:%M:%SZ"],
)  # fmt: skip
def test_dates_as_people_write_them(log, saved, assert_same, pattern):
    table = log.assign(date=days(log).dt.strftime(pattern)).drop(columns="step")
    assert_same(saved(ORDERS["shuffled"](table)), log)


@pytest.mark.parametrize(
    "time",
    [
        lambda log: days(log).dt.to_period("D"),
        lambda log: pd.Period("2020-01") + log.step,
        lambda log: pd.Period("2020Q1") + log.step,
        lambda log: pd.Period("2020-01-01", "W") + log.step,
        lambda log: pd.to_timedelta(log.step * 7, "h"),
        lambda log: days(log).dt.tz_localize("Asia/Tokyo"),
        lambda log: days(log).dt.date,
        lambda log: days(log, "min").dt.time,
        lambda log: (pd.Period("2020-01") + log.step).map(lambda month: month.strftime("01/%m/%Y")),
    ],
)
def test_the_times_of_pandas_and_their_text(log, saved, assert_same, time):
    table = ORDERS["shuffled"](log.assign(step=time(log)))
    assert_same(table, log)
    assert_same(saved(table), log)


def test_a_date_and_a_time_of_day_order_the_rows_together(log, assert_same):
    moments = pd.Timestamp("2024-01-01") + pd.to_timedelta(log.step * 6, "h")
    table = log.drop(columns="step").assign(date=moments.dt.date, time=moments.dt.time)
    assert_same(ORDERS["shuffled"](table), log, ignore="time")
    assert_same(table[::-1].drop(columns="time"), log)
    with pytest.raises(ValueError, match="not in the order of 'date', which has ties"):
        read_table(ORDERS["shuffled"](table).drop(columns="time"))


def test_dates_that_have_two_orders_are_refused(log):
    table = log[log.step < 2].assign(step=np.tile(["01/02/2024", "02/01/2024"], 30))
    with pytest.raises(ValueError, match="may begin with its day or its month"):
        read_table(table)


def test_what_is_not_the_time_does_not_reorder_the_rows(log, assert_same):
    table = log.drop(columns="step")
    hours = {"hour": (log.step + 6) % 40}
    assert_same(table.assign(**hours), log.assign(**hours))
    due = table.assign(
        due=days(log) + pd.to_timedelta(np.random.default_rng(0).normal(0, 9, len(log)), "D")
    )
    with pytest.raises(ValueError, match=r"not in the order of 'due'.*step=''"):
        read_table(due)
    assert_same(due, log, step="")
    assert_same(due, log, ignore="due")
    assert_same(due.assign(seen=days(log)), log)


def test_a_panel_with_no_ends_is_not_taken_for_single_decisions(log):
    table = log.drop(columns="terminated").rename(columns={"episode": "lot", "step": "day"})
    with pytest.raises(ValueError, match=r"each 'lot' has one row for each 'day'.*episode='lot'"):
        read_table(table)
    assert read_table(table, episode="").transitions.terminated.all()


def test_machines_in_turn_are_not_one_episode(log):
    table = ORDERS["day by day"](log).drop(columns="step").rename(columns={"episode": "machine"})
    assert len(read_table(table).transitions.starts) == 30
    with pytest.raises(ValueError, match="'machine' changes between rows with no end marked"):
        read_table(table.assign(terminated=False))


def test_steps_that_start_again_after_each_end_need_no_episode(log, assert_same):
    whole = log[log.episode % 3 == 0]
    assert_same(whole.drop(columns="episode"), whole)


def test_a_machine_may_begin_again_after_an_end(log):
    table = log.rename(columns={"episode": "machine"}).assign(terminated=log.step == 5)
    assert len(read_table(table).transitions.starts) == 60


def test_a_lost_day_is_a_gap(log, assert_same):
    lost = log.drop(index=[3, 50])
    assert_same(lost.assign(step=days(lost)), lost)


@pytest.mark.parametrize(
    "ends",
    [
        lambda dead, last: {"terminations": dead, "truncations": last & ~dead},
        lambda dead, last: {"terminateds": dead, "dones": last},
        lambda dead, last: {"is_terminal": dead, "is_last": last},
        lambda dead, last: {"done": last, "TimeLimit.truncated": last & ~dead},
        lambda dead, last: {"terminals": dead, "timeouts": last & ~dead, "done": last},
    ],
)
def test_the_ends_as_other_libraries_name_them(log, assert_same, ends):
    last = log.episode != log.episode.shift(-1)
    table = log.drop(columns=["episode", "step", "terminated"])
    assert_same(table.assign(**ends(log.terminated, last)), log)


@pytest.mark.parametrize("order", ORDERS)
def test_a_month_breaks_the_ties_of_a_year(log, assert_same, order):
    calendar = {"year": 2020 + log.step // 12, "month": 1 + log.step % 12}
    assert_same(ORDERS[order](log.assign(**calendar)).drop(columns="step"), log.assign(**calendar))


def test_an_index_of_dates_orders_the_rows_and_a_falling_duration_is_asked_about(log, assert_same):
    table = log.drop(columns="step")
    assert_same(table.set_index(days(log).rename(None))[::-1], log)
    with pytest.raises(ValueError, match="not in the order of 'age'"):
        read_table(table.assign(age=pd.to_timedelta(log.step, "D"))[::-1])


@pytest.mark.parametrize("order", ["as logged", "day by day"])
def test_a_column_of_any_name_that_parts_one_long_record_is_asked_about(log, order):
    table = log.assign(wear=log.wear.sub(0.5).groupby(log.episode).cumsum(), terminated=False)
    table = ORDERS[order](table).drop(columns="step").rename(columns={"episode": "press"})
    with pytest.raises(ValueError, match="'press' changes between rows with no end marked"):
        read_table(table)
    assert len(read_table(table.drop(columns="press")).transitions.starts) == 1


def test_flags_may_mark_where_episodes_begin(log, assert_same):
    assert_same(log.drop(columns=["episode", "step"]).assign(episode_starts=log.step == 0), log)


def test_rows_that_say_where_they_lead_may_come_in_any_order():
    state = np.arange(20).repeat(5)
    table = pd.DataFrame(
        {"state": state, "action": [0, 1] * 50, "reward": 1, "next_state": state // 2}
    )
    batch = read_table(table).transitions
    assert (batch.next_observations.ravel() == state // 2).all() and not batch.terminated.any()
