"""What the two survival models learn, and the tools that they work with."""

import pickle

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import NotFittedError, UndefinedMetricWarning
from sklearn.linear_model import SGDRegressor
from sklearn.model_selection import (
    GridSearchCV,
    ShuffleSplit,
    StratifiedKFold,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbootstop import BootstrapBlendSurvival as Blend
from skbootstop import (
    BootstrapEarlyStoppingRegressor,
    BootstrapSearchCV,
    FeedForwardRegressor,
    LinearPathRegressor,
)
from skbootstop import BootstrapEarlyStoppingSurvival as Wrapper
from skbootstop.inspection import (
    holdout_stopping_law,
    oob_evaluate,
    oob_permutation_importance,
)
from skbootstop.plot import BlendDisplay, GammaCurveDisplay, SurvivalDisplay

BRIER, TIMES = "neg_integrated_brier_score", [0.1, 0.3, 1, 2]


def curve_error(model):
    X = np.random.default_rng(99).normal(size=(300, 3))
    truth = np.exp(-np.outer(np.exp(X @ (1.5, -1, 0)), TIMES))
    return np.abs(model.predict_survival(X, TIMES) - truth).mean()


def linear():
    return LinearPathRegressor(loss="poisson")


@pytest.mark.slow
def test_curves_are_near_a_known_truth(study, kind):
    fits = [kind(random_state=seed).fit(*study(400, seed)) for seed in range(8)]
    assert np.mean(list(map(curve_error, fits))) < 0.035


@pytest.mark.slow
@pytest.mark.parametrize(
    "effects", [(0, 0, 0), (0.7, -0.4, 0)], ids=["noise", "signal"]
)
def test_the_out_of_bag_concordance_is_that_of_new_rows(study, kind, effects):
    new, gaps = study(4000, 999, effects), []
    for seed in range(40):
        model = kind(random_state=seed).fit(*study(200, seed, effects))
        gaps.append(model.oob_score_ - model.score(*new))
    assert abs(np.mean(gaps)) < 0.015


def test_the_forms_of_a_curve_agree(study, kind):
    X, y = study(tied=True)
    model = kind(random_state=0).fit(X, y)
    assert model.unique_times_.tolist() == sorted(set(y["time"]))
    table = model.predict_survival_function(X[:5], return_array=True)
    between = model.unique_times_[:-1] + 0.5
    np.testing.assert_allclose(model.predict_survival(X[:5], between), table[:, :-1])
    for curve, row in zip(model.predict_survival_function(X[:5]), table, strict=True):
        np.testing.assert_array_equal(curve(between), row[:-1])
        assert curve(1) == row[1] and curve.y.tolist() == row.tolist()
    logs = np.log(-np.log(table[:, 2]))
    np.testing.assert_allclose(np.diff(logs), np.diff(model.predict(X[:5])))
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict_survival_function(X[:5], True), table)
    with pytest.warns(UserWarning, match="beyond the last follow-up"):
        np.testing.assert_array_equal(model.predict_survival(X[:5], 1e6), table[:, -1:])
    with pytest.raises(NotFittedError):
        kind().predict_survival_function(X)


def test_only_the_order_of_the_times_trains_the_model(study, outcome):
    X, y = study()
    others = outcome(y["event"], 1e-9 * y["time"] ** 3)
    first, second = (Blend(random_state=0).fit(X, each) for each in (y, others))
    np.testing.assert_allclose(first.predict(X), second.predict(X))


def test_a_blend_is_the_weighted_sum_of_its_paths(study):
    X, y = study()
    blend = Blend(random_state=0).fit(X, y)
    parts = [
        w * blend.named_estimators_[n].predict(X) for n, w in blend.weights_.items()
    ]
    np.testing.assert_allclose(blend.predict(X), sum(parts))
    assert len(BlendDisplay.from_estimator(blend).curves) == len(parts)


@pytest.mark.parametrize("by_groups", [False, True])
def test_perfect_separation_keeps_risks_and_curves_sound(kind, outcome, by_groups):
    x = np.linspace(-1, 1, 80)
    X = np.sign(x)[:, None] if by_groups else x[:, None]
    y = outcome(x > 0 if by_groups else x > -2, 2 - x)
    model, new = kind(random_state=0).fit(X, y), np.vstack([X, 1.5 * X])
    curves = model.predict_survival_function(new, return_array=True)
    assert np.isfinite(model.predict(new)).all() and model.score(X, y) > 0.8
    assert curves.min() >= 0 and curves.max() <= 1 and np.diff(curves).max() <= 0


def test_weights_count_and_a_row_of_weight_zero_does_not(study, kind, outcome):
    X, y = study(200)
    others = outcome(np.ones(200), np.full(200, 1e3))
    both = np.vstack([X, X]), np.concatenate([y, others])
    weights = np.repeat([1, 0], 200)
    model = kind(random_state=0).fit(*both, sample_weight=weights)
    plain = kind(random_state=0).fit(X, y)
    np.testing.assert_allclose(
        model.predict_survival_function(X, True),
        plain.predict_survival_function(X, True),
        atol=1e-6,
    )
    # Under a tiny weight, rows with the opposite effects must not cancel the others.
    both = np.vstack([X, -X]), np.concatenate([y, y])
    model = kind(random_state=0).fit(*both, sample_weight=weights + 0.01)
    assert curve_error(model) < 0.06


def test_whole_groups_are_drawn_even_if_some_draws_hold_no_event(
    study, kind, kaplan_meier
):
    X, y = study(150)
    groups = np.where(y["event"], np.arange(150) % 2, 2 + np.arange(150) % 12)
    model = kind(random_state=0).fit(X, y, groups=groups)
    drawn = [set(groups[rows]) for rows in model.estimators_samples_]
    assert any(each.isdisjoint({0, 1}) for each in drawn)
    for rows, own in zip(model.estimators_samples_, drawn, strict=True):
        assert set(rows) == set(np.flatnonzero(np.isin(groups, list(own))))
    mean = model.predict_survival(X, TIMES).mean(axis=0)
    np.testing.assert_allclose(mean, kaplan_meier(y, TIMES), atol=0.1)


def test_a_holdout_takes_its_baseline_from_all_rows(study, kind):
    X, y = study(300)
    model = kind(resampling=ShuffleSplit(1, test_size=0.3), random_state=0).fit(X, y)
    assert len(model.unique_times_) == 300 and curve_error(model) < 0.06


def test_workers_change_nothing(study):
    X, y = study(60)
    base = HistGradientBoostingRegressor(loss="poisson", min_samples_leaf=5)
    model = Wrapper(base, n_estimators=6, n_iter_no_change=2, random_state=0)
    alone = model.fit(X, y).predict(X)
    with parallel_config("threading"):
        shared = model.set_params(n_jobs=2).fit(X, y).predict(X)
    np.testing.assert_array_equal(alone, shared)
    assert model.oob_score_ > 0.65


def test_a_raw_frame_its_summary_and_its_importances(study, kind):
    X, y = study(150)
    table = pd.DataFrame({"arm": np.where(X[:, 0] > 0, "a", "b"), "dose": X[:, 1]})
    table = table.assign(noise=np.where(X[:, 2] > 1, np.nan, X[:, 2]))
    model = kind(random_state=0).fit(table, y)
    found = oob_evaluate(model, table, y)
    assert found.low < found.score == pytest.approx(model.oob_score_)
    assert "Concordance" in model.summary() and "Brier" in model.summary()
    means = oob_permutation_importance(model, table, y, random_state=0).importances_mean
    assert min(means[:2]) > 0.05 > abs(means[2])
    with pytest.raises(ValueError, match="not the model's training inputs"):
        oob_evaluate(model, table[::-1], y)
    with pytest.raises(ValueError, match="does not serve a censored outcome"):
        oob_evaluate(model, table, y, scoring="r2")


def test_curves_of_an_unknown_cell_are_a_mixture(study, kind):
    X, y = study(400)
    model = kind(random_state=0).fit(X, y)
    mixture = model.predict_survival(X * [1, 0, 0], TIMES).mean(axis=0)
    with pytest.warns(UserWarning, match="gaps in column 0"):
        (curve,) = model.predict_survival([[np.nan, 0, 0]], TIMES)
    (filled,) = model.predict_survival([[0, 0, 0]], TIMES)
    assert np.abs(curve - mixture).mean() < np.abs(filled - mixture).mean() / 2


def test_the_constant_model_is_kaplan_meier(outcome):
    # Without censoring, its Brier score at a time is S (1 - S).
    X = np.random.default_rng(0).normal(size=(20, 1))
    y = outcome(np.ones(20), 1 + np.argsort(np.argsort(X[:, 0])) // 5)
    model = Wrapper(random_state=0).fit(X, y)
    alive = (y["time"][:, None] > np.linspace(0, 4, 50)).mean(axis=0)
    errors = alive * (1 - alive)
    expected = np.mean(errors[1:] + errors[:-1]) / 2
    assert f"a constant model has {expected:.3g}" in " ".join(model.summary().split())


@pytest.mark.parametrize(
    "params",
    [
        *({"criterion": each} for each in ("hansen", ".632", ".632+", "ensemble")),
        *({"scoring": each} for each in ("concordance", "uno_concordance", BRIER)),
        {"scoring": "concordance", "criterion": "ensemble"},
        {"refit": True},
    ],
    ids=str,
)
def test_every_way_to_stop(study, params):
    (X, y), (X_test, y_test) = study(200), study(200, seed=1)
    model = Wrapper(n_estimators=7, n_iter_no_change=2, random_state=0, **params)
    model.fit(X, y, X_test=X_test, y_test=y_test)
    assert model.best_iter_ == model.gamma_curve_.argmin() + 1
    assert np.isfinite(model.test_curve_).all() and curve_error(model) < 0.06
    GammaCurveDisplay.from_estimator(model)


@pytest.mark.parametrize(
    "base",
    [FeedForwardRegressor(), SGDRegressor(), make_pipeline(SGDRegressor())],
    ids=["network", "sgd", "pipeline"],
)
def test_a_base_without_a_poisson_loss_is_refused(study, base):
    for model in (Wrapper(base), Blend([("one", base)])):
        with pytest.raises(ValueError, match=r"Poisson loss.*Set loss='poisson'"):
            model.fit(*study(40))


@pytest.mark.parametrize("routing", [False, True])
def test_a_pipeline_as_the_base_passes_on_the_exposure(study, routing):
    X, y = study()
    # A Pipeline hides its columns, so "auto" would let it run further.
    options = {"n_iter_no_change": 2, "random_state": 0}
    expected = Wrapper(linear(), **options).fit(X, y).predict(X)
    with config_context(enable_metadata_routing=routing):
        base = make_pipeline(StandardScaler(), linear())
        if routing:
            base[0].set_fit_request(sample_weight=False)
        found = Wrapper(base, **options).fit(X, y).predict(X)
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_a_pipeline_that_declines_the_exposure_is_refused(study, routing):
    base = make_pipeline(linear().set_fit_request(sample_weight=False))
    with pytest.raises(ValueError, match="exposure as its weight"):
        Wrapper(base).fit(*study())


def test_scikit_learn_cross_validates_and_searches(study):
    X, y = study()
    folds = list(StratifiedKFold(2).split(X, y["event"]))
    model = make_pipeline(StandardScaler(), Wrapper(random_state=0))
    assert cross_val_score(model, X, pd.DataFrame(y), cv=folds).min() > 0.7
    grid = {"bootstrapearlystoppingsurvival__estimator__alpha": [1, 3]}
    search = GridSearchCV(model, grid, cv=2, error_score="raise").fit(X, y)
    assert search.best_estimator_[-1].estimator.loss == "poisson"
    assert search.best_score_ > 0.7


@pytest.mark.parametrize("scoring", ["loss", BRIER])
def test_the_bootstrap_search(study, scoring):
    X, y = study()
    wrapper = Wrapper(
        n_estimators=7, n_iter_no_change=2, scoring=scoring, random_state=0
    )
    search = BootstrapSearchCV(wrapper, {"estimator__alpha": [1e4, 1]}).fit(X, y)
    assert search.best_params_ == {"estimator__alpha": 1}
    assert curve_error(search) == curve_error(search.best_estimator_)
    table = search.predict_survival_function(X, return_array=True)
    assert table.shape == (len(X), len(search.unique_times_))
    low, high = (0.7, 1) if scoring == "loss" else (-0.2, 0)
    assert low < search.score(X, y) < high


def test_a_search_goes_on_past_a_fold_without_pairs(study):
    X, y = study()
    censored = np.flatnonzero(~y["event"])[:5]
    folds = [(np.setdiff1d(np.arange(len(y)), censored), censored)]
    grid = {"estimator__alpha": [1, 3]}
    search = GridSearchCV(Wrapper(random_state=0), grid, cv=folds, error_score="raise")
    with pytest.warns(UserWarning) as seen:
        search.fit(X, y)
    assert (
        seen.pop(UndefinedMetricWarning).message.args[0].startswith("The concordance")
    )
    assert np.isnan(search.best_score_) and search.score(X, y) > 0.7


def test_the_display_sets_risk_groups_against_their_own_outcomes(study, kaplan_meier):
    X, y = study(300)
    model = Wrapper(random_state=0).fit(X, y)
    display = SurvivalDisplay.from_estimator(make_pipeline(model), n_groups=2)
    known = np.flatnonzero(model.oob_counts_)
    high = known[np.argsort(model.oob_prediction_[known])[len(known) // 2 :]]
    seen = display.times <= y["time"][high].max()
    expected = kaplan_meier(y[high], display.times[seen])
    np.testing.assert_allclose(display.observed[1, seen], expected)
    assert np.isnan(display.predicted[1, ~seen]).all()
    # Kaplan-Meier curves are noise once few rows are left.
    early = display.times < np.quantile(y["time"][high], 0.9)
    assert np.abs(display.predicted - display.observed)[:, early].mean() < 0.04
    with pytest.raises(TypeError, match="Expected a BootstrapEarlyStoppingSurvival"):
        SurvivalDisplay.from_estimator(
            BootstrapEarlyStoppingRegressor().fit(X, X[:, 0])
        )


def test_a_booster_takes_a_raw_frame(study, kaplan_meier):
    X, y = study(150)
    table = pd.DataFrame({"arm": np.where(X[:, 0] > 0, "a", "b"), "dose": X[:, 1]})
    base = HistGradientBoostingRegressor(loss="poisson", learning_rate=0.3)
    wrapper = Wrapper(base, n_iter_no_change=2)
    blend = Blend(
        [("trees", wrapper), ("line", linear())], n_estimators=7, random_state=0
    )
    assert blend.fit(table, y).oob_score_ > 0.7 and not blend.oob_counts_.all()
    mean = blend.named_estimators_.trees.predict_survival(table, TIMES).mean(axis=0)
    np.testing.assert_allclose(mean, kaplan_meier(y, TIMES), atol=0.06)


def test_the_holdout_law_follows_the_same_curve(study):
    model = Wrapper(random_state=0).fit(*study())
    law = holdout_stopping_law(model, *study(), n_validation=20, random_state=0)
    assert law.best_iter == model.best_iter_
