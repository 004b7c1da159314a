"""The survival models against scikit-survival, and with other libraries' boosters."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from known_learners import EchoHazard
from lightgbm import LGBMRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv import metrics
from sksurv.linear_model import CoxPHSurvivalAnalysis, IPCRidge
from sksurv.linear_model.coxph import BreslowEstimator
from sksurv.nonparametric import kaplan_meier_estimator, nelson_aalen_estimator
from sksurv.util import Surv
from xgboost import XGBRegressor

from skbootstop import (
    BootstrapBlendRegressor,
    BootstrapBlendSurvival,
    BootstrapEarlyStoppingRegressor,
    BootstrapEarlyStoppingSurvival,
)
from skbootstop.inspection import evaluate, oob_compare, oob_evaluate
from skbootstop.plot import SurvivalDisplay

KINDS = [BootstrapEarlyStoppingSurvival, BootstrapBlendSurvival]


def study(seed=0, tied=True):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 3))
    event, end = rng.exponential(np.exp(X[:, 1] - X[:, 0])), rng.exponential(2, 200)
    time = np.minimum(event, end)
    return X, Surv.from_arrays(event <= end, np.ceil(4 * time) if tied else time)


@pytest.mark.parametrize("kind", KINDS)
def test_the_scores_are_those_of_scikit_survival(kind):
    # On ties it weighs an event by the chance of follow-up beyond it, which is biased.
    X, y = study(tied=False)
    y["event"][np.argsort(y["time"])[179]] = (
        True  # or it would tie with the last horizon
    )
    model = kind(n_estimators=25, random_state=0).fit(X, y)
    risks = model.oob_prediction_
    times = np.linspace(0, np.quantile(y["time"], 0.9, method="inverted_cdf"), 50)
    # It takes no time before the first, where a curve is 1 and has no error.
    early = times < y["time"].min()
    curves = (
        model.predict_survival(X[:1], times[~early])
        ** np.exp(risks - model.predict(X[:1]))[:, None]
    )
    errors = np.append(
        0 * times[early], metrics.brier_score(y, y, curves, times[~early])[1]
    )
    expected = {
        "concordance": metrics.concordance_index_censored(y["event"], y["time"], risks)[
            0
        ],
        "uno_concordance": metrics.concordance_index_ipcw(y, y, risks)[0],
        "neg_integrated_brier_score": -np.trapezoid(errors, times) / times[-1],
    }
    found = oob_evaluate(model, X, y, scoring=list(expected))
    assert {name: each.score for name, each in found.items()} == pytest.approx(expected)
    X, y = study(1)
    theirs = metrics.concordance_index_censored(y["event"], y["time"], model.predict(X))
    assert model.score(X, y) == pytest.approx(theirs[0])


def test_the_baselines_without_ties():
    X, y = study(tied=False)
    model = BootstrapEarlyStoppingSurvival(EchoHazard(), random_state=0).fit(X, y)
    theirs = BreslowEstimator().fit(model.predict(X), y["event"], y["time"])
    times, values = theirs.baseline_survival_.x, theirs.baseline_survival_.y
    np.testing.assert_allclose(model.predict_survival(0 * X[:1], times)[0], values)
    shown = SurvivalDisplay.from_estimator(model, n_groups=1)
    times, values = kaplan_meier_estimator(y["event"], y["time"])
    steps = np.append(1, values)[np.searchsorted(times, shown.times, "right")]
    np.testing.assert_allclose(shown.observed[0], steps, atol=1e-12)
    times, values = nelson_aalen_estimator(y["event"], y["time"])
    model.fit(X := X * [0, 1, 1], y)
    np.testing.assert_allclose(model.predict_survival(X, times)[0], np.exp(-values))


def test_the_scores_at_a_time_are_those_of_scikit_survival():
    model = BootstrapBlendSurvival(random_state=0).fit(*study(tied=False))
    X, y = study(1, tied=False)
    found = evaluate(model, X, y, scoring=["roc_auc", "neg_brier_score"], time=0.7)
    curves = model.predict_survival(X, [0.7])
    auc = metrics.cumulative_dynamic_auc(y, y, 1 - curves[:, 0], 0.7)[1]
    assert found["roc_auc"].score == pytest.approx(auc)
    brier = metrics.brier_score(y, y, curves, 0.7)[1].item()
    assert found["neg_brier_score"].score == pytest.approx(-brier)


def test_its_models_are_compared_by_their_curves_and_the_right_way_round():
    X, y = study(tied=False)
    model = BootstrapEarlyStoppingSurvival(random_state=0).fit(X, y)
    names = ["neg_integrated_brier_score", "neg_brier_score", "roc_auc"]
    cox = CoxPHSurvivalAnalysis()
    for found in oob_compare(model, cox, X, y, scoring=names, time=0.7).values():
        assert found.other.score == pytest.approx(found.model.score, abs=0.015)
        assert found.low < found.score < found.high
    assert oob_compare(model, IPCRidge(), X, y).other.score > 0.7
    with pytest.raises(ValueError, match="needs predict_survival_function"):
        oob_compare(model, IPCRidge(), X, y, scoring=names[0])


@pytest.mark.parametrize("kind", KINDS)
def test_its_scorers_accept_the_models(kind):
    X, y = study()
    early = y["time"] <= 8
    y = Surv.from_arrays(y["event"] & early, np.where(early, y["time"], 9))
    model, times = make_pipeline(StandardScaler(), kind(random_state=0)), [2, 3.5, 5]
    for scorer, least in (
        (metrics.as_integrated_brier_score_scorer(model, times), -0.2),
        (metrics.as_concordance_index_ipcw_scorer(model, tau=6), 0.7),
        (metrics.as_cumulative_dynamic_auc_scorer(model, times), 0.7),
    ):
        grid = {"estimator__standardscaler__with_mean": [True]}
        search = GridSearchCV(scorer, grid, cv=2, error_score="raise").fit(X, y)
        assert search.best_score_ > least


@pytest.mark.parametrize("table", [pl.DataFrame, pa.table])
def test_an_outcome_in_any_frame(table):
    X, y = study()
    model = BootstrapEarlyStoppingSurvival(random_state=0)
    expected = model.fit(X, y).predict_survival(X, [1, 2.5])
    for time in (y["time"], (86_400_000 * y["time"]).astype("m8[ms]")):
        held = table({"time": time.copy(), "event": y["event"].copy()})
        np.testing.assert_allclose(
            model.fit(X, held).predict_survival(X, [1, 2.5]), expected
        )


@pytest.mark.parametrize(
    "base",
    [
        LGBMRegressor(objective="poisson", max_depth=2),
        XGBRegressor(objective="count:poisson", max_depth=2),
    ],
)
def test_a_booster_with_a_poisson_loss_learns_the_hazard(base):
    model = BootstrapEarlyStoppingSurvival(base, random_state=0).fit(*study(tied=False))
    X, _ = study(1)
    truth = np.exp(-np.outer(np.exp(X[:, 0] - X[:, 1]), [0.2, 1]))
    assert np.abs(model.predict_survival(X, [0.2, 1]) - truth).mean() < 0.08


@pytest.mark.parametrize(
    "base", [LGBMRegressor(), XGBRegressor(), XGBRegressor(objective="survival:cox")]
)
def test_a_booster_with_another_loss_is_refused(base):
    with pytest.raises(ValueError, match="objective='count:poisson'"):
        BootstrapEarlyStoppingSurvival(base).fit(*study())


def test_a_regressor_takes_a_survival_objective_only_with_a_scorer():
    X, y = study(tied=False)
    signed = np.where(y["event"], y["time"], -y["time"])
    base = XGBRegressor(objective="survival:cox", max_depth=2)
    for model in (
        BootstrapEarlyStoppingRegressor(base),
        BootstrapEarlyStoppingRegressor(make_pipeline(StandardScaler(), base)),
        BootstrapBlendRegressor([("cox", base)]),
    ):
        with pytest.raises(ValueError, match="BootstrapEarlyStoppingSurvival"):
            model.fit(X, signed)

    def scorer(member, X, y):
        return metrics.concordance_index_censored(y > 0, abs(y), member.predict(X))[0]

    model = BootstrapEarlyStoppingRegressor(
        base, scoring=scorer, n_estimators=6, n_iter_no_change=3, random_state=0
    )
    assert model.fit(X, signed).best_gamma_ < -0.7
