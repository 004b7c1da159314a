import pickle

import numpy as np
import pandas as pd
import pytest
import tolerate
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import SGDClassifier, SGDRegressor
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbootstop import BootstrapBlendClassifier as Classifier
from skbootstop import BootstrapBlendRegressor as Regressor
from skbootstop import (
    BootstrapEarlyStoppingRegressor,
    FeedForwardRegressor,
    LinearPathClassifier,
    LinearPathRegressor,
)
from skbootstop.exceptions import UnfamiliarRowsWarning
from skbootstop.inspection import oob_evaluate, oob_permutation_importance
from skbootstop.plot import BlendDisplay
from skbootstop.resampling import BlockBootstrap

ROWS = np.arange(60)


def mixed(blend, answer):
    return sum(
        w * answer(blend.named_estimators_[n]) for n, w in blend.weights_.items()
    )


def best_weights(cost, n):
    return minimize(
        cost,
        np.full(n, 1 / n),
        bounds=[(1e-9, 1)] * n,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    ).x


def test_each_path_is_the_wrapper_fitted_alone(regression):
    X, y = regression
    blend = pickle.loads(pickle.dumps(Regressor(random_state=3).fit(X, y)))
    for path in blend.named_estimators_.values():
        alone = clone(path).fit(X, y)
        assert_array_equal(alone.gamma_curve_, path.gamma_curve_)
        assert_array_equal(alone.estimators_samples_, blend.estimators_samples_)
    assert_allclose(blend.predict(X), mixed(blend, lambda path: path.predict(X)))


@tolerate.clipped_search
def test_the_weights_and_those_that_score_a_row(regression):
    X, y = regression
    blend = Regressor(random_state=0).fit(X, y)
    paths = np.array([p.oob_prediction_ for p in blend.named_estimators_.values()]).T

    def fitted_on(rows):
        errors = (paths - y[:, None])[rows]
        pull = 30 * np.mean(errors**2, axis=0).min()
        return best_weights(lambda w: np.sum((errors @ w) ** 2) + pull * w @ w, 4)

    assert_allclose(list(blend.weights_.values()), fitted_on(ROWS), atol=1e-4)
    assert_allclose(
        blend.oob_prediction_[7], paths[7] @ fitted_on(ROWS % 10 != 7), atol=1e-4
    )
    assert_allclose(blend.oob_score_, r2_score(y, blend.oob_prediction_))


@tolerate.clipped_search
def test_the_weights_of_classifiers(classification):
    X, y = classification
    blend = Classifier(random_state=0).fit(X, y)
    codes = np.searchsorted(blend.classes_, y)
    paths = blend.named_estimators_.values()
    chances = np.array([path.oob_decision_function_[ROWS, codes] for path in paths])
    best = best_weights(lambda w: -np.log(w @ chances).sum() - np.log(w).sum() / 2, 4)
    assert_allclose(list(blend.weights_.values()), best, atol=0.02)
    assert_allclose(blend.predict_proba(X), mixed(blend, lambda p: p.predict_proba(X)))
    assert_allclose(blend.oob_decision_function_.sum(axis=1), 1)


def test_it_follows_the_best_path_and_does_not_flatter_noise():
    X, y = make_friedman1(1200, noise=1, random_state=0)
    blend = Regressor(random_state=0).fit(X[:200], y[:200])
    errors = [
        1 - m.score(X[200:], y[200:])
        for m in (blend, *blend.named_estimators_.values())
    ]
    assert errors[0] < 1.05 * min(errors[1:])
    noises = np.random.RandomState(0).randn(8, 80)
    assert np.mean([blend.fit(X[:80], noise).oob_score_ for noise in noises]) < 0.02


@pytest.mark.parametrize("base", [0, 10])
def test_a_straight_line_goes_on_beyond_the_data(base):
    doses = np.repeat(2.0 ** np.arange(-1, 7), 5)[:, None]
    y = base + 2 * doses[:, 0] + np.random.RandomState(0).randn(40)
    blend = Regressor(random_state=0).fit(doses, y)
    with pytest.warns(UnfamiliarRowsWarning):
        assert_allclose(blend.predict([[128]]), base + 256, rtol=0.1)
    with pytest.warns(UserWarning, match="wild"):
        blend.predict([[5000]])
    blend.set_params(wild_cells="keep").fit(doses, y)
    with pytest.warns(UnfamiliarRowsWarning):
        assert_allclose(blend.predict([[5000]]), 10_000, rtol=0.1)


def test_own_learners_on_a_raw_frame(regression):
    X, y = pd.DataFrame(regression[0], columns=list("abcd")), regression[1]
    X["site"] = np.where(X.b.abs() > 1, "far", None)
    head = make_column_transformer((StandardScaler(), ["a", "b"]))
    slow = BootstrapEarlyStoppingRegressor(
        make_pipeline(head, SGDRegressor()), tol=0.01
    )
    learners = [
        ("sgd", slow),
        ("line", LinearPathRegressor()),
        ("net", FeedForwardRegressor()),
    ]
    blend = Regressor(learners, random_state=0).set_params(
        net="drop", line__penalty_decay=0.5
    )
    blend.fit(X, y)
    assert list(blend.weights_) == ["sgd", "line"] and not hasattr(slow, "best_iter_")
    assert blend.named_estimators_.sgd.tol == 0.01
    assert_allclose(blend.predict(X), mixed(blend, lambda path: path.predict(X)))
    assert oob_evaluate(blend, X, y).score == pytest.approx(blend.oob_score_)
    found = oob_permutation_importance(blend, X, y, random_state=0).importances_mean
    assert np.argsort(found)[-2:].tolist() == [4, 0]


def test_a_learner_that_only_votes(classification):
    blend = Classifier([("votes", SGDClassifier()), ("line", LinearPathClassifier())])
    assert blend.set_params(random_state=0).fit(*classification).oob_score_ > 0.5


@pytest.mark.parametrize("rate", [3.0, 1e200])
def test_a_path_that_diverges_gets_no_weight(regression, descent, rate):
    X, y = regression
    blend = Regressor(
        [("wild", descent(rate)), ("line", LinearPathRegressor())], random_state=0
    )
    with pytest.warns(ConvergenceWarning, match="'wild', which diverged"):
        blend.fit(X, y)
    assert blend.weights_ == {"wild": 0, "line": 1}
    assert_array_equal(blend.predict(X), blend.named_estimators_.line.predict(X))
    assert "wild diverged" in blend.summary()
    assert len(BlendDisplay.from_estimator(blend).ax_.get_legend().get_texts()) == 2
    with (
        pytest.warns(ConvergenceWarning),
        pytest.raises(ValueError, match="Every path"),
    ):
        blend.set_params(line="drop").fit(X, y)


def test_groups_blocks_weights_and_several_targets(regression):
    X, y = regression
    blend = Regressor(random_state=0).fit(X, y, groups=ROWS // 3)
    assert all(len(set(drawn)) % 3 == 0 for drawn in blend.estimators_samples_)
    weighted = clone(blend).fit(X, y, sample_weight=ROWS > 9)
    assert_allclose(weighted.predict(X), clone(blend).fit(X[10:], y[10:]).predict(X))
    blend.set_params(resampling=BlockBootstrap(30, block_length=4, gap=0))
    both = np.column_stack([y, X[:, 2]])
    bounds, weights = blend.fit(X, both).predict_interval(X), blend.weights_
    assert np.mean((bounds[..., 0] <= both) & (both <= bounds[..., 1])) > 0.85
    assert blend.fit(X, both * [1, 1000]).weights_ == pytest.approx(weights, abs=1e-3)


def test_routed_weights(regression, routing):
    X, y = regression
    learners = [
        ("line", LinearPathRegressor().set_partial_fit_request(sample_weight=False))
    ]
    for blend in (Regressor(random_state=0), Regressor(learners, random_state=0)):
        make_pipeline(blend).fit(X, y, sample_weight=1 + ROWS % 3, groups=ROWS // 2)
        assert "in 30 groups" in blend.summary()


@pytest.mark.parametrize(
    "backend", [pytest.param("loky", marks=pytest.mark.slow), "threading"]
)
def test_one_seed_gives_one_result_for_any_n_jobs(backend):
    X, y = make_friedman1(600, 5, noise=3, random_state=0)
    blend = Regressor(random_state=0)
    expected = blend.fit(X, y).predict(X)
    with parallel_config(backend):
        assert_array_equal(blend.set_params(n_jobs=2).fit(X, y).predict(X), expected)


@pytest.mark.parametrize(
    ("estimators", "cause"),
    [
        ([], "pairs"),
        ([SGDRegressor()], "pairs"),
        ([("a", SGDRegressor()), ("a", SGDRegressor())], "must differ"),
        ([("a__b", SGDRegressor())], "must differ"),
        ([("a", SGDClassifier())], "needs a regressor"),
        ([("a", "sgd")], "instance"),
    ],
)
def test_invalid_learners(regression, estimators, cause):
    with pytest.raises(ValueError, match=cause):
        Regressor(estimators).fit(*regression)


def test_which_learners_suit_a_table():
    def names(n_rows, n_columns, shift=0):
        X = sparse.random(n_rows, n_columns, 2 / n_columns, random_state=rng)
        prices = np.exp(np.linspace(0, 3, n_rows)) + shift
        return [name for name, _ in Regressor().default_learners(X, prices)]

    rng = np.random.default_rng(0)
    assert names(200, 9)[2:] == ["laplace", "matern", "poisson"]
    assert names(3000, 9, shift=-2)[2:] == ["laplace"]
    assert names(100_000, 9) == names(200, 50_000) == ["network", "linear"]


def test_the_default_learners_give_the_default_fit_and_can_be_tuned():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(80, 3))
    target = np.sin(inputs[:, 0]) + rng.normal(size=80) / 4
    blend = Regressor(random_state=0)
    learners = blend.default_learners(inputs, target)
    assert not hasattr(blend, "n_features_in_")
    listed = Regressor(learners, random_state=0).fit(inputs, target)
    assert listed.weights_ == blend.fit(inputs, target).weights_
    listed.set_params(network__estimator__alpha=30.0).fit(inputs, target)
    assert listed.weights_ != blend.weights_
