"""Predictions keep to what a target can be, and a flawed target is refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes

from skbootstop import (
    BootstrapBlendClassifier,
    BootstrapBlendRegressor,
    LinearPathClassifier,
    LinearPathRegressor,
)
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop.inspection import evaluate

X = load_diabetes().data[:, [0, 2, 3, 8]] * 21
TRAIN, NEW = slice(200), slice(200, None)
SIGNAL, NOISE = X[:, 1] + 0.5 * X[:, 3], np.random.default_rng(0).normal(size=len(X))


def line(**params):
    return Regressor(LinearPathRegressor(), random_state=0, **params)


MODELS = [line(), line(interval="constant"), BootstrapBlendRegressor(random_state=0)]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_pile_at_either_end_is_a_limit(model, sign):
    y = sign * np.minimum(90 + 12 * SIGNAL + 5 * NOISE, 100)
    model.fit(X[TRAIN], y[TRAIN])
    predicted, bounds = model.predict(X[NEW], confidence_level=0.9)
    assert max((sign * each).max() for each in (predicted, bounds)) == 100
    assert np.nanmax(sign * model.oob_prediction_) <= 100
    assert np.mean((bounds[:, 0] <= y[NEW]) & (y[NEW] <= bounds[:, 1])) > 0.84


@pytest.mark.parametrize("model", MODELS)
def test_prices_and_expected_counts_stay_above_zero(model):
    price = np.exp(0.7 * SIGNAL + 0.5 * NOISE)
    predicted, bounds = model.fit(X[TRAIN], price[TRAIN]).predict(X[NEW], 0.9)
    assert min(predicted.min(), bounds.min()) > 0
    count = np.random.default_rng(0).poisson(np.exp(0.7 * SIGNAL))
    predicted, bounds = model.fit(X[TRAIN], count[TRAIN]).predict(X[NEW], 0.9)
    assert predicted.min() > 0 == bounds.min()


def test_intervals_reach_a_pile_of_zeros_that_is_predicted_without_error():
    covered = []
    for seed in range(6):
        is_treated = np.random.default_rng(seed).random(len(X)) < 0.15
        inputs, y = np.c_[X, is_treated], is_treated * (12 + X[:, 1])
        model = Regressor(random_state=seed).fit(inputs[TRAIN], y[TRAIN])
        low, high = model.predict_interval(inputs[NEW]).T
        covered.append(np.mean((low <= y[NEW]) & (y[NEW] <= high)))
    assert min(covered) > 0.85


@pytest.mark.parametrize("mean", [0.2, 1, 5])
def test_a_count_has_no_ceiling(mean):
    is_free = []
    for seed in range(20):
        y = np.random.default_rng(seed).poisson(mean * np.exp(0.3 * X[TRAIN, 1]))
        model = line(n_iter_no_change=2).fit(X[TRAIN], y)
        with pytest.warns(UserWarning, match="unlike|wild"):
            far = model.predict_interval(np.tile([0, 12, 0, 0], (9, 1)), 0.99)
        is_free.append(far.max() != y.max())
    assert np.mean(is_free) >= 0.95


def test_each_target_has_its_own_limits():
    y = np.column_stack([np.clip(SIGNAL + NOISE, -1, 1), SIGNAL + NOISE])
    bounds = line().fit(X[TRAIN], y[TRAIN]).predict_interval(X[NEW])
    assert abs(bounds[:, 0]).max() == 1 < abs(bounds[:, 1]).max()


@pytest.mark.parametrize("code", [-99, -999, 9999])
def test_a_code_in_the_target_is_refused_with_its_rows(code):
    y, weights = SIGNAL + NOISE, np.ones(len(X))
    y[[3, 8, 205]], weights[[0, 3]] = code, 0
    with pytest.raises(ValueError, match=f"{code}, a usual code.* rows 8, 205 "):
        line().fit(X, y, sample_weight=weights)
    model = line().fit(X[TRAIN], y[TRAIN], sample_weight=y[TRAIN] != code)
    with pytest.raises(ValueError, match=r"cohort has .* row 5 "):
        evaluate(model, X[NEW], y[NEW])


def test_a_code_among_the_other_targets_is_a_value():
    y = (900 + 100 * SIGNAL).round()
    y[3] = 999
    assert line().fit(X, y).oob_score_ > 0.9


@pytest.mark.parametrize("n_rows", [150, 3000])
def test_a_classifier_refuses_an_amount(n_rows):
    inputs = np.random.default_rng(0).normal(size=(n_rows, 2))
    with pytest.raises(ValueError, match="BootstrapBlendRegressor"):
        BootstrapBlendClassifier().fit(inputs, (400 * inputs[:, 0]).astype(int))


def test_the_same_index_in_another_order_gets_a_warning():
    frame, y = pd.DataFrame(X), pd.Series(SIGNAL + NOISE, name="cost")
    ordered = frame.sort_values(1)
    with pytest.warns(UserWarning, match=r"X and y have the same index.*loc"):
        line().fit(ordered, y)
    with pytest.warns(UserWarning, match="X and sample_weight have the same index"):
        line().fit(ordered, y[ordered.index], sample_weight=abs(y))
    summary = line().fit(ordered, y[ordered.index]).summary()
    assert "no warnings" in summary and "It predicts cost." in summary
    model = line().fit(frame[NEW], y[NEW].reset_index(drop=True))
    assert "no warnings" in model.summary()
    assert_allclose(model.oob_score_, line().fit(X[NEW], y.to_numpy()[NEW]).oob_score_)


def test_a_learner_alone_warns_of_an_amount_as_classes():
    rng = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="as an amount has"):
        LinearPathClassifier(max_iter=1).fit(rng.normal(size=(60, 2)), np.arange(60))
