"""Scorers give what they would give on the members themselves."""

import numpy as np
import pytest
import tolerate
from numpy.testing import assert_allclose
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import get_scorer, hinge_loss, make_scorer, r2_score, roc_auc_score
from sklearn.model_selection import LeaveOneOut
from sklearn.pipeline import make_pipeline

from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor

ROWS = np.arange(60)
WEIGHTS = np.linspace(0.2, 3, 60)
HINGE = make_scorer(
    hinge_loss, response_method="decision_function", greater_is_better=False
)


def looks_inside(estimator, X, y, sample_weight=None):
    return estimator.score(X, y, sample_weight) - 0.01 * estimator.n_iter_


def small(wrap, base=None, **params):
    return wrap(base, n_iter_no_change=3, random_state=0, **params)


@tolerate.untested_rows
@pytest.mark.parametrize(
    ("task", "base", "scoring"),
    [
        ("number", None, "r2"),
        ("number", None, "neg_median_absolute_error"),
        ("number", None, looks_inside),
        ("binary", None, "roc_auc"),
        ("binary", None, "neg_log_loss"),
        ("binary", SGDClassifier(), "roc_auc"),
        ("binary", SGDClassifier("modified_huber"), "roc_auc"),
        ("binary", SGDClassifier("log_loss", alpha=0.1), HINGE),
        ("labels", None, "roc_auc_ovr"),
        ("labels", None, "f1_macro"),
    ],
)
def test_gamma_is_minus_the_members_mean_score(
    regression, classification, task, base, scoring
):
    X, y = classification if task == "labels" else regression
    y = y > -0.8 if task == "binary" else y
    wrap = Regressor if task == "number" else Classifier
    model = small(wrap, base, scoring=scoring, n_estimators=3, tol=0.05)
    model.fit(X, y, sample_weight=WEIGHTS, X_test=X[:30], y_test=y[:30])
    scorer, scores, tests = get_scorer(scoring), [], []
    for member, drawn in zip(model.estimators_, model.estimators_samples_, strict=True):
        out = np.setdiff1d(np.arange(60), drawn)
        scores.append(scorer(member, X[out], y[out], sample_weight=WEIGHTS[out]))
        tests.append(scorer(member, X[:30], y[:30]))
    assert_allclose(model.best_gamma_, -np.mean(scores))
    assert_allclose(model.test_curve_[model.best_iter_ - 1], -np.mean(tests))


@pytest.mark.parametrize("criterion", ["hansen", ".632", "ensemble"])
def test_a_scorer_agrees_with_the_loss_that_it_names(regression, criterion):
    splits = [
        (np.tile(np.arange(i, 60, 2), 2), np.arange(1 - i, 60, 2)) for i in (0, 1)
    ]
    loss, scored = (
        small(Regressor, criterion=criterion, scoring=scoring, resampling=splits)
        .fit(*regression)
        .gamma_curve_
        for scoring in ("loss", "neg_mean_squared_error")
    )
    assert_allclose(scored, loss)


@tolerate.untested_rows
def test_an_out_of_bag_set_of_one_class(regression):
    X, y = regression[0], regression[1] > -0.8
    tests = np.flatnonzero(y)[:8], np.arange(20)
    splits = [(np.setdiff1d(np.arange(60), test), test) for test in tests]
    model = small(Classifier, scoring="roc_auc", resampling=splits).fit(X, y)
    chances = model.estimators_[1].predict_proba(X[:20])[:, 1]
    assert_allclose(model.best_gamma_, -roc_auc_score(y[:20], chances))

    model.set_params(scoring="neg_log_loss").fit(X, y)
    losses = [
        -np.log(member.predict_proba(X)[test, y[test].astype(int)]).mean()
        for member, test in zip(model.estimators_, tests, strict=True)
    ]
    assert_allclose(model.best_gamma_, np.mean(losses))


def test_a_scorer_undefined_for_every_member(regression):
    X, y = regression[0][:12], regression[1][:12] > -0.8
    model = small(Classifier, scoring="roc_auc", resampling=LeaveOneOut(), tol=0.5)
    with pytest.raises(ValueError, match="undefined on every member"):
        model.fit(X, y)
    model.set_params(criterion="ensemble").fit(X, y)
    assert_allclose(
        model.best_gamma_, -roc_auc_score(y, model.oob_decision_function_[:, 1])
    )


def test_a_classification_scorer_on_a_regressor(regression):
    with pytest.raises(ValueError, match="cannot score this base"):
        Regressor(scoring="accuracy").fit(*regression)


@pytest.mark.parametrize("scoring", ["average_precision", "f1", "matthews_corrcoef"])
def test_a_metrics_fallback_for_one_class_does_not_count(regression, scoring):
    groups = np.arange(60) // 5
    y = groups < 3
    model = small(Classifier, scoring=scoring)
    model.fit(X := regression[0] + 9 * y[:, None], y, groups=groups)
    scores = [
        get_scorer(scoring)(member, X[out], y[out])
        for member, drawn in zip(
            model.estimators_, model.estimators_samples_, strict=True
        )
        if y[out := np.setdiff1d(ROWS, drawn)].any()
    ]
    assert len(scores) < len(model.estimators_) and np.median(scores) == 1
    assert_allclose(model.best_gamma_, -np.mean(scores))


def test_a_scorers_requests(regression, routing):
    def gamma(**request):
        scorer = make_scorer(r2_score).set_score_request(**request)
        model = small(Regressor, scoring=scorer, resampling=[(ROWS[:40], ROWS[40:])])
        model.fit(X, y, sample_weight=WEIGHTS)
        return model.best_gamma_, model.predict(X[40:])

    X, y = regression
    for request, weights in ((True, WEIGHTS[40:]), (False, None)):
        found, predicted = gamma(sample_weight=request)
        assert_allclose(-found, r2_score(y[40:], predicted, sample_weight=weights))
    with pytest.raises(ValueError, match="given only sample_weight"):
        gamma(groups=True)


def test_the_ensemble_has_no_decision_function(regression):
    model = small(Classifier, SGDClassifier(), scoring="roc_auc", criterion="ensemble")
    with pytest.raises(ValueError, match="criterion='ensemble' averages"):
        model.fit(regression[0], regression[1] > 0)


class Wary(SGDClassifier):
    def predict(self, X):
        return self.classes_[(self.predict_proba(X)[:, 1] > 0.2).astype(int)]


@tolerate.untested_rows
def test_a_learners_own_rule_for_labels(regression):
    X, y = regression[0], regression[1] > -0.8
    base = make_pipeline(Wary("log_loss", alpha=0.3))
    model = small(Classifier, base, scoring="recall", n_estimators=3, refit=True)
    model.fit(X, y)
    recalls = []
    for member, drawn in zip(model.estimators_, model.estimators_samples_, strict=True):
        out = np.setdiff1d(np.flatnonzero(y), drawn)
        recalls.append(member.predict(X[out]).mean())
    assert_allclose(model.best_gamma_, -np.mean(recalls))
    assert model.predict(X).tolist() == model.estimator_.predict(X).tolist()
    assert model.predict(X).sum() > (model.predict_proba(X)[:, 1] > 0.5).sum()


def test_a_scorer_that_takes_no_weights(regression):
    X, y = regression
    model = small(
        Regressor, scoring="neg_max_error", resampling=[(ROWS[:40], ROWS[40:])]
    )
    model.fit(X, y, sample_weight=WEIGHTS)
    assert_allclose(model.best_gamma_, abs(model.predict(X[40:]) - y[40:]).max())
    model = small(Regressor, scoring=lambda estimator, X, y: estimator.score(X, y))
    with pytest.raises(ValueError, match=r"The rows have weights, but .* takes no"):
        model.fit(X, y, sample_weight=WEIGHTS)
