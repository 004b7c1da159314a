import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tolerate
from encoded import encode_table
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import SGDRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skbootstop import (
    BootstrapBlendRegressor,
    FeedForwardRegressor,
    LinearEarlyStopAnalyzer,
)
from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop.datasets import make_lagged
from skbootstop.inspection import column_effect, oob_permutation_importance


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


def arrow_of(frame):
    return pa.Table.from_pandas(frame, preserve_index=False)


def polars_of(frame):
    stages = pl.Enum(frame.stage.cat.categories.tolist())
    site = pl.col("site").cast(pl.String).cast(pl.Categorical)
    return pl.from_arrow(arrow_of(frame)).with_columns(site).cast({"stage": stages})


def in_chunks(frame):
    return pa.concat_tables([arrow_of(frame[:70]), arrow_of(frame[70:])])


@pytest.mark.parametrize(
    "hold",
    [
        arrow_of,
        in_chunks,
        polars_of,
        lambda frame: pa.table(polars_of(frame)),
        lambda frame: arrow_of(frame).to_batches()[0],
        lambda frame: arrow_of(frame).to_pandas(types_mapper=pd.ArrowDtype),
        lambda frame: frame.convert_dtypes(),
    ],
)
def test_every_container_and_dtype_gives_one_model(hold):
    rng = np.random.default_rng(0)
    site, stage = rng.integers(8, size=(2, 150))
    at = pd.date_range("2021-01-01", periods=150, freq="31h", tz="Europe/Oslo")
    frame = pd.DataFrame(
        {
            "dose": rng.normal(size=150),
            "site": pd.Categorical(10 + site),
            "stage": pd.Categorical.from_codes(stage, list("hgfedcba"), ordered=True),
            "ward": pd.Categorical(rng.choice(["N", "S"], 150)),
            "at": at,
            "stay": pd.to_timedelta(rng.integers(100, size=150), unit="h"),
        }
    )
    frame = frame.mask(rng.random(frame.shape) < 0.1)
    y = 3 * (site % 2) + stage / 2 + 2 * np.cos(at.hour.to_numpy() * np.pi / 12)
    y += 3 * frame.ward.isna().to_numpy()
    expected = Regressor(random_state=0).fit(frame, y)
    assert {"order", "indicator", "cycle", "flag"} < set(encode_table(frame, y).parts)
    model = Regressor(random_state=0).fit(hold(frame), y)
    assert_allclose(model.predict(hold(frame)), expected.predict(frame), atol=1e-6)
    assert_allclose(expected.predict(hold(frame)), expected.predict(frame), atol=1e-6)


@pytest.mark.parametrize(
    "hold", [lambda frame: frame, pa.table, lambda f: pa.table(f).to_batches()[0]]
)
def test_effects_and_importance_beside_text(regression, hold):
    X, y = regression
    text = {"arm": ["u", "v", "w"] * 20, "ward": ["N"] * 30 + ["S"] * 30}
    frame = pd.DataFrame({"x": X[:, 0], **text})
    held = hold(pl.from_pandas(frame).cast({"ward": pl.Categorical}))
    found = []
    for table in (frame, held):
        model = Regressor(random_state=0).fit(table, y)
        effect = column_effect(model, table, "arm")
        assert effect.grid.tolist() == ["u", "v", "w"]
        importance = oob_permutation_importance(model, table, y, random_state=0)
        found.append(np.r_[effect.effect, importance.importances_mean])
    assert_allclose(*found)


@pytest.mark.parametrize("hold", [pl.from_pandas, arrow_of])
def test_long_codes_and_the_repeated_hour(hold):
    at = pd.date_range("2021-10-31", periods=3, freq="h", tz="UTC")
    codes = pd.array([10**17, 10**17 + 1, None], "Int64")
    frame = pd.DataFrame({"at": at.tz_convert("Europe/Oslo"), "code": codes})
    assert_allclose(24 * np.diff(encode_table(hold(frame[["at"]])).matrix[:, 0]), 1)
    labels = hold(frame[["code"]].iloc[[0, 1, 2] * 4].reset_index(drop=True))
    matrix = encode_table(labels, categorical_features=["code"]).matrix
    assert len(np.unique(matrix, axis=0)) == 3


@pytest.mark.parametrize(
    "kind", [Regressor, FeedForwardRegressor, LinearEarlyStopAnalyzer]
)
@pytest.mark.parametrize("hold", [pl.from_pandas, pa.RecordBatch.from_pandas])
def test_another_order_is_refused(regression, kind, hold):
    frame, y = pd.DataFrame(regression[0], columns=list("abcd")), regression[1]
    with pytest.raises(ValueError, match="same order"):
        kind().fit(hold(frame), y).score(hold(frame[list("abdc")]), y)


@tolerate.still_falling
def test_an_arrow_table_for_a_booster_and_for_lags(regression):
    X, y = regression
    X[1:, 3] = np.nan
    table = pa.table(dict(zip("abcd", X.T, strict=True)))
    model = Regressor(
        HistGradientBoostingRegressor(), n_estimators=6, max_iter=5, random_state=0
    )
    assert_array_equal(model.fit(table, y).predict(table), model.fit(X, y).predict(X))
    assert make_lagged(y, 1, exog=table).feature_names[1:3] == ["a_lag1", "b_lag1"]


def test_nulls_of_a_dictionary_are_no_labels_or_groups(regression):
    X, y = regression
    labels = pa.chunked_array([pa.array(["a", "b", None] * 20).dictionary_encode()])
    with pytest.raises(ValueError, match="missing label"):
        Classifier().fit(X, labels)
    with pytest.raises(ValueError, match="groups has missing"):
        Regressor().fit(X, y, groups=labels)


@pytest.mark.parametrize("base", [None, SGDRegressor()])
def test_a_lazy_frame_is_refused(regression, base):
    with pytest.raises(TypeError, match=r"X.collect\(\)"):
        Regressor(base).fit(pl.DataFrame(regression[0]).lazy(), regression[1])
