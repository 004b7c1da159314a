"""A date gives its trend and the cycles that the rows support, by the local clock."""

import datetime
import pickle
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from encoded import encode_table
from numpy.testing import assert_allclose, assert_array_equal

from skbootstop import BootstrapBlendRegressor, LinearPathRegressor
from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop.exceptions import DoubtfulCellsWarning

NOISE = np.random.default_rng(0).normal(size=400)
DAYS = pd.Series(pd.date_range("2020-01-01", periods=270, freq="5D"))
SEASON = 10 * np.sin(DAYS.dt.day_of_year.to_numpy() / 58.13) + NOISE[:270]
HOURS = pd.Series(
    pd.date_range("2021-01-01", periods=400, freq="13h", tz="Europe/Oslo")
)
SHIFTS = 10 * np.cos(HOURS.dt.hour.to_numpy() * np.pi / 12) + NOISE


def encode(at, y=None, **others):
    return encode_table(pd.DataFrame({"at": at, **others}), y)


def again(encoded, at):
    return encoded.apply(pd.DataFrame({"at": at}))


def cycles(at, y, **others):
    model = Regressor(LinearPathRegressor(), random_state=0)
    summary = " ".join(
        model.fit(pd.DataFrame({"at": at, **others}), y).summary().split()
    )
    reading = summary.partition(" as dates ")[2].partition(".")[0]
    return [name for name in ("year", "week", "day") if f"the {name}" in reading]


@pytest.mark.parametrize("kind", [Regressor, BootstrapBlendRegressor])
@pytest.mark.parametrize("slope", [0, 1 / 15])
def test_next_years_season(kind, slope):
    X, y = DAYS.to_frame("day"), SEASON + slope * np.arange(270)
    model = pickle.loads(pickle.dumps(kind(random_state=0).fit(X[:200], y[:200])))
    assert model.score(X[200:], y[200:]) > 0.9
    assert "cycles of the year" in " ".join(model.summary().split())


def test_a_classifier_learns_the_weekend():
    X, y = DAYS.to_frame("day"), np.where(DAYS.dt.day_of_week >= 5, "shut", "open")
    assert Classifier(random_state=0).fit(X[:200], y[:200]).score(X[200:], y[200:]) == 1


def test_each_cycle_is_found_alone_and_behind_another_column():
    tuesdays = 4.0 * (DAYS.dt.day_of_week == 1) + NOISE[:270]
    assert cycles(DAYS, SEASON) == ["year"]
    assert cycles(DAYS, tuesdays) == ["week"]
    assert cycles(HOURS, SHIFTS) == ["day"]
    other = 100 * np.random.default_rng(1).normal(size=270)
    assert cycles(DAYS, tuesdays + other, other=other) == ["week"]


@pytest.mark.parametrize("step", ["MS", "QS", pd.offsets.QuarterEnd(), "YS"])
def test_dates_that_stand_for_months_have_no_week(step):
    at = pd.Series(pd.date_range("1900-01-01", periods=160, freq=step))
    weekends = 4.0 * (at.dt.day_of_week >= 5) + NOISE[:160]
    assert "week" not in cycles(at, weekends)
    assert "week" in cycles(at + pd.to_timedelta(at.index % 3 * 7, "D"), weekends)


def test_dates_that_go_half_round_a_year_give_only_a_trend():
    assert encode(DAYS[:40], SEASON[:40]).parts == ["trend"]


def test_a_straight_trend_is_kept():
    is_kept = []
    for X, at, y in map(idle_date, range(20)):
        y = y + (at - at.min()).days.to_numpy() / 1000  # a tenth of its variance
        is_kept.append("trend" in encode(at[:120], y[:120], **X[:120]).parts)
    assert np.mean(is_kept) >= 0.9


def idle_date(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(600, 3)), columns=list("abc"))
    at = pd.Timestamp("2020") + pd.to_timedelta(rng.uniform(0, 1500, 600), unit="D")
    return X, at, (X.a + np.sin(2 * X.b) + 0.7 * rng.normal(size=600)).to_numpy()


def test_an_idle_date_seldom_gets_a_column():
    widths = [
        encode(at[:100], y[:100], **X[:100]).matrix.shape[1] - 3
        for X, at, y in map(idle_date, range(60))
    ]
    assert np.mean(np.array(widths) > 0) < 0.25 and np.mean(widths) < 0.5


@pytest.mark.slow
def test_an_idle_date_costs_little_and_does_not_flatter():
    costs, gains = [], []
    for seed in range(40):
        X, at, y = idle_date(seed)
        scores = [
            (model.score(each[100:], y[100:]), model.oob_score_)
            for each in (X, X.assign(at=at))
            for model in [Regressor(random_state=seed).fit(each[:100], y[:100])]
        ]
        costs.append(scores[0][0] - scores[1][0])
        gains.append(scores[1][1] - scores[0][1])
    assert np.mean(costs) < 0.02 and np.mean(gains) < 0.01


@pytest.mark.parametrize(
    "hold",
    [
        lambda at: at.astype(str),
        lambda at: at.astype(str).astype("category"),
        lambda at: at.dt.strftime("%Y-%m-%dT%H:%M:%S"),
        lambda at: at.dt.strftime("%Y%m%dT%H%M"),
        lambda at: at.astype("datetime64[s]"),
        lambda at: at.astype("category"),
        lambda at: at.dt.date,
        lambda at: at.dt.to_period("D"),
    ],
)
def test_every_form_of_a_date_gives_one_matrix(hold):
    expected = encode(DAYS, SEASON)
    assert_allclose(encode(hold(DAYS), SEASON).matrix, expected.matrix, atol=1e-9)
    assert_allclose(again(expected, hold(DAYS)).matrix, expected.matrix, atol=1e-9)


def test_months_are_dates_and_seasons_are_not():
    months = pd.Series(pd.date_range("2001", periods=30, freq="MS"))
    assert_array_equal(
        encode(months.dt.strftime("%Y-%m")).matrix, encode(months).matrix
    )
    seasons = [f"{2000 + i}-{i + 1:02}" for i in range(15)] * 2
    assert encode(seasons).parts == ["indicator"] * 15


def test_cycles_keep_the_local_clock_through_summer_time():
    zoned, naive = (encode(at, SHIFTS) for at in (HOURS, HOURS.dt.tz_localize(None)))
    assert_allclose(zoned.matrix[:, 1:], naive.matrix[:, 1:], atol=1e-8)
    assert_allclose(encode(HOURS.astype(str), SHIFTS).matrix, zoned.matrix, atol=1e-8)
    elsewhere = again(zoned, HOURS.dt.tz_convert("Asia/Tokyo"))
    assert_allclose(elsewhere.matrix, zoned.matrix, atol=1e-8)


@pytest.mark.parametrize("step", [1, -1])
def test_a_zone_on_one_side_only_is_named(step):
    naive = HOURS.dt.tz_localize(None)
    first, later = [naive, naive.dt.tz_localize("Asia/Tokyo")][::step]
    encoded = encode(first, SHIFTS)
    with pytest.warns(DoubtfulCellsWarning, match="Asia/Tokyo") as caught:
        assert_allclose(again(encoded, later).matrix, encoded.matrix, atol=1e-8)
    assert "column 'at'" in str(caught[0].message)


def test_doubtful_dates_are_unknown_and_later_ones_are_not():
    encoded = encode(HOURS.dt.tz_localize(None)[:40], SHIFTS[:40])
    later = again(encoded, ["2023-06-01", "9999-12-31", "1900-01-01", "soon"])
    assert later.unknown == [None, "wild", "wild", "unreadable"]
    # Three spans on, the trend is held level, and the cycle goes on.
    days = encoded.matrix[:, 0]
    assert_allclose(later.matrix[0, 0], days.max() + 3 * np.ptp(days))
    assert_allclose(later.matrix[0, 1:], encoded.matrix[0, 1:], atol=1e-8)


def test_a_placeholder_among_iso_dates_is_named():
    texts = DAYS.astype(str).mask(DAYS.index % 9 == 0, "unknown")
    with pytest.warns(DoubtfulCellsWarning, match="such as 'unknown'.* ISO 8601"):
        assert cycles(texts, SEASON) == ["year"]


def test_partial_fit_names_dates_that_its_first_call_left_out():
    X = pd.DataFrame({"day": DAYS[0], "x": NOISE[:270]})
    model = LinearPathRegressor().partial_fit(X, SEASON).partial_fit(X, SEASON)
    with pytest.warns(DoubtfulCellsWarning, match=r"Columns \['day'\]"):
        model.partial_fit(X.assign(day=DAYS), SEASON)


@pytest.mark.parametrize("unit", ["s", "us"])
@pytest.mark.parametrize("start", [pd.Timedelta(0), pd.Timestamp("2020")])
def test_a_target_without_a_unit_is_refused(regression, unit, start):
    y = pd.Series(start + pd.to_timedelta(range(60), unit="s")).dt.as_unit(unit)
    for held in (y, y.astype(object), y.to_frame()):
        with pytest.raises(ValueError, match="unit of your choice"):
            Regressor().fit(regression[0], held)


def test_the_repeated_autumn_hour_is_two_hours():
    first = datetime.datetime(2021, 10, 31, 2, 30, tzinfo=ZoneInfo("Europe/Oslo"))
    both = [first, first.replace(fold=1)]
    for table in ([[each] for each in both], pd.DataFrame({"at": both})):
        assert_allclose(24 * np.diff(encode_table(table).matrix[:, 0]), 1)
