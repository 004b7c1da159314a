"""Which class is positive, rates on few rows, and training rows in a cohort."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop import LinearPathClassifier, LinearPathRegressor
from skbootstop.inspection import (
    calibration,
    column_effect,
    evaluate,
    oob_calibration,
    oob_compare,
    oob_evaluate,
    oob_permutation_importance,
)
from skbootstop.plot import CalibrationCurveDisplay, EffectDisplay
from skbootstop.report import make_report

ALL, AMOUNT = load_diabetes(return_X_y=True)
X, X_NEW, CASE, CASE_NEW = ALL[:200], ALL[200:], AMOUNT[:200] > 190, AMOUNT[200:] > 190
SCORES = {
    "sensitivity": metrics.recall_score,
    "specificity": lambda y, predicted: metrics.recall_score(~y, ~predicted),
    "recall": metrics.recall_score,
    "precision": metrics.precision_score,
    "f1": metrics.f1_score,
}


def fit(y, inputs=X):
    return Classifier(LinearPathClassifier(), random_state=0).fit(inputs, y)


def ordered(flags):
    return pd.Categorical.from_codes(1 * flags, ["control", "case"], ordered=True)


@pytest.mark.parametrize(
    ("spell", "pos_label"),
    [
        (lambda flags: flags, None),
        (lambda flags: np.where(flags, 1, -1), None),
        (lambda flags: np.where(flags, "Yes", "no"), None),
        (ordered, None),
        (lambda flags: pd.Series(ordered(flags)), None),
        (lambda flags: np.where(flags, "case", "control"), "case"),
        (lambda flags: ~flags, False),
    ],
)
def test_scores_speak_of_the_positive_class(spell, pos_label):
    model, y_new = fit(spell(CASE)), spell(CASE_NEW)
    label = np.asarray(y_new)[CASE_NEW][0]
    risk = model.predict_proba(X_NEW)[:, model.classes_ == label].ravel()
    options = {"pos_label": pos_label, "threshold": 0.3}
    scoring = [*SCORES, "average_precision", "neg_brier_score"]
    found = evaluate(model, X_NEW, y_new, scoring=scoring, **options)
    expected = [score(CASE_NEW, risk > 0.3) for score in SCORES.values()]
    expected += [metrics.average_precision_score(CASE_NEW, risk)]
    expected += [-np.mean((risk - CASE_NEW) ** 2)]
    assert_allclose([each.score for each in found.values()], expected)
    curves = calibration(model, X_NEW, y_new, pos_label=pos_label).curves
    assert_allclose(curves[str(label)].predictions, risk)


def test_other_labels_refuse_what_depends_on_the_positive_class():
    y = pd.Series(np.where(CASE, "case", "control"), name="arm")
    model = fit(y)
    for scoring in SCORES:
        with pytest.raises(ValueError, match=r"\['case', 'control'\].*pos_label"):
            oob_evaluate(model, X, y, scoring=scoring)
    with pytest.raises(ValueError, match="pos_label must be one of"):
        oob_evaluate(model, X, y, pos_label=1)
    assert "the chance that arm is 'control'" in model.summary()
    first, second = (oob_calibration(model, X, y, pos_label=k) for k in model.classes_)
    assert_allclose(first.intercept.score, -second.intercept.score)
    options = {"scoring": "sensitivity", "pos_label": "case", "threshold": 0.2}
    for other in (LogisticRegression(C=100), Classifier(LinearPathClassifier())):
        gain = oob_compare(model, other, X, y, **options)
        assert gain.model == oob_evaluate(model, X, y, **options)
        assert gain.other.score > 0.75


@pytest.mark.parametrize("scoring", ["accuracy", "precision", "sensitivity"])
def test_a_rate_on_nine_rows_has_wilsons_interval(scoring):
    model = fit(CASE)
    predicted = model.predict(X_NEW)
    counted = {"accuracy": True, "precision": predicted, "sensitivity": CASE_NEW}
    right, wrong = (
        np.flatnonzero(counted[scoring] & (flag == (predicted == CASE_NEW)))
        for flag in (True, False)
    )
    rows = np.r_[right[:5], wrong[:4]]
    found = evaluate(model, X_NEW[rows], CASE_NEW[rows], scoring=scoring)
    assert_allclose(
        [found.low, found.high], binomtest(5, 9).proportion_ci(0.95, "wilson")
    )


@pytest.mark.parametrize("convert", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("measure", [evaluate, calibration])
def test_training_rows_in_a_cohort_are_refused(convert, measure):
    model = Regressor(LinearPathRegressor(), random_state=0).fit(X, AMOUNT[:200])
    rows = np.r_[300:400, 40:20:-1]
    with pytest.raises(ValueError, match=r"20 of .* 120 rows .* rows 100, 101"):
        measure(model, convert(ALL[rows]), AMOUNT[rows])
    measure(model, convert(ALL[rows]), AMOUNT[rows], sample_weight=rows > 200)


def test_training_rows_are_recognised_around_and_inside_a_pipeline():
    steps = StandardScaler(), LinearPathClassifier()
    inside = Classifier(make_pipeline(*steps), n_iter_no_change=1, random_state=0)
    for model in (
        inside,
        make_pipeline(steps[0], Classifier(steps[1], random_state=0)),
    ):
        with pytest.raises(ValueError, match="equal training rows"):
            evaluate(model.fit(X, CASE), X[::3], CASE[::3])


@pytest.mark.parametrize("n_columns", [2, 6, 10])
def test_rows_that_agree_by_chance_are_scored(n_columns):
    coarse, n_refused = 1.0 * (ALL[:, :n_columns] > 0), 0
    for seed in range(15):
        train, new = np.split(np.random.default_rng(seed).permutation(len(ALL)), [200])
        try:
            evaluate(
                fit(AMOUNT[train] > 190, coarse[train]), coarse[new], AMOUNT[new] > 190
            )
        except ValueError:
            n_refused += 1
    assert n_refused == 0


@pytest.mark.parametrize(("n_events", "is_few"), [(12, True), (70, False)])
def test_a_verdict_on_few_events_says_so(n_events, is_few):
    y = pd.Series(AMOUNT[:200].argsort().argsort() >= 200 - n_events, name="severe")
    page = make_report(fit(y, X[:, 2:4]), X[:, 2:4], y).to_html()
    assert (f"only {n_events} events" in page) == is_few
    assert ("no clear fault" in page) != is_few
    assert "the chance that severe is True" in page


def test_a_calibration_plot_names_the_target_and_the_class():
    y = pd.Series(ordered(CASE), name="arm")
    ax = CalibrationCurveDisplay.from_estimator(fit(y), X, y, ax=Figure().gca()).ax_
    assert ax.get_xlabel() == "Predicted probability of arm = case"


def test_effects_importance_and_the_report_follow_pos_label():
    y, inputs = pd.Series(np.where(CASE, "case", "control"), name="arm"), X[:, 2:4]
    model = fit(y, inputs)
    case, control = (
        column_effect(model, inputs, 0, pos_label=k) for k in model.classes_
    )
    assert_allclose(case.effect, -control.effect, atol=1e-12)
    assert case.effect[-1] > 0.2
    label = EffectDisplay(case).plot(Figure().gca()).ax_.get_ylabel()
    assert label == "Effect on the probability\nof arm = case"
    options = {"scoring": "sensitivity", "pos_label": "case", "random_state": 0}
    assert oob_permutation_importance(model, inputs, y, **options).low[0] > 0
    page = make_report(model, inputs, y, pos_label="case").to_html()
    assert "the chance that arm is &#x27;case&#x27;" in page
