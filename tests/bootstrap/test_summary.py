from functools import partial

import numpy as np
import pytest
import tolerate
from sklearn.datasets import make_friedman1
from sklearn.metrics import make_scorer, mean_pinball_loss

from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop import BootstrapSearchCV
from skbootstop.inspection import oob_evaluate


def text_of(model):
    return " ".join(model.summary().split())


@tolerate.ranking_of_few_rows
def test_a_rare_outcome_is_set_beside_always_saying_no(regression):
    X, y = regression[0], regression[1] > 1
    model = Classifier(random_state=0).fit(X, y)
    text, auc = (
        text_of(model),
        oob_evaluate(model, X, y, scoring="roc_auc", random_state=0),
    )
    assert (
        f"AUC: {auc.score:.3g} (95% interval {auc.low:.3g} to {auc.high:.3g})" in text
    )
    assert f"a constant model has {1 - y.mean():.3g}." in text
    assert f"The ranking rests on only {y.sum()} rows" in text
    assert "a constant model has 0.5." in text and "no warnings" in text
    assert "{} ({} to {} are".format(model.best_iter_, *model.best_iter_range_) in text


def test_a_search_reports_its_winners_warnings(regression):
    X, y = regression
    X[3, 2] = -999
    search = BootstrapSearchCV(
        Regressor(random_state=0), {"estimator__alpha": [1, 1e4]}
    )
    with pytest.warns(UserWarning) as caught:
        text = text_of(search.fit(X, y))
    error = np.sqrt(np.mean((search.best_estimator_.oob_prediction_ - y) ** 2))
    assert str(caught[0].message) in text and "{'estimator__alpha': 1}" in text
    assert f"error: {error:.3g} (" in text and f"has {y.std():.3g}." in text


def test_an_errors_interval_does_not_start_at_zero():
    X, y = make_friedman1(2200, noise=0.5, random_state=0)
    model = Regressor(random_state=0).fit(X[:200], y[:200])
    found = oob_evaluate(model, X[:200], y[:200], scoring="neg_mean_squared_error")
    assert 0 < -found.high < np.mean((model.predict(X[200:]) - y[200:]) ** 2)


def test_an_error_in_tiny_units_is_not_rounded_to_zero(regression):
    X, y = regression[0], regression[1] * 1e-13
    assert f"has {y.std():.3g}." in text_of(Regressor(random_state=0).fit(X, y))


def test_scores_of_several_targets_are_called_pooled(regression):
    X, y = regression
    assert "pool 2 targets" in text_of(Regressor(random_state=0).fit(X, np.c_[y, -y]))


def scores_of(model):
    return [line for line in model.summary().splitlines() if "(95% interval" in line]


def test_a_quantile_model_leads_with_its_scorer_against_the_best_constant(regression):
    X, y = regression
    scorer = make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False)
    model = Regressor(scoring=scorer, random_state=0).fit(X, y)
    loss = mean_pinball_loss(y, model.oob_prediction_, alpha=0.9)
    least = min(mean_pinball_loss(y, 0 * y + each, alpha=0.9) for each in y)
    text = text_of(model)
    assert f"seen: - Mean pinball loss (alpha=0.9): {loss:.3g} (" in text
    assert f"a constant model has {least:.3g}. - R2" in text


@pytest.mark.parametrize(
    ("metric", "name"),
    [
        (mean_pinball_loss, "Mean pinball loss"),
        (partial(mean_pinball_loss, alpha=0.2), "The given scorer"),
        (lambda y, p: mean_pinball_loss(y, p), "The given scorer"),
    ],
)
def test_a_scorer_is_named_by_its_metric_if_that_has_a_name(regression, metric, name):
    scorer = make_scorer(metric, greater_is_better=False)
    model = Regressor(scoring=scorer, random_state=0).fit(*regression)
    assert f"seen: - {name}: " in text_of(model)


def test_a_scorer_that_reads_the_inputs_is_named(regression):
    def cost(estimator, X, y):
        return -np.mean(abs(X[:, 0] * (estimator.predict(X) - y)))

    model = Regressor(scoring=cost, n_estimators=8, random_state=0).fit(*regression)
    assert "- Cost chose the stop, but" in text_of(model)


def test_a_classifier_leads_with_the_auc_and_the_log_loss(classification):
    X, y = classification
    for labels in (y, y == "top"):
        lines = scores_of(Classifier(random_state=0).fit(X, labels))
        assert [line.split(":")[0] for line in lines[:2]] == ["- AUC", "- Log loss"]


def test_its_intervals_are_those_of_oob_evaluate(regression):
    model = Regressor(random_state=0).fit(*regression)
    names = ["r2", "neg_mean_squared_error", "neg_root_mean_squared_error"]
    r2, square, root = oob_evaluate(model, *regression, scoring=names).values()
    assert f"interval {r2.low:.3g} to {r2.high:.3g})" in text_of(model)
    assert f"interval {-root.high:.3g} to {-root.low:.3g})" in text_of(model)
    assert np.allclose([root.low**2, root.high**2], [-square.low, -square.high])
