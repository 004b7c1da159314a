"""Tied times, hazards that change and competing risks, against known truths."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from skbootstop import (
    BootstrapBlendSurvival,
    BootstrapEarlyStoppingSurvival,
    BootstrapSearchCV,
)
from skbootstop.inspection import (
    column_effect,
    evaluate,
    oob_calibration,
    oob_compare,
    oob_evaluate,
    oob_permutation_importance,
)
from skbootstop.plot import SurvivalDisplay
from skbootstop.report import make_report

Wrapper = BootstrapEarlyStoppingSurvival
YEARS = np.arange(1.0, 6)


def said(model):
    return " ".join(model.summary().split())


def test_five_yearly_visits_give_true_curves_and_hazard_ratios(outcome):
    errors, slopes = [], []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(400, 3))
        rates = 0.5 * np.exp(X[:, 0])
        time = np.ceil(rng.exponential(1 / rates))
        model = Wrapper(random_state=seed).fit(X, outcome(time <= 5, time.clip(max=5)))
        truth = np.exp(-np.outer(rates, YEARS))
        errors.append(abs(model.predict_survival(X, YEARS) - truth).mean())
        slopes.append(np.polyfit(X[:, 0], model.predict(X), 1)[0])
    assert np.mean(errors) < 0.045
    assert np.mean(slopes) == pytest.approx(1, abs=0.1)


def test_curves_that_cross_are_followed(outcome, kind):
    errors = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        shape = rng.choice([0.5, 2.5], 400)
        X, time = np.c_[shape, rng.normal(size=400)], 3 * rng.weibull(shape)
        model = kind(random_state=seed).fit(X, outcome(time <= 6, time.clip(max=6)))
        truth = np.exp(-((YEARS / 3) ** shape[:, None]))
        errors.append(abs(model.predict_survival(X, YEARS) - truth).mean())
        assert "hazard ratios change over time" in said(model)
    assert np.mean(errors) < 0.06


def test_constant_hazard_ratios_are_seldom_taken_to_change(study):
    fits = [Wrapper(random_state=s).fit(*study(200, seed=s)) for s in range(20)]
    assert sum("hazard ratios are constant" in said(model) for model in fits) >= 18


def two_causes(n_rows, seed, end=5):
    """Cause 1 follows the first column, and cause 3 the second."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=list("abc"))
    rates = 0.2 * np.exp(X[["a", "b"]].to_numpy())
    times = np.c_[rng.exponential(10, n_rows).clip(max=end), rng.exponential(1 / rates)]
    status = np.array([0, 1, 3])[times.argmin(axis=1)]
    total = rates.sum(axis=1, keepdims=True)
    free = np.exp(-total * YEARS)[:, None]
    truth = np.hstack([free, (rates / total)[..., None] * (1 - free)])
    return X, pd.DataFrame({"years": times.min(axis=1), "status": status}), truth


@pytest.fixture(scope="module")
def competing():
    X, y, truth = two_causes(400, 0)
    model = BootstrapBlendSurvival(event_of_interest=3, random_state=0).fit(X, y)
    return model, X, y, truth


def test_incidences_are_true_and_sum_to_one(competing):
    model, X, _, truth = competing
    found = pickle.loads(pickle.dumps(model)).predict_cumulative_incidence(X, YEARS)
    assert model.events_.tolist() == [1, 3]
    assert abs(found - truth).mean() < 0.05
    np.testing.assert_allclose(found.sum(axis=1), 1)
    np.testing.assert_allclose(model.predict_survival(X, YEARS), found[:, 0])
    assert np.corrcoef(model.predict(X), X["b"])[0, 1] > 0.9


def test_the_incidences_do_not_depend_on_the_cause_of_interest(competing):
    model, X, y, _ = competing
    other = clone(model).set_params(event_of_interest=1).fit(X, y)
    both = (each.predict_cumulative_incidence(X, YEARS) for each in (model, other))
    np.testing.assert_allclose(*both, atol=0.02)


def test_on_tied_times_a_model_without_effects_is_aalen_and_johansens():
    X, y, _ = two_causes(300, 1)
    y["years"] = np.ceil(y["years"])
    free, expected = 1.0, np.zeros((6, 2))
    for k in range(1, 6):
        now = y["status"][y["years"] == k].to_numpy()
        chances = (now[:, None] == [1, 3]).sum(axis=0) / (y["years"] >= k).sum()
        expected[k], free = expected[k - 1] + free * chances, free * (1 - chances.sum())
    model = Wrapper(event_of_interest=1, random_state=0).fit(X, y)
    shown = SurvivalDisplay.from_estimator(model, n_groups=1)
    np.testing.assert_allclose(shown.observed[0], expected[:, 0])
    assert shown.ax_.get_ylabel() == "Chance of event 1 so far"
    X = np.random.default_rng(0).normal(size=(300, 1))
    found = model.fit(X, y).predict_cumulative_incidence(X, YEARS).mean(axis=0)
    np.testing.assert_allclose(found[1:], expected[1:].T, atol=0.01)


def test_scores_keep_a_competing_event_as_a_non_case(competing):
    model = competing[0]
    X, y, _ = two_causes(300, 2)
    y["status"] = y["status"].where(y["status"] > 0, 1)  # none is censored
    risks = model.predict_cumulative_incidence(X, [2])[:, 2, 0]
    came = ((y["status"] == 3) & (y["years"] <= 2)).to_numpy()
    found = evaluate(model, X, y, scoring=["neg_brier_score", "roc_auc"], time=2)
    assert -found["neg_brier_score"].score == pytest.approx(
        np.mean((risks - came) ** 2)
    )
    in_order = risks[came, None] > risks[~came]
    assert found["roc_auc"].score == pytest.approx(in_order.mean())


def test_dropout_does_not_bias_the_scores_on_whole_years(outcome):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 1))
    time = np.ceil(rng.exponential(4 * np.exp(-X[:, 0])))
    ends = 8, *rng.geometric(0.2, (4, 6000)).clip(max=8)
    outcomes = [outcome(time <= end, np.minimum(time, end)) for end in ends]
    model = Wrapper(random_state=0).fit(X[:300], outcomes[1][:300])
    names = ["neg_integrated_brier_score", "neg_brier_score", "roc_auc"]
    full, *cut = (
        evaluate(model, X[300:], y[300:], scoring=names, time=3) for y in outcomes
    )
    for name in names:
        mean = np.mean([each[name].score for each in cut])
        assert mean == pytest.approx(full[name].score, abs=0.005)


def test_what_is_said_follows_the_cause_of_interest(competing):
    model, X, y, truth = competing
    assert (
        oob_permutation_importance(model, X, y, n_repeats=1).importances.argmax() == 1
    )
    assert np.ptp(column_effect(model, X, "b").effect) > 3 * np.ptp(
        column_effect(model, X, "a").effect
    )
    curve = oob_calibration(model, X, y, time=3).curves[""]
    assert np.mean(curve.predictions) == pytest.approx(truth[:, 2, 2].mean(), abs=0.05)
    rival = Wrapper(event_of_interest=3)
    found = oob_compare(model, rival, X, y, scoring="neg_brier_score", time=3)
    assert abs(found.score) < 0.01
    page = make_report(model, X, y).to_html()
    assert "hazard of event 3" in page
    assert "could not be" not in page
    assert "censored on the right" in page
    assert "cumulative incidence" in page
    view = model.named_estimators_["linear"]
    assert view.predict_cumulative_incidence(X[:2], [1]).shape == (2, 3, 1)


def test_a_rival_of_another_cause_is_refused(competing):
    model, X, y, _ = competing
    with pytest.raises(ValueError, match="event_of_interest"):
        oob_compare(model, Wrapper(event_of_interest=1), X, y)


def test_a_rare_cause_gets_its_average_hazard():
    X, y, _ = two_causes(200, 3)
    y.loc[y["years"].nsmallest(2).index, "status"] = 7
    search = BootstrapSearchCV(Wrapper(event_of_interest=1, random_state=0), {}).fit(
        X, y
    )
    assert search.events_.tolist() == [1, 3, 7]
    assert "For event 7, the hazard is the average one" in said(search.best_estimator_)
    found = search.predict_cumulative_incidence(X, [5])[:, 3]
    np.testing.assert_allclose(found, 0.01, atol=1e-3)


def test_a_cause_must_be_named_and_must_occur():
    X, y, _ = two_causes(60, 0)
    with pytest.raises(ValueError, match="event_of_interest=3"):
        Wrapper().fit(X, y)
    with pytest.raises(ValueError, match=r"no events.*event_of_interest"):
        Wrapper(event_of_interest=2).fit(X, y)
    with pytest.raises(ValueError, match="event_of_interest"):
        Wrapper(event_of_interest=0).fit(X, y)


def test_the_median_is_the_first_time_at_half(study):
    X, y = study()
    model = Wrapper(random_state=0).fit(X, y)
    curves, times = model.predict_survival_function(X), model.predict_time(X, 0.3)
    assert times.tolist() == [min(c.x[c.y <= 0.7], default=np.inf) for c in curves]
    assert np.isinf(model.predict_time(X)).any()
    with pytest.raises(ValueError, match="quantile"):
        model.predict_time(X, 1)


def test_a_score_of_one_time_needs_a_time_within_the_follow_up(competing):
    model, X, y, _ = competing
    with pytest.raises(ValueError, match="Pass time="):
        oob_evaluate(model, X, y, scoring="roc_auc")
    with pytest.raises(ValueError, match="ends at 5"):
        oob_evaluate(model, X, y, scoring="roc_auc", time=6)


@pytest.mark.parametrize("form", ["fields", "frame", "durations", "matrix"])
def test_a_scorer_gets_y_as_it_was_given(study, form):
    X, y = study(60)
    given = pd.DataFrame(
        {"days": np.ceil(9 * y["time"]).astype(int), "dead": y["event"]}
    )
    if form == "durations":
        given["days"] = pd.to_timedelta(given["days"], "D")
    given = {
        "fields": given.to_records(index=False),
        "matrix": given.to_numpy(float),
    }.get(form, given)
    seen = []

    def scorer(model, X, y):
        seen.append(y)
        return 0.5

    model = Wrapper(
        n_estimators=25, max_iter=3, n_iter_no_change=1, scoring=scorer, random_state=0
    )
    oob_evaluate(model.fit(X, given), X, given, scoring=scorer)
    whole = next(each for each in seen if len(each) == len(y))
    assert isinstance(given, type(seen[0]))
    pd.testing.assert_frame_equal(pd.DataFrame(whole), pd.DataFrame(given))


def test_test_targets_do_not_change_whether_durations_are_taken(study):
    X, y = study(60)
    timed = pd.DataFrame({"t": pd.to_timedelta(y["time"], "D"), "event": y["event"]})
    day, model = pd.to_timedelta([1], "D"), Wrapper(random_state=0)
    model.fit(X, timed, X_test=X, y_test=y)
    np.testing.assert_array_equal(*(model.predict_survival(X, t) for t in (day, [1])))
    with pytest.raises(ValueError, match="times holds"):
        model.fit(X, y, X_test=X, y_test=timed).predict_survival(X, day)
