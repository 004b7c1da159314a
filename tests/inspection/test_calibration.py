"""Calibration: its slope, intercept, curve, band and plot."""

import numpy as np
import pytest
from known_learners import Echo, EchoRisk
from numpy.testing import assert_allclose
from scipy.optimize import brentq, minimize_scalar
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop import (
    BootstrapEarlyStoppingSurvival,
    LinearPathClassifier,
    LinearPathRegressor,
)
from skbootstop.inspection import calibration, evaluate, oob_calibration, oob_evaluate
from skbootstop.plot import CalibrationCurveDisplay

RNG = np.random.RandomState(0)
X, X_NEW = RNG.randn(2, 150, 3)
Y, Y_NEW = X[:, 0] + RNG.randn(150), 0.5 * X_NEW[:, 0] + 0.4 + RNG.randn(150)
WEIGHTS = 1.0 + np.arange(150) % 3


def linear(**params):
    return Regressor(LinearPathRegressor(), random_state=0, **params)


def logistic(y):
    return Classifier(LinearPathClassifier(), random_state=0).fit(X, y)


def censored(rng, hazard):
    event, end = rng.exponential(1 / hazard), rng.exponential(1.5, len(hazard))
    return np.rec.fromarrays([event < end, np.minimum(event, end)], names="e,t")


@pytest.fixture(scope="module")
def survival():
    base = LinearPathRegressor(loss="poisson")
    y = censored(np.random.RandomState(0), np.exp(X[:, 0]))
    return BootstrapEarlyStoppingSurvival(base, random_state=0).fit(X, y)


def test_for_numbers_it_is_the_least_squares_line_and_the_intervals_coverage():
    model = make_pipeline(StandardScaler(), linear()).fit(X, Y)
    found = calibration(model, X_NEW, Y_NEW, sample_weight=WEIGHTS)
    predicted, bounds = model.predict(X_NEW, confidence_level=0.9)
    is_held = (bounds[:, 0] <= Y_NEW) & (bounds[:, 1] >= Y_NEW)
    expected = [
        np.polyfit(predicted, Y_NEW, 1, w=WEIGHTS**0.5)[0],
        *np.average([Y_NEW - predicted, is_held], 1, WEIGHTS),
    ]
    scores = found.slope, found.intercept, found.coverage
    assert_allclose([each.score for each in scores], expected)
    assert found.slope.high < 1 and found.intercept.low > 0
    own = oob_calibration(model, X, Y)
    assert own.slope == oob_evaluate(model, X, Y, scoring="calibration_slope")
    constant = oob_calibration(linear(interval="constant").fit(X, Y), X, Y)
    for each in (own.coverage, constant.coverage):
        assert each.low < 0.9 <= each.score < 0.92 < each.high
    assert oob_calibration(linear(refit=True).fit(X, Y), X, Y).coverage is None


@pytest.mark.parametrize("cuts", [[0.5], [-0.5, 0.5]], ids=["two", "three"])
def test_for_classes_it_is_a_logistic_regression_on_the_log_odds(cuts):
    model, y = logistic(np.digitize(Y, cuts)), np.digitize(Y_NEW, cuts)
    judged = model.predict(X_NEW) if len(cuts) > 1 else 1
    odds = logit(model.predict_proba(X_NEW)[np.arange(150), judged])
    peer = LogisticRegression(C=1e12, tol=1e-10).fit(
        odds[:, None], y == judged, WEIGHTS
    )
    shift = brentq(lambda a: WEIGHTS @ (expit(odds + a) - (y == judged)), -9, 9)
    found = calibration(model, X_NEW, y, sample_weight=WEIGHTS)
    assert_allclose(found.slope.score, peer.coef_.item(), rtol=1e-4)
    assert_allclose(found.intercept.score, shift)
    assert list(found.curves) == (["1"] if len(cuts) == 1 else ["0", "1", "2"])


def test_for_survival_it_is_a_cox_regression_and_the_events_over_those_due(survival):
    y = censored(np.random.RandomState(1), 2 * np.exp(0.5 * X_NEW[:, 0]))
    y["t"] = np.minimum(y["t"], 1).round(1) + 0.05  # with ties
    y["e"] &= y["t"] < 1  # so that some rows outlast every event
    risk = survival.predict(X_NEW)

    def cost(slope, time):
        """Profile out this time's step, in grouped time."""
        came = y["e"] & (y["t"] == time)
        hazards, stayed = np.exp(slope * risk), (y["t"] >= time) & ~came
        if came.sum() == 1:
            return np.log(hazards[stayed | came].sum() / hazards[came].item())
        return minimize_scalar(
            lambda log: (
                np.exp(log) * hazards[stayed].sum()
                - np.log(-np.expm1(-np.exp(log) * hazards[came])).sum()
            )
        ).fun

    times = np.unique(y["t"][y["e"]])
    slope = minimize_scalar(lambda b: sum(cost(b, time) for time in times)).x
    due = -np.log(survival.predict_survival(X_NEW, y["t"]).diagonal()).sum()
    found = evaluate(
        survival, X_NEW, y, scoring=["calibration_slope", "calibration_intercept"]
    )
    expected = [slope, np.log(y["e"].sum() / due)]
    assert_allclose([each.score for each in found.values()], expected, rtol=1e-5)


def test_a_survival_curve_allows_for_censoring(survival):
    rng = np.random.RandomState(2)
    new = rng.randn(4000, 3)
    y = censored(rng, np.full(4000, 0.8))  # whatever the model says
    (curve,) = calibration(survival, new, y, time=1).curves.values()
    assert_allclose(curve.observed[5:-5], 1 - np.exp(-0.8), atol=0.06)
    with pytest.raises(ValueError, match="no later than the follow-up"):
        calibration(survival, new, y, time=99)
    with pytest.raises(ValueError, match="only to a survival model"):
        calibration(linear().fit(X, Y), X_NEW, Y_NEW, time=1)


@pytest.mark.parametrize("size", [1, 5], ids=["rows", "subjects"])
@pytest.mark.parametrize("is_chance", [False, True])
def test_the_band_holds_the_true_curve_of_an_overconfident_model(is_chance, size):
    link, hits, widths = expit if is_chance else np.array, [], []
    model = Classifier(EchoRisk()) if is_chance else Regressor(Echo(), refit=True)
    model.set_params(random_state=0).fit(link(2 * X[:, :1]), Y > 0 if is_chance else Y)
    for seed in range(60):
        rng, units = np.random.RandomState(seed), np.arange(100 * size) // size
        odds = 1.5 * rng.randn(100, 1)
        noise = rng.logistic(size=odds.shape)
        y = 0.6 * odds > noise if is_chance else 0.6 * odds + noise
        found = calibration(model, link(odds)[units], y[units, 0], groups=units)
        (curve,) = found.curves.values()
        true = link(0.6 * (logit(curve.grid) if is_chance else curve.grid))
        hits.append(np.mean((curve.low <= true) & (true <= curve.high)))
        widths.append(np.median(curve.high - curve.low))
    assert 0.9 < np.mean(hits) < 0.99
    assert np.mean(widths) < (0.3 if is_chance else 1.3)


def test_fifty_flawless_rows_show_how_little_they_know():
    model = logistic(X[:, 0] > 0)
    found = calibration(model, X_NEW[:50], X_NEW[:50, 0] > 0)
    curve = found.curves["True"]
    assert (curve.high - curve.low).min() > 0.1 and np.isfinite(found.slope.score)


def test_the_plot_draws_the_curve_of_each_task(survival):
    plt = pytest.importorskip("matplotlib.pyplot")
    labels = np.where(Y > 0, "a $b$", "_c")
    y_new = censored(np.random.RandomState(1), np.exp(X_NEW[:, 0]))
    constant = linear().fit(0 * X, Y)
    for model, data, out_of_bag, words in [
        (linear().fit(X, np.c_[Y, -Y]), (X, np.c_[Y, -Y]), True, "value"),
        (constant, (0 * X, Y_NEW), False, "value"),
        (logistic(labels), (X, labels), True, "probability of y = a $b$"),
        (survival, (X_NEW, y_new), False, "risk by time"),
    ]:
        shown = CalibrationCurveDisplay.from_estimator(
            model, *data, out_of_bag=out_of_bag
        )
        shown.figure_.canvas.draw()
        assert shown.ax_.get_xlabel().startswith(f"Predicted {words}")
        for curve in shown.calibration.curves.values():
            drawn = [line.get_ydata() for line in shown.ax_.lines]
            assert any(np.array_equal(each, curve.observed) for each in drawn)
        assert ("Slope" in shown.ax_.get_title()) == (model is not constant)
        plt.close(shown.figure_)
