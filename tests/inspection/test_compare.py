"""A model against another estimator, on the same resamples."""

import warnings
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, LeaveOneOut
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from skbootstop import (
    BootstrapBlendRegressor,
    BootstrapEarlyStoppingSurvival,
    BootstrapSearchCV,
    LinearPathClassifier,
    LinearPathRegressor,
)
from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop.inspection import oob_compare, oob_evaluate
from skbootstop.resampling import BlockBootstrap


class Spy(Ridge):
    """Notes its rows, whose numbers are in the last column, and their weights."""

    seen: ClassVar[list] = []

    def fit(self, X, y, sample_weight=None):
        self.rows_, self.weights_ = X[:, -1].astype(int), sample_weight
        return super().fit(X[:, :-1], y, sample_weight)

    def predict(self, X):
        self.seen.append((self.rows_, self.weights_, X[:, -1].astype(int)))
        return super().predict(X[:, :-1])


class Fixed(DummyRegressor):
    """Predicts its first column, whatever it is trained on."""

    def predict(self, X):
        return X[:, 0]


def linear(**params):
    return Regressor(LinearPathRegressor(), random_state=0, **params)


def straight(seed, n, n_columns=4):
    rng = np.random.RandomState(seed)
    X = rng.randn(n, n_columns)
    return X, X[:, 0] + 0.7 * X[:, 1] + rng.randn(n)


@pytest.mark.parametrize("plan", ["rows", "groups", "blocks"])
def test_the_rival_gets_distinct_rows_of_the_models_resamples(plan):
    (X, y), rows = straight(0, 90), np.arange(90)
    X, weights = np.c_[X, rows], rows % 7 / 2
    model = linear(resampling=BlockBootstrap() if plan == "blocks" else None)
    groups = rows // 3 if plan == "groups" else None
    model.fit(X, y, groups=groups, sample_weight=weights)
    Spy.seen.clear()
    oob_compare(model, Spy(), X, y, scoring=["r2", "neg_mean_absolute_error"])
    fits = zip(model.estimators_samples_, Spy.seen[::2], Spy.seen[1::2], strict=True)
    for drawn, (train, given, test), (fewer, _, again) in fits:
        assert train.tolist() == sorted(set(drawn)) and set(fewer) < set(train)
        assert_allclose(given, weights[train])
        assert weights[test].all() and test.tolist() == again.tolist()
        unit = rows if groups is None else groups
        assert not set(unit[train]) & set(unit[test])


def test_against_a_fixed_rule_the_difference_is_that_of_the_weighted_rows():
    (X, y), weights = straight(0, 80), 1 + np.arange(80) % 3
    model = linear().fit(X, y, sample_weight=weights)
    name = "neg_mean_squared_error"
    found = oob_compare(model, Fixed(), X, y, scoring=name, random_state=3)
    rows = model.oob_counts_ > 0
    errors = np.square([model.oob_prediction_ - y, X[:, 0] - y])[:, rows]
    own, other = -np.average(errors, 1, weights[rows])
    assert_allclose([found.other.score, found.score], [other, own - other])
    assert found.model == oob_evaluate(model, X, y, scoring=name, random_state=3)
    assert found.low < found.score < found.high


@pytest.mark.slow
def test_a_scorer_gives_what_its_name_gives(regression):
    model, name = linear().fit(*regression), "neg_mean_squared_error"
    quick, slow = (
        oob_compare(model, Ridge(), *regression, scoring=each)
        for each in (name, get_scorer(name))
    )
    assert_allclose([slow.low, slow.high], [quick.low, quick.high])


def test_a_model_differs_from_itself_by_zero(regression):
    X, y = regression
    search = BootstrapSearchCV(linear(), {"estimator__penalty_decay": [0.3, 0.5]})
    blend = BootstrapBlendRegressor(random_state=0)
    for model in (make_pipeline(StandardScaler(), search), blend):
        params = {"groups": np.arange(60) // 2} if model is blend else {}
        model.fit(X, y, **params)
        for other in (model, clone(model)):
            found = oob_compare(model, other, X, y)
            assert_allclose([found.low, found.score, found.high], 0, atol=1e-9)


def test_the_rival_is_scored_as_one_fit_on_all_rows():
    """Bagging would flatter a tree, and a resample's rows would starve 20 weights."""
    errors = []
    for seed in range(6):
        X, y = straight(seed, 2100, 20)
        model = linear().fit(X[:100], y[:100])
        for rival in (DecisionTreeRegressor(random_state=0), LinearRegression()):
            found = oob_compare(model, rival, X[:100], y[:100]).score
            true = rival.fit(X[:100], y[:100]).score(X[100:], y[100:])
            errors.append(found - model.score(X[100:], y[100:]) + true)
    assert (abs(np.reshape(errors, (6, 2)).mean(axis=0)) < [0.15, 0.05]).all()


@pytest.mark.slow
def test_the_interval_holds_the_true_difference():
    hits, errors, widths = [], [], []
    for seed in range(80):
        X, y = straight(seed, 3150)
        model = linear().set_params(random_state=seed).fit(X[:150], y[:150])
        for rival in (Ridge(), DecisionTreeRegressor(random_state=0)):
            found = oob_compare(model, rival, X[:150], y[:150])
            true = model.score(X[150:], y[150:])
            true -= rival.fit(X[:150], y[:150]).score(X[150:], y[150:])
            hits.append(found.low <= true <= found.high)
            errors.append(found.score - true)
            widths.append(found.high - found.low)
    hits, errors, widths = np.reshape([hits, errors, widths], (3, 80, 2))
    assert (hits.mean(axis=0) >= 0.9).all()
    assert (np.median(widths, axis=0) < 2 * 4 * errors.std(axis=0)).all()


def test_classifiers_are_asked_for_what_the_score_reads():
    X, y = straight(0, 120)
    y = np.where(y > 1.3, "yes", "no")
    model = Classifier(LinearPathClassifier(), random_state=0).fit(X, y)
    # Fits with fewer positives give lower chances, which must not count as a ranking.
    constant = oob_compare(model, DummyClassifier(), X, y, scoring="roc_auc")
    assert constant.other.score == 0.5 and constant.low > 0
    found = oob_compare(model, RidgeClassifier(), X, y, scoring=["roc_auc", "accuracy"])
    decisions = RidgeClassifier().fit(X, y).decision_function(X)
    assert abs(found["roc_auc"].other.score - roc_auc_score(y, decisions)) < 0.04
    assert found["accuracy"].low < 0 < found["accuracy"].high
    options = {"scoring": "sensitivity", "threshold": 0.01}
    assert oob_compare(model, DummyClassifier(), X, y, **options).other.score == 1
    with pytest.raises(ValueError, match="has no predict_proba"):
        oob_compare(model, RidgeClassifier(), X, y, scoring="neg_log_loss")


def test_two_flawless_models_are_not_proved_equal():
    y = np.arange(40) % 2
    X = y[:, None] + np.random.RandomState(0).rand(40, 1) / 10
    model = Classifier(LinearPathClassifier(), random_state=0).fit(X, y)
    found = oob_compare(model, RidgeClassifier(), X, y)
    assert found.low < -0.05 < found.score == 0 < 0.05 < found.high


def test_a_raw_table_is_encoded_only_for_a_rival_that_needs_it():
    X, y = straight(0, 90)
    frame = pd.DataFrame({"x": X[:, 0], "site": np.where(X[:, 1] > 0, "a", "b")})
    model = linear().fit(frame, y)
    own = make_column_transformer((OneHotEncoder(), ["site"]), remainder="passthrough")
    plain = oob_compare(model, LinearRegression(), frame, y)
    piped = oob_compare(model, make_pipeline(own, LinearRegression()), frame, y)
    assert_allclose(plain.other.score, piped.other.score)
    frame.loc[5, ["x", "site"]] = np.nan, "c"
    assert oob_compare(model.fit(frame, y), Ridge(), frame, y).other.score > 0.3
    with pytest.raises(ValueError, match=r"unknown categories|NaN"):
        oob_compare(model, make_pipeline(own, Ridge()), frame, y)


def test_weights_and_groups_reach_a_search_and_its_pipeline():
    (X, y), rows = straight(0, 60), np.arange(60)
    X, weights = np.c_[X, rows], 1.0 + rows % 2
    model = linear(resampling=GroupKFold(2))
    model.fit(X, y, groups=rows // 5, sample_weight=weights)
    Spy.seen.clear()
    search = GridSearchCV(make_pipeline(Spy()), {"spy__alpha": [1]}, cv=GroupKFold(2))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*does not support sample_weight")
        oob_compare(model, search, X, y)
    for train, given, test in Spy.seen:
        assert not set(train // 5) & set(test // 5)
        assert_allclose(given, weights[train])
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        oob_compare(model, KNeighborsRegressor(), X, y)


@pytest.mark.parametrize("plan", [KFold(4), LeaveOneOut()], ids=["folds", "one out"])
def test_plans_that_test_each_row_once(plan):
    X, y = straight(0, 24, 2)
    found = oob_compare(linear(resampling=plan).fit(X, y), Ridge(), X, y)
    assert found.low < 0 < found.high and abs(found.score) < 0.2


def test_a_survival_rival_is_an_order_of_risk():
    X, risk = straight(0, 100)
    y = np.rec.fromarrays([np.arange(100) % 3 > 0, np.exp(-risk)], names="e,t")

    class Risk(Fixed):
        def fit(self, X, y):
            assert y.dtype.names
            return self

    base = LinearPathRegressor(loss="poisson")
    model = BootstrapEarlyStoppingSurvival(base, random_state=0).fit(X, y)
    pairs = y["e"][:, None] & (y["t"][:, None] < y["t"])
    expected = (X[:, :1] > X[:, 0])[pairs].mean()
    assert abs(oob_compare(model, Risk(), X, y).other.score - expected) < 0.01
    with pytest.raises(ValueError, match="only as an order of risk"):
        oob_compare(model, Risk(), X, y, scoring="neg_integrated_brier_score")


def test_it_repeats_and_refuses(regression):
    X, y = regression
    model, tree = linear().fit(X, y), DecisionTreeRegressor(splitter="random")
    assert oob_compare(model, tree, X, y) == oob_compare(model, tree, X, y)
    assert tree.random_state is None and not hasattr(tree, "tree_")
    for other, options, message in [
        (DummyClassifier(), {}, "must be a regressor"),
        (FrozenEstimator(Ridge().fit(X, y)), {}, "frozen"),
        (Ridge(), {"scoring": "calibration_slope"}, "not a better one"),
        (Ridge(), {"threshold": 0.3}, "two classes"),
    ]:
        with pytest.raises(ValueError, match=message):
            oob_compare(model, other, X, y, **options)
    with pytest.raises(TypeError, match="an instance"):
        oob_compare(model, Ridge, X, y)
