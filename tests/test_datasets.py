import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbootstop.datasets import load_fmri, load_sunspots, make_lagged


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
        ({"lags": 1, "exog": [1, 2]}, "exog has 2 steps"),
        ({"lags": 1, "exog_lags": 2}, "without exog"),
        ({"lags": 2, "groups": list("aaaabb")}, "Group b has 2 steps"),
    ],
)
def test_invalid_requests(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        make_lagged(np.arange(6), **arguments)
