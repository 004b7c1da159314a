"""Scores on a test cohort, at a threshold, and with few positives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbootstop import (
    BootstrapBlendClassifier,
    BootstrapSearchCV,
    LinearPathClassifier,
    LinearPathRegressor,
)
from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop.exceptions import FewRowsWarning
from skbootstop.inspection import evaluate, oob_evaluate
from skbootstop.resampling import BlockBootstrap

RNG = np.random.RandomState(0)
X, X_NEW = RNG.randn(2, 120, 3)
Y, Y_NEW = (each[:, 0] + RNG.randn(120) for each in (X, X_NEW))
WEIGHTS = np.arange(120) % 4


def linear(**params):
    return Regressor(LinearPathRegressor(), random_state=0, **params)


def logistic(y):
    return Classifier(LinearPathClassifier(), random_state=0).fit(X, y)


def test_scores_are_those_of_the_models_own_predictions():
    grid, name = {"estimator__penalty_decay": [0.3, 0.5]}, "neg_mean_absolute_error"
    search = BootstrapSearchCV(linear(scoring=name, refit=True), grid)
    piped = make_pipeline(StandardScaler(), search).fit(X, Y)
    assert_allclose(evaluate(piped, X_NEW, Y_NEW).score, piped.score(X_NEW, Y_NEW))
    labels, new = np.array(list("abc"))[np.digitize([Y, Y_NEW], [-0.5, 0.5])]
    for model, y, names in [
        (piped, Y_NEW, ["r2", name, "neg_root_mean_squared_error"]),
        (logistic(labels), new, ["accuracy", "roc_auc_ovr", "neg_log_loss"]),
    ]:
        found = evaluate(model, X_NEW, y, scoring=names, sample_weight=WEIGHTS)
        for name, result in found.items():
            expected = metrics.get_scorer(name)(model, X_NEW, y, sample_weight=WEIGHTS)
            assert_allclose(result.score, expected)
            assert result.low < result.score < result.high and result.n_rows == 90


def test_copies_of_a_row_add_nothing_once_they_are_grouped():
    model, copies = linear().fit(X, Y), np.arange(120).repeat(4)
    alone = evaluate(model, X_NEW, Y_NEW)
    grouped = evaluate(model, X_NEW[copies], Y_NEW[copies], groups=copies)
    assert_allclose([grouped.low, grouped.high], [alone.low, alone.high])
    assert evaluate(model, X_NEW[copies], Y_NEW[copies]).low > alone.low + 0.02
    blocks = linear(resampling=BlockBootstrap(block_length=4)).fit(X, Y)
    assert evaluate(blocks, X_NEW[copies], Y_NEW[copies]) == evaluate(
        blocks, X_NEW[copies], Y_NEW[copies], groups=copies
    )


@pytest.mark.parametrize("threshold", [0.001, 0.3, 0.6])
def test_sensitivity_and_specificity_have_about_wilsons_interval(threshold):
    model, new = logistic(Y > 0.8), Y_NEW > 0.8
    said = model.predict_proba(X_NEW)[:, 1] > threshold
    names = ["sensitivity", "specificity", "accuracy"]
    found = evaluate(model, X_NEW, new, scoring=names, threshold=threshold)
    assert_allclose(found["accuracy"].score, np.mean(new == said))
    for name, hits in (("sensitivity", said[new]), ("specificity", ~said[~new])):
        exact = stats.binomtest(int(hits.sum()), len(hits)).proportion_ci(
            0.95, "wilson"
        )
        assert_allclose(found[name].score, hits.mean())
        assert_allclose([found[name].low, found[name].high], exact, atol=0.02)
    own = oob_evaluate(model, X, Y > 0.8, scoring="sensitivity", threshold=threshold)
    chances = model.oob_decision_function_[(Y > 0.8) & (model.oob_counts_ > 0), 1]
    assert_allclose(own.score, np.mean(chances > threshold))


@pytest.mark.slow
def test_any_scorer_of_labels_follows_the_threshold():
    model, new = logistic(Y > 0.8), Y_NEW > 0.8
    expected = metrics.f1_score(new, model.predict_proba(X_NEW)[:, 1] > 0.3)
    found = evaluate(model, X_NEW, new, scoring="f1", threshold=0.3)
    assert_allclose(found.score, expected)


def test_warnings_and_refusals():
    model = linear().fit(X, Y)
    with pytest.raises(ValueError, match="120 of the cohort's 120 rows equal train"):
        evaluate(model, X, Y)
    with pytest.warns(UserWarning, match="cohort's own groups="):
        evaluate(linear().fit(X, Y, groups=np.arange(120) // 2), X_NEW, Y_NEW)
    for fitted, y, options, message in [
        (model, Y_NEW[:9], {}, "inconsistent numbers"),
        (model, np.c_[Y_NEW, Y_NEW], {}, "as many targets"),
        (logistic(Y > 0), np.rec.fromarrays([Y > 0, abs(Y)]), {}, "Survival"),
        (model, Y_NEW, {"threshold": 0.5}, "two classes"),
        (model, Y_NEW, {"scoring": "sensitivity"}, "only a classifier of two"),
        (logistic(Y > 0), Y_NEW > 0, {"threshold": 30}, "threshold must"),
        (logistic((Y > 0) * 1), (Y_NEW > 0) * 2, {}, r"classes that .* lack.*\[2\]"),
        (logistic(Y > 0), Y_NEW > 99, {"scoring": "roc_auc"}, "lack a class"),
    ]:
        with pytest.raises(ValueError, match=message):
            evaluate(fitted, X_NEW, y, **options)


def test_a_paths_members_all_expect_the_tables_share_of_a_rare_class():
    model = Classifier(LinearPathClassifier(), random_state=0)
    model.fit(np.ones((100, 1)), np.arange(100) < 5)
    assert np.nanstd(model.oob_decision_function_[:, 1]) < 0.001


@pytest.mark.slow
def test_five_positives_on_noise_give_an_auc_near_one_half_and_a_warning():
    found = []
    for seed in range(100):
        X, y = np.random.RandomState(seed).randn(100, 5), np.arange(100) < 5
        model = BootstrapBlendClassifier(random_state=seed).fit(X, y)
        with pytest.warns(FewRowsWarning, match="only 5 rows"):
            found.append(oob_evaluate(model, X, y, scoring="roc_auc"))
    assert np.mean([each.score for each in found]) > 0.44
    assert np.mean([each.low <= 0.5 <= each.high for each in found]) >= 0.92
