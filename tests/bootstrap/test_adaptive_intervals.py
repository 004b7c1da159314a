"""Intervals whose width follows the noise."""

import pickle

import numpy as np
import pandas as pd
import pytest
import tolerate
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    StandardScaler,
)

from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop import FeedForwardRegressor, LinearPathRegressor

NOISES = {
    "with the prediction": lambda X: 0.3 * np.exp(1.2 * X[:, 0]),
    "with another input": lambda X: 0.3 * np.exp(1.2 * X[:, 1]),
    "at both ends": lambda X: 0.15 + X[:, 1] ** 2,
    "even": lambda X: np.full(len(X), 0.5),
}


@pytest.mark.parametrize("name", NOISES)
def test_the_width_is_near_that_of_the_true_quantiles(descent, name):
    rng = np.random.RandomState(0)
    X = rng.uniform(-1, 1, (4000, 3))
    noise = NOISES[name](X)
    y = 2 * X[:, 0] + noise * rng.randn(4000)
    model = Regressor(descent(2), random_state=0).fit(X[:1000], y[:1000])
    low, high = model.predict_interval(X[1000:]).T
    true = 2 * stats.norm.ppf(0.95) * noise[1000:]
    assert np.abs(np.log((high - low) / true)).mean() < 0.15
    is_inside = (low <= y[1000:]) & (y[1000:] <= high)
    quarters = is_inside[noise[1000:].argsort()].reshape(4, -1).mean(axis=1)
    assert quarters.min() > 0.84 and 0.88 < quarters.mean() < 0.92


def test_weights_choose_the_residuals_that_count(descent):
    rng = np.random.RandomState(0)
    X, noise = rng.randn(600, 2), np.tile([0.1, 1], 300)
    y = X[:, 0] + noise * rng.randn(600)
    for weights, expected in (([7, 1e-4], 0.1), ([1e-4, 7], 1)):
        model = Regressor(descent(0.5), random_state=0)
        model.fit(X, y, sample_weight=np.tile(weights, 300))
        width = np.diff(model.predict_interval(X)).mean()
        assert_allclose(width, 2 * stats.norm.ppf(0.95) * expected, rtol=0.2)


@tolerate.wild_cells
def test_bounds_nest_hold_the_prediction_and_keep_the_targets_sign(regression):
    X, y = regression
    Y, new = np.c_[y - y[1:].min(), 1e6 * y], np.vstack([X, 30 * X])
    Y[0], weights = -1, np.arange(60) > 0  # a row of weight zero says nothing
    model = Regressor(random_state=0).fit(X, Y, sample_weight=weights)
    predicted, wide = model.predict(new, confidence_level=0.9)
    narrow = model.predict_interval(new, 0.1)
    steps = [wide[..., 0], narrow[..., 0], predicted, narrow[..., 1], wide[..., 1]]
    assert (np.diff(steps, axis=0) >= 0).all() and (predicted[:, 0] < 0).any()
    assert (wide[:, 0, 0] >= np.minimum(predicted[:, 0], 0)).all()
    assert (wide[:, 1, 0] < np.minimum(predicted[:, 1], 0)).any()
    assert_allclose(model.predict_interval(new[5:6]), wide[5:6])


@tolerate.error_in_few_rows
@tolerate.unfamiliar_rows
def test_with_a_log_base_the_bounds_are_multiples_of_the_prediction(descent):
    rng = np.random.RandomState(0)
    X = rng.randn(500, 2)
    y = np.exp(1.5 * X[:, 0] + 0.8 * rng.randn(500))
    base = TransformedTargetRegressor(descent(0.5), func=np.log, inverse_func=np.exp)
    model = Regressor(make_pipeline(StandardScaler(), base), random_state=0).fit(X, y)
    predicted, bounds = model.predict(np.c_[-4:5, [0] * 9], confidence_level=0.9)
    true = 0.8 * stats.norm.ppf([[0.05, 0.95]] * 9)
    assert_allclose(np.log(bounds / predicted[:, None]), true, rtol=0.35)


def linear_bounds(X, y):
    return (
        Regressor(LinearPathRegressor(), random_state=0).fit(X, y).predict_interval(X)
    )


@pytest.mark.parametrize("n_columns", [3, 70])
def test_sparse_inputs_give_the_bounds_of_dense_ones(n_columns):
    X = sparse.random(50, n_columns, 0.3, random_state=0).toarray()
    X[:, 1] = 0.1
    y = X[:, 0] + np.exp(2 * X[:, 2]) * np.random.RandomState(0).randn(50)
    assert_allclose(linear_bounds(sparse.csr_array(X), y), linear_bounds(X, y), 1e-5)


@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array])
def test_the_bounds_are_alike_in_any_unit_of_the_inputs(hold):
    X = np.random.default_rng(0).normal(size=(50, 4))
    y, X = np.exp(X[:, 0] / 2 + X[:, 2] / 2) * X[:, 3], X * [1, 1, 1, 0]
    found = linear_bounds(hold(X * [1e-200, 1, 1e200, 1]), y)
    assert_allclose(found, linear_bounds(X, y), 1e-5)


@tolerate.still_falling
def test_a_boosters_frame_with_gaps_gives_the_arrays_intervals(regression):
    X, y = regression
    new = np.where(np.eye(60, 4), np.nan, X)
    base = HistGradientBoostingRegressor(min_samples_leaf=5)
    model = Regressor(base, max_iter=5, random_state=0)
    expected = model.fit(X, y).predict_interval(new)
    model.fit(pd.DataFrame(X), y)
    assert_allclose(model.predict_interval(pd.DataFrame(new)), expected)
    assert np.isfinite(expected).all()


def test_a_column_that_a_pipeline_drops_plays_no_part(regression):
    X, y = np.column_stack(regression), regression[1]
    keep = make_column_transformer(("passthrough", [0, 1]))
    base = make_pipeline(keep, FeedForwardRegressor())
    model = Regressor(base, random_state=0).fit(X, y)
    blanked = X * [1, 1, 1, 1, 0]
    assert_allclose(model.predict_interval(blanked), model.predict_interval(X))


@tolerate.untested_rows
@pytest.mark.parametrize(
    "settings", [{"n_estimators": 1}, {"resampling": KFold(3)}], ids=["one", "folds"]
)
@pytest.mark.parametrize("size", [0, 1e-100, 1e100])
def test_awkward_fits_give_finite_bounds(regression, settings, size):
    X, y = regression
    model = Regressor(random_state=0, **settings).fit(X, size * y)
    bounds = model.predict_interval(X)
    assert np.isfinite(bounds).all()
    if size:
        assert 0.5 < np.diff(bounds).mean() / size < 6


def test_adaptive_intervals_store_no_further_value_of_x(regression):
    def stored_values(interval):
        stored = pickle.dumps(Regressor(interval=interval, random_state=0).fit(X, y))
        return {value for value in X.ravel() if value.tobytes() in stored}

    X, y = regression
    assert stored_values("adaptive") == stored_values("constant") < set(X.ravel())


def test_refusals(regression):
    with pytest.raises(ValueError, match="interval must be one of"):
        Regressor(interval="local").fit(*regression)
    model = Regressor(interval="constant", random_state=0).fit(*regression)
    with pytest.raises(ValueError, match="Fit it again"):
        model.set_params(interval="adaptive").predict_interval(regression[0])
