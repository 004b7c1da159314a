import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import SGDRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skbootstop import BootstrapBlendRegressor, FeedForwardRegressor
from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop.inspection import oob_permutation_importance


def test_frames_and_series_give_the_arrays_result(classification):
    X, y = classification
    frame, model = pl.DataFrame(X, schema=list("abcd")), Classifier(random_state=0)
    metadata = {"groups": np.arange(60) // 2, "sample_weight": np.arange(60) % 4}
    expected = model.fit(X, y, **metadata).predict_proba(X)
    series = {name: pl.Series(values) for name, values in metadata.items()}
    model.fit(frame, pl.Series(y, dtype=pl.Categorical), **series)
    assert_array_equal(model.predict_proba(frame), expected)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame.select("b", "a", "c", "d"))


@pytest.mark.parametrize("output", ["default", "polars"])
def test_text_and_nulls_reach_a_pipeline(regression, check_members, output):
    X, y = regression
    frame = pl.DataFrame({"dose": [None, *X[1:, 0]], "site": ["N", "S"] * 30})
    with pytest.raises(ValueError, match=r"\['site'\]"):
        Regressor(SGDRegressor()).fit(frame, y)
    encode = make_column_transformer(
        (SimpleImputer(), ["dose"]), (OneHotEncoder(sparse_output=False), ["site"])
    ).set_output(transform=output)
    model = Regressor(make_pipeline(encode, FeedForwardRegressor()), random_state=0)
    check_members(model.fit(frame, y), frame, y)
    assert model.predict_interval(frame).shape == (60, 2)


def test_a_raw_frame_gives_the_pandas_result(regression):
    X, y = regression
    start = datetime.datetime(2024, 1, 1)
    columns = {
        "dose": [None, None, *X[2:, 0]],
        "visits": [None, *range(59)],
        "site": [None, "W", *np.where(X[2:, 1] > 0, "N", "S").tolist()],
        "smokes": [None, *(X[1:, 2] > 0).tolist()],
        "seen": [start + datetime.timedelta(i % 9) for i in range(59)] + [None],
    }
    expected, frame = pd.DataFrame(columns), pl.DataFrame(columns)
    expected = (
        BootstrapBlendRegressor(random_state=0).fit(expected, y).predict(expected)
    )
    recast = frame.cast({"site": pl.Categorical, "seen": pl.Date})
    for held in (frame, recast):
        model = BootstrapBlendRegressor(random_state=0).fit(held, y)
        assert_array_equal(model.predict(held), expected)
        assert_array_equal(model.predict(held[:1]).round(9), expected[:1].round(9))


def test_importance_on_an_arrow_table(regression):
    X, y = regression
    frame = pl.DataFrame(X, schema=list("abcd"))
    on_polars, on_arrow = (
        oob_permutation_importance(
            Regressor(random_state=0).fit(table, y), table, y, random_state=0
        ).importances
        for table in (frame, frame.to_arrow())
    )
    assert_array_equal(on_arrow, on_polars)
