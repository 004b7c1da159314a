"""Net benefit, subsets, stability and Shapley values, against brute force."""

from itertools import count, permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbootstop import (
    BootstrapBlendRegressor,
    BootstrapEarlyStoppingClassifier,
    BootstrapEarlyStoppingRegressor,
    BootstrapEarlyStoppingSurvival,
    LinearPathClassifier,
    LinearPathRegressor,
)
from skbootstop.inspection import (
    decision_curve,
    evaluate,
    explain,
    oob_calibration,
    oob_compare,
    oob_decision_curve,
    oob_evaluate,
    oob_permutation_importance,
    stability,
)
from skbootstop.plot import DecisionCurveDisplay, StabilityDisplay, WaterfallDisplay
from skbootstop.report import make_report
from skbootstop.resampling import BlockBootstrap

THRESHOLDS = np.array([0.1, 0.3, 0.6])


def patients(n_rows=200, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["a", "b"])
    X["site"] = rng.choice(["north", "$<b>", "tiny"], n_rows, p=[0.5, 0.46, 0.04])
    time = rng.exponential(np.exp(-X["a"] - 0.5 * X["b"]))
    return X, pd.DataFrame({"time": time.clip(max=3), "event": time < 3})


@pytest.fixture(scope="module")
def risk():
    X, y = patients()
    y = (y["time"] < 0.4).to_numpy()
    model = BootstrapEarlyStoppingClassifier(LinearPathClassifier(), random_state=0)
    return model.fit(X, y), X, y


@pytest.fixture(scope="module")
def survival():
    X, y = patients()
    return BootstrapEarlyStoppingSurvival(random_state=0).fit(X, y), X, y


def benefit(risks, came, weights=None):
    odds = THRESHOLDS / (1 - THRESHOLDS)
    gains = (risks[:, None] > THRESHOLDS) * np.where(came[:, None], 1, -odds)
    return np.average(gains, axis=0, weights=weights)


def test_the_net_benefit_and_the_predictive_values_are_counts(risk):
    model, X, y = risk
    risks = model.oob_decision_function_[:, 1]
    curve = oob_decision_curve(model, X, y, thresholds=THRESHOLDS)
    assert_allclose(curve.net_benefit, benefit(risks, y))
    assert_allclose(curve.treat_all, benefit(np.ones(len(y)), y))
    assert (curve.low < curve.net_benefit).all()
    assert (curve.net_benefit < curve.high).all()
    names = ["ppv", "npv", "net_benefit", "neg_brier_score"]
    found = oob_evaluate(model, X, y, scoring=names, threshold=0.3)
    expected = y[risks > 0.3].mean(), 1 - y[risks <= 0.3].mean(), curve.net_benefit[1]
    expected = *expected, -brier_score_loss(y, risks)
    assert_allclose([each.score for each in found.values()], expected)
    other = oob_decision_curve(model, X, y, thresholds=THRESHOLDS, pos_label=False)
    assert_allclose(other.net_benefit, benefit(1 - risks, ~y))


def test_on_a_cohort_with_weights_and_at_a_time(risk, survival):
    X, y = patients(seed=1)
    came, weights = (y["time"] < 0.4).to_numpy(), np.arange(len(y)) % 3
    options = {"thresholds": THRESHOLDS, "sample_weight": weights}
    found = decision_curve(risk[0], X, came, **options)
    assert_allclose(
        found.net_benefit, benefit(risk[0].predict_proba(X)[:, 1], came, weights)
    )
    risks = 1 - survival[0].predict_survival(X, [0.4])[:, 0]
    found = decision_curve(survival[0], X, y, time=0.4, **options)
    assert_allclose(found.net_benefit, benefit(risks, came, weights))
    ppv = evaluate(survival[0], X, y, scoring="ppv", time=0.4, threshold=0.3)
    assert ppv.score == pytest.approx(came[risks > 0.3].mean())
    shown = DecisionCurveDisplay(found).plot()
    assert shown.ax_.get_xlabel() == "Threshold on the risk by time 0.4"


def test_a_decision_curve_needs_a_risk_and_sound_thresholds(risk):
    model, X, y = risk
    with pytest.raises(ValueError, match="from 0 to below 1"):
        oob_decision_curve(model, X, y, thresholds=[10, 20])
    numbers = BootstrapEarlyStoppingRegressor(random_state=0).fit(X, 1.0 * y)
    with pytest.raises(ValueError, match="two classes or of survival"):
        oob_decision_curve(numbers, X, 1.0 * y)


def test_a_subset_is_scored_by_its_own_out_of_bag_predictions(risk, survival):
    model, X, y = risk
    north, risks = X["site"] == "north", model.oob_decision_function_[:, 1]
    for subset in (north, np.flatnonzero(north), north.astype("boolean")):
        found = oob_evaluate(model, X, y, scoring="roc_auc", subset=subset)
        assert found.score == pytest.approx(roc_auc_score(y[north], risks[north]))
        assert found.n_rows == north.sum()
    curve = oob_decision_curve(model, X, y, thresholds=THRESHOLDS, subset=north)
    assert_allclose(curve.net_benefit, benefit(risks[north], y[north]))
    gap = oob_compare(
        model, LogisticRegression(), X, y, scoring="roc_auc", subset=north
    )
    assert gap.model == found
    assert gap.other.n_rows == north.sum()
    assert (
        oob_permutation_importance(model, X, y, subset=north).importances_mean[2] == 0
    )
    shown = oob_calibration(model, X, y, subset=north).curves["True"]
    assert_allclose(shown.predictions, risks[north])
    model, X, y = survival
    logs, (time, event) = model.oob_prediction_[north], y[north].to_numpy(float).T
    pairs = (event[:, None] > 0) & (time[:, None] < time)
    expected = (logs[:, None] > logs)[pairs].mean()
    assert oob_evaluate(model, X, y, subset=north).score == pytest.approx(expected)


@pytest.mark.parametrize(
    "subset", [[True, False], [0, 1] * 100, [500], [0.5], [False] * 200]
)
def test_an_unclear_subset_is_refused(risk, subset):
    with pytest.raises(ValueError, match="subset"):
        oob_evaluate(*risk, subset=subset)


def test_the_spread_is_that_of_least_squares():
    ratios, new = [], np.random.default_rng(0).normal(size=(50, 3))
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(200, 3))
        y = X @ [3, 2, 1] + rng.normal(size=200)
        model = BootstrapEarlyStoppingRegressor(LinearPathRegressor(), random_state=0)
        found = stability(model.fit(X, y), X, y, new, n_refits=10)
        assert_allclose(found.predicted, model.predict(new))
        ratios.append(np.mean(found.std / np.sqrt((1 + (new**2).sum(axis=1)) / 200)))
        assert found.gain.low < 0.002 < found.gain.high
    assert np.mean(ratios) == pytest.approx(1, abs=0.2)


def test_groups_are_halved_whole():
    rng = np.random.default_rng(0)
    groups = np.arange(200) // 10
    X, y = rng.normal(size=(200, 1)), rng.normal(size=20)[groups]
    base = BootstrapEarlyStoppingRegressor(LinearPathRegressor(), random_state=0)
    model = make_pipeline(StandardScaler(), base)
    model.fit(X, y, bootstrapearlystoppingregressor__groups=groups)
    # A mean of 20 groups, and not of 200 rows.
    found = stability(model, X, y, [[0.0]], n_refits=80).std
    assert found == pytest.approx(y.std() * 20**-0.5, rel=0.3)
    base.set_params(resampling=BlockBootstrap(10)).fit(X, y)
    assert stability(base, X, y).std.mean() > 2 * 200**-0.5


def test_a_risks_range_stays_a_risk(risk, survival):
    for study, options in ((risk, {}), (survival, {"time": 1})):
        found = stability(*study, n_refits=4, **options)
        assert (
            np.diff([0 * found.low, found.low, found.predicted, found.high], axis=0)
            >= 0
        ).all()
        assert found.high.max() <= 1
        assert np.median(found.high - found.low) > 0.05
    model, X, _ = survival
    assert_allclose(found.predicted, 1 - model.predict_survival(X, [1])[:, 0])
    assert "90%" in StabilityDisplay(found).plot().ax_.get_ylabel()


@pytest.mark.slow
def test_workers_do_not_change_the_stability(risk):
    assert_allclose(*(stability(*risk, n_refits=4, n_jobs=n).std for n in (1, 2)))


def test_few_events_are_pointed_out(risk):
    model, _, y = risk
    assert f"{y.sum()} events" in model.summary()
    assert "stability" not in model.summary()
    wide = np.random.default_rng(0).normal(size=(len(y), 30))
    model = BootstrapEarlyStoppingClassifier(random_state=0).fit(wide, y)
    assert "inspection.stability" in model.summary()


def test_the_values_are_shapleys():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 4))
    y = (
        X[:, 0] * X[:, 1] * X[:, 2]
        + X[:, 0] * X[:, 3]
        + X[:, 1]
        + rng.normal(size=150) / 4
    )
    model, background = BootstrapBlendRegressor(random_state=0).fit(X, y), X[100:130]
    exact = np.zeros(4)
    for order in permutations(range(4)):
        mixed, before = background.copy(), model.predict(background).mean()
        for j in order:
            mixed[:, j] = X[0, j]
            exact[j] += ((after := model.predict(mixed).mean()) - before) / 24
            before = after
    assert_allclose(
        explain(model, X[:1], background).values[0], exact, atol=0.03 * y.std()
    )


def test_raw_cells_and_tied_columns_sum_to_the_risk():
    X, y = patients()
    X["twice a"], X["day"] = 2 * X["a"], pd.date_range("2020", periods=len(X))
    X.loc[::7, "b"] = np.nan
    y = y["time"] < 0.4
    model = BootstrapEarlyStoppingClassifier(random_state=0).fit(X, y)
    found = explain(model, X[:2], X)
    assert_allclose(
        found.base_values + found.values.sum(axis=1), model.predict_proba(X[:2])[:, 1]
    )
    assert_allclose(found.base_values, model.predict_proba(X)[:, 1].mean())
    assert_allclose(found.values[:, 0], found.values[:, 3])
    names = [t.get_text() for t in WaterfallDisplay(found).plot().ax_.get_yticklabels()]
    assert {"a and 1 tied to it", "b = missing"} < set(names)


def test_survival_and_three_classes_are_explained(survival):
    model, X, y = survival
    for time, expected in (
        (None, model.predict(X[:1])),
        (1, 1 - model.predict_survival(X[:1], [1])[0]),
    ):
        found = explain(model, X[:1], X[:20], time=time)
        assert_allclose(found.base_values + found.values.sum(axis=1), expected)
    model = BootstrapEarlyStoppingClassifier(random_state=0).fit(
        X, np.digitize(y["time"], [0.4, 1.5])
    )
    found = explain(model, X[:2], X[:20])
    assert_allclose(
        found.base_values + found.values.sum(axis=1), model.predict_proba(X[:2])
    )
    assert "of output 1" in WaterfallDisplay(found).plot(output=1).ax_.get_xlabel()


def test_the_report_leads_with_what_a_reader_decides_by(risk):
    model, X, y = risk
    new, later = patients(seed=1)
    cohort = {
        "X_test": new,
        "y_test": later["time"] < 0.4,
        "sample_weight_test": np.arange(200) % 3,
    }
    page = make_report(
        model, X, y, subgroups=["site", "a"], groups_test=np.arange(200) // 2, **cohort
    ).to_html()
    titles = (
        "Scores",
        "Calibration",
        "Decision curve",
        "Subgroups",
        "Stability",
        "Importance",
        "Data",
    )
    assert (np.diff([page.index(f"<h2>{title}</h2>") for title in titles]) > 0).all()
    for words in (
        "Brier score",
        "ROC curve",
        "Too few rows",
        "$&lt;b&gt;",
        "LinearPathClassifier",
    ):
        assert words in page
    assert "could not be measured" not in page
    north = oob_evaluate(model, X, y, scoring="roc_auc", subset=X["site"] == "north")
    assert f"{north.score:.3f}" in page.partition("<td>north</td>")[2][:200]
    weighted = evaluate(
        model,
        new,
        cohort["y_test"],
        scoring="roc_auc",
        sample_weight=cohort["sample_weight_test"],
    )
    assert f"On the test cohort it has {weighted.score:.3f}" in page
    with pytest.raises(ValueError, match="sight"):
        make_report(model, X, y, subgroups=["sight"])


def test_one_failed_fit_on_fewer_rows_does_not_flatter_a_rival():
    class FailsOnce(DummyRegressor):
        fits = count()

        def fit(self, X, y):
            return super().fit(X, y + 100 * (next(self.fits) == 5))

    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 2)), rng.normal(size=60)
    model = BootstrapEarlyStoppingRegressor(random_state=0).fit(X, y)
    assert oob_compare(model, FailsOnce(), X, y).other.score < 0.02
