"""A base of another library gets the encoded table if it cannot take the raw one."""

import numpy as np
import pandas as pd
import pytest
import tolerate
from numpy.testing import assert_allclose
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import SGDClassifier, SGDRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbootstop import BootstrapBlendRegressor, LinearPathRegressor
from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop.inspection import oob_evaluate, oob_permutation_importance

BRIEF = {"n_estimators": 6, "max_iter": 30, "random_state": 0}
TREES = {"learning_rate": 0.3, "min_samples_leaf": 5}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "site": rng.choice(["a", "b", "c"], 240).astype(object),
            "dose": rng.normal(size=240),
            "day": pd.Timestamp("2020") + pd.to_timedelta(rng.random(240) * 99, "D"),
        }
    )
    y = (3.0 * (X.site == "b") + X.dose + 0.3 * rng.normal(size=240)).to_numpy()
    return X.assign(dose=X.dose.mask(rng.random(240) < 0.02)), y


@tolerate.still_falling
@pytest.mark.parametrize(
    "base",
    [
        GradientBoostingRegressor(**TREES),
        HistGradientBoostingRegressor(**TREES),
        MLPRegressor(hidden_layer_sizes=8, learning_rate_init=0.05, batch_size=20),
        SGDRegressor(),
    ],
)
def test_text_dates_and_gaps_are_taken(base, table):
    X, y = table
    model = Regressor(base, **BRIEF).fit(
        X[:120], y[:120], X_test=X[120:], y_test=y[120:]
    )
    assert model.score(X[120:], y[120:]) > 0.85
    assert model.test_curve_[model.best_iter_ - 1] < 0.25 * y.var()
    assert oob_evaluate(model, X[:120], y[:120]).score == pytest.approx(
        model.oob_score_
    )
    falls = oob_permutation_importance(model, X[:120], y[:120]).importances_mean
    assert falls.argsort().tolist() == [2, 1, 0]


def test_a_refitted_classifier_with_its_own_rule_takes_them(table):
    X, y = table
    base = SGDClassifier(loss="modified_huber", alpha=0.1)
    assert Classifier(base, refit=True, **BRIEF).fit(X, y > 1).score(X, y > 1) > 0.85


def test_what_a_base_takes_itself_is_left_as_it_is(table):
    X, y = table
    X = X.drop(columns="day").astype({"site": "category"})
    model = Regressor(HistGradientBoostingRegressor(**TREES), **BRIEF).fit(X, y)
    assert model.estimators_[0].is_categorical_.tolist() == [True, False]
    assert_allclose(
        model.predict(X), np.mean([m.predict(X) for m in model.estimators_], 0)
    )


def test_a_blend_encodes_for_the_learners_that_need_it(table):
    trees = Regressor(GradientBoostingRegressor(**TREES), max_iter=20)
    learners = [("trees", trees), ("linear", LinearPathRegressor())]
    blend = BootstrapBlendRegressor(learners, n_estimators=6, random_state=0).fit(
        *table
    )
    assert min(path.score(*table) for path in blend.named_estimators_.values()) > 0.9


def test_a_pipeline_is_not_helped(table):
    with pytest.raises((TypeError, ValueError)):
        Regressor(make_pipeline(StandardScaler(), SGDRegressor())).fit(*table)


def test_a_setting_that_would_point_at_other_columns_is_refused(table):
    X, y = table
    X = X.assign(site=X.site.replace("c", "a"))
    with pytest.raises(ValueError, match="monotonic_cst would point at other columns"):
        Regressor(HistGradientBoostingRegressor(monotonic_cst=[0, 1, 0])).fit(X, y)


@tolerate.still_falling
@pytest.mark.parametrize(
    "model",
    [Regressor(), Regressor(SGDRegressor(), max_iter=30), BootstrapBlendRegressor()],
)
def test_declared_labels_are_labels_for_any_model(model):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(20, size=400), rng.normal(size=400)])
    y = rng.normal(0, 2, 20)[X[:, 0].astype(int)] + rng.normal(0, 0.3, 400)
    model.set_params(categorical_features=[0], random_state=0).fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.9


def test_declared_labels_are_not_lost_on_a_pipeline(regression):
    base = make_pipeline(StandardScaler(), SGDRegressor())
    with pytest.raises(ValueError, match="no effect on a Pipeline"):
        Regressor(base, categorical_features=[0]).fit(*regression)
