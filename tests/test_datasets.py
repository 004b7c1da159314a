import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbootstop.datasets import load_fmri, load_sunspots, make_lagged

pytestmark = pytest.mark.filterwarnings("error")


def test_sunspots_have_the_papers_split():
    data = load_sunspots()
    assert data.X_train.shape == (209, 12) and data.X_test.shape == (35, 12)
    assert_allclose(data.variance, 1495.6, atol=0.05)
    assert_array_equal(
        data.y_test, data.series[(data.years > 1920) & (data.years < 1956)]
    )
    assert_array_equal(data.X_train[0], data.series[11::-1])


def test_fmri_has_the_papers_split():
    data = load_fmri()
    assert data.X_train.shape == (250, 20) and data.X_test.shape == (200, 20)
    assert_array_equal(data.y_test, data.series[260:460])
    assert_array_equal(data.X_train[0, 10:], data.events[9::-1] > 0)


@pytest.mark.parametrize("horizon", [1, 3])
def test_lags_match_pandas_shifts_within_groups(horizon):
    rng = np.random.RandomState(0)
    frame = pd.DataFrame(rng.randn(60, 2), columns=["y", "dose"])
    frame["run"] = rng.choice(["b", "a"], 60)
    table = make_lagged(
        frame.y,
        [1, 4],
        exog=frame[["dose"]],
        exog_lags=2,
        horizon=horizon,
        groups=frame.run,
    )
    runs = frame.groupby("run", sort=False)
    pairs = [("y", 1), ("y", 4), ("dose", 1), ("dose", 2)]
    shifted = [runs[name].shift(lag + horizon - 1) for name, lag in pairs]
    expected = pd.concat(shifted, axis=1).dropna()
    assert_array_equal(table.X, expected)
    assert_array_equal(table.index, expected.index)
    assert_array_equal(table.y, frame.y[expected.index])
    assert_array_equal(table.groups, frame.run[expected.index])
    latest = [[run[name].iloc[-lag] for name, lag in pairs] for _, run in runs]
    assert_array_equal(table.X_next, latest)
    assert table.feature_names == [f"{name}_lag{lag}" for name, lag in pairs]


def test_an_input_known_in_advance():
    table = make_lagged([1, 2, 3], 1, exog=[10, 20, 30], exog_lags=[0])
    assert_array_equal(table.X, [[1, 20], [2, 30]])
    assert_array_equal(table.X_next, [[3, np.nan]])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"lags": 9}, "shorter lags"),
        ({"lags": [0]}, "at least 1"),
        ({"lags": [1, 1]}, "twice"),
        ({"lags": 0}, "no columns"),
        ({"lags": 1, "horizon": 0}, "horizon"),
        ({"lags": 1, "horizon": []}, "horizon is empty"),
        ({"lags": 1, "horizon": [1, 0]}, "at least 1"),
        ({"lags": 1, "horizon": [2, 2]}, "twice"),
        ({"lags": 3, "horizon": [1, 4]}, "lag 3 at horizon 4 needs 7"),
        ({"lags": 10**9}, "shorter lags"),
        ({"lags": range(1, 10**9)}, "6 in lags"),
        ({"lags": itertools.repeat(1)}, "twice"),
        ({"lags": 1, "horizon": 10**9}, "shorter lags or horizons"),
        ({"lags": 1, "horizon": range(10**9, 0, -1)}, "in horizon"),
        ({"lags": 1, "exog": range(6), "exog_lags": itertools.count()}, "in exog_lags"),
        ({"lags": 1, "exog": [1, 2]}, "exog has 2 steps"),
        ({"lags": 1, "exog_lags": 2}, "without exog"),
        ({"lags": 2, "groups": list("aaaabb")}, "Group b has 2 steps"),
    ],
)
def test_invalid_requests(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        make_lagged(np.arange(6), **arguments)


@pytest.mark.parametrize(
    "arguments",
    [
        {"lags": 900_000},
        {"lags": range(1, 10**9)},
        {"lags": 1, "horizon": itertools.count(1)},
        {"lags": 1000, "exog": np.broadcast_to(0.0, (10**6, 3))},
    ],
)
def test_a_table_too_large_for_memory_is_refused(arguments):
    with pytest.raises(ValueError, match="GiB"):
        make_lagged(np.zeros(10**6), **arguments)


@pytest.mark.parametrize("horizons", [[1, 2, 3], [4, 2], [2]])
def test_several_horizons_match_pandas_shifts(horizons):
    rng = np.random.RandomState(0)
    y, run = pd.Series(rng.randn(60)), rng.choice(["b", "a"], 60)
    table = make_lagged(y, 2, horizon=horizons, groups=run)
    shifts = [0, 1, *(-horizon for horizon in horizons)]
    expected = pd.concat([y.groupby(run).shift(k) for k in shifts], axis=1).dropna()
    expected = expected.to_numpy()
    rows = np.column_stack([table.X, table.y])
    assert_array_equal(rows[rows[:, 0].argsort()], expected[expected[:, 0].argsort()])
    assert_array_equal(table.y[:, 0], y[table.index])
    assert_array_equal(table.groups, run[table.index])
    assert_array_equal(table.X_next, make_lagged(y, 2, groups=run).X_next)


DAYS = pd.date_range("2024-01-01", periods=20)
WORKING_DAYS = pd.bdate_range("2024-01-01", periods=20)
MONTHS = pd.date_range("2023-01-01", periods=20, freq="MS")
TIMES = {
    "days": DAYS,
    "working days": WORKING_DAYS,
    "months": MONTHS,
    "periods": MONTHS.to_period("M"),
    "working-day periods": WORKING_DAYS.to_period("D"),
    "office hours": pd.date_range(
        "2024-01-05 09:00", periods=20, freq=pd.offsets.BusinessHour()
    ),
    "durations": DAYS - DAYS[0],
    "clock change": pd.date_range("2024-03-20", periods=20, tz="Europe/Paris"),
    "date objects": pd.Index(DAYS.date),
    "text": DAYS.strftime("%Y-%m-%d"),
    "a level": pd.MultiIndex.from_product([["shop"], DAYS]),
}
YEARS = pd.Index(range(2000, 2020), name="year")
each_kind_of_time = pytest.mark.parametrize("index", TIMES.values(), ids=TIMES)


def series_on(index):
    # Rebuilding the index drops a declared frequency, as reading a file does.
    return pd.Series(
        np.arange(len(index)) ** 2.0, pd.Index(list(index)).set_names(index.names)
    )


@pytest.mark.parametrize(
    "index",
    [
        *TIMES.values(),
        YEARS,
        pd.date_range("2024-01-01", periods=20, freq=pd.offsets.SemiMonthEnd()),
        pd.date_range("2024-01-01", periods=20, freq=pd.offsets.BQuarterEnd()),
        DAYS + pd.to_timedelta(np.arange(20) % 7, "min"),
        pd.Index(np.round(1949 + np.arange(20) / 12, 2)),
        pd.Index([9, 3, 70, 1, 4]),
        pd.Index([4, 3, 2, 1, 0]),
        pd.Index([7] * 5, name="subject"),
        pd.Index(list("badce")),
        pd.MultiIndex.from_product([[2023, 2024], [1, 2, 3]], names=["year", "term"]),
    ],
)
def test_a_regular_or_timeless_index_passes_and_is_kept(index):
    y = series_on(index)
    table, plain = make_lagged(y, 2, exog=y), make_lagged(y.values, 2, exog=y.values)
    assert_array_equal(table.X, plain.X)
    assert_array_equal(table.index, np.arange(2, len(y)))
    assert table.labels.equals(y.index[2:]) and plain.labels is None


def test_a_declared_calendar_may_have_holidays():
    index = pd.bdate_range("2024-01-01", periods=20, freq="C", holidays=["2024-01-10"])
    assert make_lagged(pd.Series(range(20), index), 2).labels.equals(index[2:])


@each_kind_of_time
def test_time_must_run_forwards(index):
    y = series_on(index)
    with pytest.raises(ValueError, match="index of y is newest first"):
        make_lagged(y.iloc[::-1], 2)
    with pytest.raises(ValueError, match=r"out of order.*groups="):
        make_lagged(pd.concat([y, y]), 2)
    with pytest.raises(ValueError, match="index of exog is newest first"):
        make_lagged(y.to_numpy(), 2, exog=y.iloc[::-1])


@pytest.mark.parametrize("index", [*TIMES.values(), YEARS], ids=[*TIMES, "years"])
def test_missing_and_repeated_times_are_named(index):
    y = series_on(index)
    with pytest.warns(UserWarning, match=r"gaps or uneven steps \(1 of 18\)") as caught:
        make_lagged(y.drop(y.index[12]), 2)
    assert f"{y.index[11]} is followed by {y.index[13]}" in str(caught[0].message)
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="repeats"):
        make_lagged(y.iloc[[0, 1, 2, 2, 3]], 2)


def test_numbers_that_may_not_be_time_only_get_a_warning():
    with pytest.warns(UserWarning, match="newest first"):
        make_lagged(series_on(YEARS[::-1]), 2)


@each_kind_of_time
def test_an_index_is_checked_within_each_group(index):
    y = series_on(index)
    stacked, shop = pd.concat([y, y]), np.repeat(["a", "b"], 20)
    for rows in (np.arange(40), np.argsort(np.arange(40) % 20, kind="stable")):
        assert len(make_lagged(stacked.iloc[rows], 2, groups=shop[rows]).y) == 36
    rows = np.delete(np.arange(40), 32)
    with pytest.warns(UserWarning, match="uneven steps in group b"):
        make_lagged(stacked.iloc[rows], 2, groups=shop[rows])
    with pytest.raises(ValueError, match="newest first in group b"):
        make_lagged(pd.concat([y, y.iloc[::-1]]), 2, groups=shop)


@pytest.mark.parametrize("index", [DAYS, TIMES["periods"], TIMES["text"]])
def test_a_row_without_a_time_is_named(index):
    with pytest.warns(UserWarning, match="no time at position 4"):
        make_lagged(pd.Series(range(20), index.where(np.arange(20) != 4)), 2)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (DAYS, DAYS.shift(1)),
        (DAYS, DAYS.shift(365)),
        (DAYS, DAYS.shift(1).strftime("%Y-%m-%d")),
        (YEARS, YEARS + 50),
        (pd.RangeIndex(20), pd.RangeIndex(20)[::-1]),
        (pd.RangeIndex(20), pd.RangeIndex(1, 21)),
    ],
)
@pytest.mark.parametrize("name", ["exog", "groups"])
def test_misaligned_inputs_are_named(ours, theirs, name):
    with pytest.warns(UserWarning, match=f"{name} is matched to y by position"):
        make_lagged(series_on(ours), 2, **{name: pd.Series(1, theirs)})


@pytest.mark.parametrize("theirs", [pd.RangeIndex(20), TIMES["text"]])
def test_indexes_that_do_not_disagree_pass(theirs):
    table = make_lagged(series_on(DAYS), 1, exog=series_on(theirs))
    assert_array_equal(table.X[:, 0], table.X[:, 1])


WAITS = pd.Series(np.array([1, "NaT", 3, 4], dtype="timedelta64[s]"))
DATES = pd.Series(np.array([1, "NaT", 3, 4], dtype="datetime64[s]"))


@pytest.mark.parametrize(
    "values",
    [WAITS, DATES, DATES.to_numpy(), DATES.to_frame(), DATES.dt.tz_localize("UTC")],
)
def test_a_missing_time_value_is_nan(values):
    with pytest.warns(UserWarning, match=r"unit: .*64\[s\b"):
        assert_array_equal(make_lagged(values, 1).y, [np.nan, 3, 4])
        assert_array_equal(
            make_lagged(range(4), 1, exog=values).X[:, 1], [1, np.nan, 3]
        )


@pytest.mark.parametrize(
    "values",
    [
        pd.Series([1, pd.NA, 3]),
        pd.Series([1, pd.NaT, 3], dtype=object),
        pd.Series([1, None, 3], dtype="Int64"),
        np.ma.array([1, 99, 3], mask=[0, 1, 0]),
    ],
)
def test_other_gaps_are_nan(values):
    assert_array_equal(make_lagged(values, 1).y, [np.nan, 3])


def test_a_date_column_among_numbers_is_refused_by_name():
    exog = pd.DataFrame({"dose": np.ones(20), "day": DAYS})
    with pytest.raises(ValueError, match="column 'day' of exog"):
        make_lagged(np.arange(20), 1, exog=exog)
    with pytest.raises(ValueError, match="column 'day' of exog"):
        make_lagged(np.arange(20), 1, exog=exog.assign(day="Monday"))
