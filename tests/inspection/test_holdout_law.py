"""The stopping law of any learner, against the wrapper, brute force and the theory."""

import itertools

import numpy as np
import pandas as pd
import pytest
import tolerate
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import SGDClassifier
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop import FeedForwardRegressor, LinearEarlyStopAnalyzer
from skbootstop.datasets import make_linear_problem
from skbootstop.inspection import holdout_stopping_law
from skbootstop.plot import ExcessRiskDisplay, StoppingLawDisplay
from skbootstop.resampling import BlockBootstrap

SHORT = {"n_estimators": 4, "max_iter": 12, "random_state": 0}


def fixed_length(base, splits, n_iter):
    return Regressor(base, resampling=splits, max_iter=n_iter, n_iter_no_change=None)


def pick(curve, patience):
    best = 0
    for step, value in enumerate(curve):
        if value < curve[best]:
            best = step
        if step - best == patience:
            break
    return best


@pytest.mark.parametrize("patience", [None, 1, 4])
@pytest.mark.parametrize("group_size", [1, 3])
def test_law_is_that_of_every_possible_set(descent, exact_path, group_size, patience):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(36, 6)) * np.geomspace(1, 0.2, 6)
    y, weights = X.sum(axis=1) + rng.normal(size=36), rng.uniform(0.5, 2, size=36)
    train, test = np.arange(18), np.arange(18, 36)
    n_units = 18 // group_size
    groups = np.append(train // group_size, 100 + train % n_units)
    law = holdout_stopping_law(
        fixed_length(descent(0.5), [(train, test)], 40),
        X,
        y,
        n_validation=2 * group_size,
        patience=patience,
        groups=groups if group_size > 1 else None,
        sample_weight=weights,
        random_state=0,
    )

    losses = (exact_path(X, y, train, 40, weights, 0.5) - y)[:, test] ** 2
    stops, risks = [], []
    for pair in itertools.combinations(range(n_units), 2):
        inside = np.isin(groups[test] - 100, pair)
        stops.append(pick(losses @ (inside * weights[test]), patience))
        risks.append(np.average(losses[stops[-1]], weights=~inside * weights[test]))
    cdf = np.bincount(stops, minlength=40).cumsum() / len(stops)
    assert_allclose(law.cdf, cdf, atol=0.03)
    assert law.best_risk + law.excess_risk == pytest.approx(np.mean(risks), rel=0.02)


@pytest.mark.slow
def test_linear_descent_agrees_with_the_analyzers_theory(descent):
    truth = make_linear_problem(
        20 + 40 * 100, 10, correlation=0.3, signal_std=1.5, random_state=0
    )
    X, y = truth.pop("data"), truth.pop("target")
    analyzer = LinearEarlyStopAnalyzer(fit_intercept=False, random_state=0, **truth)
    theory = analyzer.fit(X[:20], y[:20], X_val=X[20:30], y_val=y[20:30]).stopping_law_
    splits = [(np.arange(20), test) for test in np.split(np.arange(20, len(y)), 40)]
    model = fixed_length(descent(0.1), splits, 400)
    law = holdout_stopping_law(model, X, y, n_validation=10, patience=1, random_state=0)
    # An iteration is picked if the error turns within half a step of it.
    times = (np.arange(1, 400) + 0.5) * 0.1 / 20
    assert_allclose(
        law.cdf[:-1], np.interp(times, analyzer.times_, theory.cdf), atol=0.06
    )
    assert law.best_risk == pytest.approx(theory.best_risk, rel=0.06)
    assert law.excess_risk == pytest.approx(theory.excess_risk, rel=0.25)


@tolerate.repeats
def test_blocks_of_like_rows_scatter_the_stop_as_single_rows_do(descent):
    # Every row is repeated ten times, so ten consecutive rows say as much as one.
    problem = make_linear_problem(100, 8, signal_std=0.7, random_state=0)
    X, y = problem.data.repeat(10, axis=0), problem.target.repeat(10)
    plan = BlockBootstrap(block_length=10, random_state=0)

    def cost(resampling, size):
        model = fixed_length(descent(0.05), resampling, 60)
        return holdout_stopping_law(model, X, y, n_validation=size, random_state=0)

    splits = list(plan.split(X))
    blocks, one_row, ten_rows = cost(plan, 10), cost(splits, 1), cost(splits, 10)
    assert (
        np.abs(blocks.cdf - one_row.cdf).max() < np.abs(blocks.cdf - ten_rows.cdf).max()
    )
    assert blocks.excess_risk > 1.5 * ten_rows.excess_risk


def frame(X):
    size = np.where(X[:, 2] > 1, np.nan, X[:, 0])
    return pd.DataFrame({"size": size, "kind": np.where(X[:, 1] > 0, "a", "b")})


ENCODER = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
CASES = {
    "network": Regressor(n_iter_no_change=2, **SHORT),
    "two targets": Regressor(MLPRegressor(learning_rate_init=0.02), **SHORT),
    "booster": Regressor(HistGradientBoostingRegressor(min_samples_leaf=3), **SHORT),
    "raw frame": Regressor(**SHORT),
    "raw frame of classes": Classifier(**SHORT),
    "piped frame": Regressor(make_pipeline(ENCODER, FeedForwardRegressor()), **SHORT),
    "classes": Classifier(**SHORT),
    "class booster": Classifier(GradientBoostingClassifier(), **SHORT),
    "votes": Classifier(SGDClassifier(), **SHORT),
}


@tolerate.untested_rows
@tolerate.still_falling
@pytest.mark.parametrize("name", CASES)
def test_members_are_those_of_the_wrapper(name, regression, classification):
    model = CASES[name]
    X, y = classification if isinstance(model, Classifier) else regression
    X = frame(X) if "frame" in name else X
    y = np.column_stack([y, X[:, 0]]) if name == "two targets" else y
    params = {"groups": np.arange(60) // 2}
    if name in ("network", "classes"):
        params["sample_weight"] = np.arange(60) % 4
    law = holdout_stopping_law(model, X, y, n_validation=5, random_state=1, **params)
    assert not hasattr(model, "n_features_in_")

    model.fit(X, y, **params)
    members = law._losses.members  # no public attribute has the whole curve
    total = sum(each.losses @ each.weights for each in members)
    gamma = total / sum(each.weights.sum() for each in members)
    assert_allclose(gamma, model.gamma_curve_)
    assert (law.best_iter, len(law.cdf)) == (model.best_iter_, model.n_iter_)
    assert law.cdf[-1] == 1 and law.excess_risk >= 0


@tolerate.untested_rows
def test_one_seed_fixes_the_members_and_the_sets(regression):
    def law(size, **parameters):
        model = Regressor(n_estimators=4, max_iter=12, **parameters)
        return holdout_stopping_law(
            model, *regression, n_validation=size, random_state=0
        )

    assert_array_equal(law(5).resize(8).cdf, law(8, n_jobs=1).cdf)


@pytest.fixture
def law(regression):
    model = Regressor(**SHORT)
    return holdout_stopping_law(model, *regression, n_validation=6, random_state=0)


@tolerate.untested_rows
@tolerate.still_falling
def test_a_size_beyond_the_out_of_bag_rows_is_refused(law):
    largest = law.max_n_validation
    assert 15 <= largest <= 0.368 * 60
    assert np.isfinite(law.resize(largest).excess_risk)
    with pytest.raises(ValueError, match=f"allows at most {largest}"):
        law.resize(largest + 1)


@tolerate.still_falling
def test_best_risk_is_the_same_when_some_members_lack_the_rows(regression):
    model = Regressor(max_iter=5)
    law = holdout_stopping_law(model, *regression, n_validation=2, random_state=0)
    assert law.resize(law.max_n_validation).best_risk == law.best_risk


@tolerate.still_falling
def test_one_group_cannot_both_pick_a_stop_and_score_it(regression):
    groups = np.arange(60) // 30
    splits = [(np.arange(30), np.arange(30, 60))]
    model = Regressor(resampling=splits, max_iter=3)
    with pytest.raises(ValueError, match="allows at most 0"):
        holdout_stopping_law(model, *regression, n_validation=5, groups=groups)


@pytest.mark.parametrize(
    ("model", "arguments", "error", "message"),
    [
        (MLPRegressor(), {}, TypeError, "got MLPRegressor"),
        (Regressor(scoring="r2"), {}, ValueError, "scoring='loss'"),
        (Regressor(max_iter=10**9), {}, ValueError, "max_iter.*GiB"),
        (Regressor(), {"n_validation": 0.2}, ValueError, "n_validation must be an int"),
        (Regressor(), {"patience": 0}, ValueError, "patience"),
    ],
)
def test_bad_arguments_are_refused(regression, model, arguments, error, message):
    with pytest.raises(error, match=message):
        holdout_stopping_law(model, *regression, **({"n_validation": 5} | arguments))


def test_a_wild_target_that_makes_up_the_loss_is_named(regression):
    X, y = regression
    y[7] = -777
    model = Regressor(max_iter=12, random_state=0)
    with pytest.warns(UserWarning, match="row 7"):
        holdout_stopping_law(model, X, y, n_validation=5)
    y[7] = -999
    with pytest.raises(ValueError, match=r"code for a missing value.*row 7"):
        holdout_stopping_law(model, X, y, n_validation=5)


@tolerate.untested_rows
@tolerate.still_falling
def test_summary_gives_the_cost(law):
    assert f"adds {law.excess_risk / law.best_risk:.1%}" in law.summary()


@tolerate.untested_rows
@tolerate.still_falling
@pytest.mark.parametrize("n_bins", [1, 4, 25])
def test_drawn_bins_hold_the_whole_law(law, n_bins):
    bins, last = StoppingLawDisplay.from_law(law, n_bins=n_bins).ax_.patches
    masses, edges, _ = bins.get_data()
    assert len(masses) <= n_bins
    assert_allclose(masses.cumsum(), law.cdf[edges[1:].astype(int) - 1])
    assert masses.sum() + last.get_height() == pytest.approx(1)


@tolerate.untested_rows
@tolerate.still_falling
def test_drawn_costs_are_those_of_each_size(law):
    sizes, risks = ExcessRiskDisplay.from_law(law).line_.get_data()
    assert law.n_validation in sizes and len(sizes) > 3
    assert_array_equal(risks, [law.resize(size).excess_risk for size in sizes])


@tolerate.untested_rows
@tolerate.still_falling
@pytest.mark.parametrize("display", [ExcessRiskDisplay, StoppingLawDisplay])
def test_a_single_iteration_on_a_constant_target_can_be_drawn(regression, display):
    model = Regressor(n_estimators=3, max_iter=1, random_state=0)
    law = holdout_stopping_law(model, regression[0], np.ones(60), n_validation=5)
    assert display.from_law(law).ax_.get_legend()
    assert "nan" not in law.summary()
    with pytest.raises(TypeError, match="result of holdout_stopping_law"):
        display.from_law(model)
