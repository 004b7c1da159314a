"""Out-of-bag scores and their confidence intervals."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
import tolerate
from known_learners import Echo, EchoRisk
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbootstop import BootstrapBlendRegressor, BootstrapSearchCV
from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop.inspection import evaluate, oob_evaluate, oob_permutation_importance
from skbootstop.resampling import BlockBootstrap

STORED = Path(__file__).parents[1] / "stored/0.1.0" / f"sklearn-{sklearn.__version__}"


def echo(n_targets=1):
    """Return a model that predicts the first columns of X."""
    X, y = np.random.RandomState(1).randn(2, 60, n_targets)
    return Regressor(Echo(), random_state=0).fit(X, y.squeeze())


def echo_risk():
    X = np.random.RandomState(1).uniform(0.05, 0.95, (60, 1))
    return Classifier(EchoRisk(), random_state=0).fit(X, np.arange(60) % 2)


@tolerate.unfamiliar_rows
@pytest.mark.parametrize(
    "name", ["r2", "neg_mean_squared_error", "accuracy", "neg_log_loss", "roc_auc"]
)
def test_a_weighted_score_is_scikit_learns_on_the_repeated_rows(name):
    rng = np.random.RandomState(0)
    if name in ("accuracy", "neg_log_loss", "roc_auc"):
        X = rng.randint(1, 6, (40, 1)) / 7  # with ties
        model, y = echo_risk(), rng.randint(2, size=40)
    else:
        model, (X, y) = echo(2), 1e3 + rng.randn(2, 40, 2)
    weights, scorer = rng.rand(40), metrics.get_scorer(name)
    for counts in rng.poisson(size=(5, 40)):
        found = evaluate(model, X, y, scoring=name, sample_weight=counts * weights)
        rows = np.arange(40).repeat(counts)
        expected = scorer(model, X[rows], y[rows], sample_weight=weights[rows])
        assert_allclose(found.score, expected)


@tolerate.untested_rows
def test_scores_are_the_metrics_of_the_rows_ever_left_out(regression, classification):
    weights = np.arange(60) % 4
    X, y = regression
    model = Regressor(n_estimators=3, random_state=0).fit(X, y, sample_weight=weights)
    rows = model.oob_counts_ > 0
    found = oob_evaluate(model, X, y, scoring=["neg_mean_absolute_error", "loss"])
    errors = np.abs(y - model.oob_prediction_)[rows]
    for result, power in zip(found.values(), (1, 2), strict=True):
        expected = -np.average(errors**power, weights=weights[rows])
        assert_allclose(result.score, expected)
        assert result.low < result.score < result.high <= 0
        assert result.n_rows == rows.sum() < 45
    assert_allclose(oob_evaluate(model, X, y).score, model.oob_score_)

    labels = np.where(classification[1] == "top", "ill", "well")
    model = Classifier(n_estimators=3, random_state=0).fit(X, labels)
    rows = model.oob_counts_ > 0
    auc = metrics.roc_auc_score(labels[rows], model.oob_decision_function_[rows, 1])
    assert_allclose(oob_evaluate(model, X, labels, scoring="roc_auc").score, auc)


def test_a_class_of_one_row_is_a_miss_for_labels_and_has_no_probability(classification):
    X, y = classification
    y[0] = "odd"
    model = Classifier(random_state=0).fit(X, y)
    assert_allclose(oob_evaluate(model, X, y).score, model.oob_score_)
    assert -1.5 < oob_evaluate(model, X, y, scoring="neg_log_loss").score < 0
    with pytest.raises(ValueError, match="lack a class"):
        oob_evaluate(model, X, y, scoring="roc_auc_ovr")


@tolerate.untested_rows
def test_a_callable_gets_the_users_rows_with_their_out_of_bag_predictions(regression):
    X, y = pd.DataFrame(regression[0], columns=list("abcd")), regression[1]
    model = Regressor(n_estimators=4, random_state=0).fit(X, y)

    def cost(estimator, X, y):
        return -np.mean(X["a"].to_numpy() ** 2 * np.abs(estimator.predict(X) - y))

    expected = -np.nanmean(X["a"] ** 2 * np.abs(model.oob_prediction_ - y))
    assert_allclose(oob_evaluate(model, X, y, scoring=cost).score, expected)
    with pytest.raises(ValueError, match="that very object"):
        oob_evaluate(model, X, y, scoring=lambda e, X, y: e.score(X + 1, y))


@pytest.mark.parametrize("level", [0.8, 0.95, 0.99])
def test_for_a_fixed_model_the_interval_is_students_on_the_units(level):
    losses = np.random.RandomState(0).uniform(1, 2, 40)
    expected = stats.t.interval(level, 39, -losses.mean(), stats.sem(losses))
    units = np.arange(200) // 5
    options = {"scoring": "neg_mean_squared_error", "confidence_level": level}
    X, y = np.sqrt(losses)[units, None], np.zeros(200)
    result = evaluate(echo(), X, y, groups=units, **options)
    half = (expected[1] - expected[0]) / 2
    assert_allclose([result.low, result.high], expected, atol=0.2 * half)


def test_a_flawless_sample_does_not_prove_a_flawless_model():
    y = np.arange(50) % 2
    X = (0.8 * y + np.linspace(0.09, 0.11, 50))[:, None]
    exact = stats.binomtest(50, 50).proportion_ci(0.95).low
    accuracy, auc = evaluate(
        echo_risk(), X, y, scoring=["accuracy", "roc_auc"]
    ).values()
    assert_allclose([accuracy.low, accuracy.high], [exact, 1], atol=0.01)
    assert auc.low < 0.98 and auc.score == auc.high == 1


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 6], ids=["rows", "subjects"])
def test_the_interval_holds_the_true_score(descent, size):
    hits, widths, errors = [], [], []
    for seed in range(40):
        rng = np.random.RandomState(seed)
        groups = np.arange(2400) // size
        table = rng.randn(2400, 4)[groups] + 0.2 * rng.randn(2400, 4)
        X, y, n = table[:, :3], table[:, 0] + table[:, 3], 80 if size == 1 else 180
        model = Regressor(descent(0.7), n_iter_no_change=1, tol=0.1, random_state=seed)
        model.fit(X[:n], y[:n], groups=groups[:n])
        result, true = oob_evaluate(model, X[:n], y[:n]), model.score(X[n:], y[n:])
        hits.append(result.low <= true <= result.high)
        widths.append(result.high - result.low)
        errors.append(result.score - true)
    assert np.mean(hits) >= 0.85
    assert np.median(widths) < 1.6 * 4 * np.std(errors)


def test_the_units_are_the_fits_unless_groups_name_others(regression):
    groups = np.arange(120) // 4
    X, y = regression[0][groups], regression[1][groups] + np.arange(120) / 1000
    model = Regressor(random_state=0).fit(X, y, groups=groups)
    own = oob_evaluate(model, X, y, random_state=0)
    assert own == oob_evaluate(model, X, y, groups=groups.astype(str), random_state=0)
    rows = oob_evaluate(model, X, y, groups=np.arange(120), random_state=0)
    assert rows.score == own.score and own.low < rows.low < rows.high < own.high
    with pytest.warns(UserWarning, match="Pass groups= to fit"):
        oob_evaluate(model, X, y, groups=np.arange(120) // 8)


def test_one_unit_gives_no_bounds(regression):
    model = Regressor(resampling=BlockBootstrap(), random_state=0).fit(*regression)
    assert oob_evaluate(model, *regression).low < model.oob_score_
    with pytest.warns(UserWarning, match="only one independent unit"):
        result = oob_evaluate(model, *regression, groups=np.zeros(60))
    assert np.isnan([result.low, result.high]).all()


def test_searches_pipelines_and_folds(regression):
    X, y = regression
    name, grid = "neg_mean_squared_error", {"estimator__alpha": [1, 10]}
    search = BootstrapSearchCV(
        Regressor(scoring=name, resampling=KFold(3), random_state=0), grid
    )
    model = make_pipeline(StandardScaler(), search).fit(X, y)
    result = oob_evaluate(model, X, y)
    mse = metrics.mean_squared_error(y, search.best_estimator_.oob_prediction_)
    assert result.low < -mse < result.high and np.isclose(result.score, -mse)


def test_a_blend_gives_its_score_its_importance_and_intervals(regression):
    X, y = regression
    model = BootstrapBlendRegressor(random_state=0)
    model.fit(X, y, groups=np.arange(60) // 2, sample_weight=1 + np.arange(60) % 3)
    result = oob_evaluate(model, X, y)
    assert_allclose(result.score, model.oob_score_)
    assert result.low < result.score < result.high
    means = oob_permutation_importance(model, X, y, random_state=0).importances_mean
    assert means.argsort()[2:].tolist() == [1, 0]
    predicted, bounds = model.predict(X + 0.5, confidence_level=0.1)
    assert ((bounds[:, 0] <= predicted) & (predicted <= bounds[:, 1])).all()


@tolerate.error_in_few_rows
@pytest.mark.parametrize("seed", range(10))
def test_a_blend_knows_its_own_long_tailed_rows(seed):
    rng = np.random.RandomState(seed)
    X = rng.lognormal(0, 3, (60, 1))
    y = X[:, 0] * rng.lognormal(0, 0.7, 60)
    model = BootstrapBlendRegressor(random_state=0).fit(X, y)
    assert_allclose(oob_evaluate(model, X, y).score, model.oob_score_)
    with pytest.raises(ValueError, match="not the model's training inputs"):
        oob_evaluate(model, X[::-1], y)


@pytest.mark.skipif(not STORED.exists(), reason="no pickles of this scikit-learn")
@pytest.mark.parametrize("name", ["blocks", "groups-and-weights"])
def test_a_model_of_format_1(name):
    model, _, calls = pickle.loads((STORED / f"{name}.pickle").read_bytes())
    X, y = calls[-1][1]
    result = oob_evaluate(model, X, y)
    assert result.low < result.score <= result.high
    assert_allclose(result.score, model.oob_score_)
    with pytest.raises(ValueError, match="that fit was given"):
        oob_evaluate(model, X, y[::-1])


@tolerate.untested_rows
@pytest.mark.skipif(not STORED.exists(), reason="no pickles of this scikit-learn")
@pytest.mark.parametrize("name", ["mlp", "pipeline", "several-targets"])
def test_three_members_of_format_1_cannot_show_their_groups(name):
    model, _, calls = pickle.loads((STORED / f"{name}.pickle").read_bytes())
    X, y = calls[-1][1]
    with pytest.raises(ValueError, match="too few to show that"):
        oob_evaluate(model, X, y)
    assert_allclose(oob_evaluate(model.fit(X, y), X, y).score, model.oob_score_)


def test_refusals(regression):
    X, y = regression
    model = Regressor(random_state=0).fit(X, y)
    for arguments, options, message in [
        ((X[:50], y[:50]), {}, "fitted on 60 rows"),
        ((X[::-1], y[::-1]), {}, "y is not"),
        ((X[::-1], y), {}, "X is not"),
        ((X[:, :3], y), {}, "3 features"),
        ((X, y), {"confidence_level": 95}, "confidence_level must"),
        ((X, y), {"scoring": "roc_auc"}, "cannot score"),
        ((X, y), {"scoring": metrics.r2_score}, "make_scorer"),
        ((X, y), {"scoring": []}, "no scorers"),
        ((X, y), {"groups": [1, 2]}, "one label for each"),
    ]:
        with pytest.raises(ValueError, match=message):
            oob_evaluate(model, *arguments, **options)
    with pytest.raises(NotFittedError):
        oob_evaluate(Regressor(), X, y)
    with pytest.raises(TypeError, match="got Ridge"):
        oob_evaluate(Ridge().fit(X, y), X, y)


def test_blocks_of_a_trend_give_r2_a_sane_interval():
    # A member's own block hardly varies, so its own R2 is far below zero.
    X = np.arange(80.0)[:, None]
    y = X[:, 0] + 4 * np.random.RandomState(0).randn(80)
    model = Regressor(resampling=BlockBootstrap(30), random_state=0).fit(X, y)
    found = oob_evaluate(model, X, y)
    assert 0.7 < found.low < found.score < found.high < 1
