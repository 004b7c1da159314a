"""Dependent rows that the user has not declared are drawn together."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skbootstop import (
    BootstrapBlendClassifier,
    BootstrapBlendRegressor,
    BootstrapBlendSurvival,
    BootstrapSearchCV,
    LinearPathRegressor,
)
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop.exceptions import LeakWarning
from skbootstop.inspection import evaluate
from skbootstop.resampling import BlockBootstrap, Bootstrap

SPECIMEN = np.arange(150) // 5


def specimens(rng, effect=1.0):
    traits = rng.normal(size=(30, 4))
    means = traits[:, 0] + np.sin(2 * traits[:, 1]) + 1.5 * effect * rng.normal(size=30)
    return traits[SPECIMEN], means[SPECIMEN] + 0.3 * rng.normal(size=150)


def measured_again(rng):
    X, y = specimens(rng)
    return X + rng.normal(0, 0.03, X.shape), y


def copies(rng):
    X, y = load_diabetes(return_X_y=True)
    rows = rng.permutation(len(y))[np.arange(150) % 100]
    return X[rows], y[rows]


def replicates(rng):
    """The inputs recur, but each row has its own error."""
    X = rng.normal(size=(30, 4))[SPECIMEN]
    return X, X[:, 0] - X[:, 1] + 0.5 * rng.normal(size=150)


def rounded_doses(rng):
    dose = np.tile(2.0 ** np.arange(6), 25)
    return dose[:, None], (3 * np.log(dose) + 0.1 * rng.normal(size=150)).round(2)


def real_rows(rng):
    X = (load_breast_cancer, load_wine)[rng.integers(2)]().data
    X = X[rng.permutation(len(X))[:150]]
    return X[:, 1 : rng.integers(2, 12)], X[:, 0]


def factorial(rng):
    """Each of the 30 treatments has an effect of its own, and will be used again."""
    grid = np.array(list(product(range(5), range(3), range(2))))
    return grid[SPECIMEN], rng.normal(size=30)[SPECIMEN] + 0.3 * rng.normal(size=150)


def drift(rng):
    days = pd.DataFrame({"day": pd.date_range("2020", periods=150)})
    return days, rng.normal(size=150).cumsum()


def seasons(rng):
    days = pd.date_range("2020", periods=150, freq="7D")
    y = 5 * np.sin(days.day_of_year / 58.13) + np.arange(150) / 30
    return pd.DataFrame({"day": days}), y + rng.normal(size=150)


def leaks(model, X, y, **params):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, y, **params)
    return " ".join(
        str(each.message) for each in caught if each.category is LeakWarning
    )


def quick(**params):
    params = {"n_iter_no_change": 1, "tol": 0.5, "random_state": 0} | params
    return Regressor(LinearPathRegressor(), **params)


def units_in_bag(model, labels):
    """Return the share of out-of-bag rows whose label is in the bag too."""
    left_out = [np.setdiff1d(range(len(labels)), b) for b in model.estimators_samples_]
    pairs = zip(left_out, model.estimators_samples_, strict=True)
    return np.hstack([np.isin(labels[out], labels[bag]) for out, bag in pairs]).mean()


DEPENDENT = specimens, measured_again, copies, drift
INDEPENDENT = replicates, factorial, rounded_doses, real_rows, seasons


@pytest.mark.parametrize("problem", DEPENDENT + INDEPENDENT)
def test_how_often_the_plan_changes(problem):
    tables = [problem(np.random.default_rng(seed)) for seed in range(10)]
    rate = np.mean(
        ["so it draws" in " ".join(quick().fit(*t).summary().split()) for t in tables]
    )
    assert rate >= 0.9 if problem in DEPENDENT else rate <= 0.1


@pytest.mark.parametrize("kind", [Regressor, BootstrapBlendRegressor])
@pytest.mark.parametrize("problem", [specimens, measured_again])
def test_repeats_give_the_fit_that_groups_give(kind, problem):
    X, y = problem(np.random.default_rng(0))
    found, told = kind(random_state=0), kind(random_state=0).fit(X, y, groups=SPECIMEN)
    assert not leaks(found, X, y)
    assert_array_equal(found.oob_prediction_, told.oob_prediction_)
    assert "repeat 30 sets of inputs" in found.summary()
    assert "draws" not in told.summary()


def test_repeats_in_every_task_and_container():
    X, y = measured_again(np.random.default_rng(1))
    outcomes = np.rec.fromarrays([y > -2, np.exp(-y)], names="event,time")
    wide = np.hstack([X] * 20)
    search = BootstrapSearchCV(quick(), {"estimator__penalty_decay": [0.2, 0.5]})
    for model in (
        BootstrapBlendClassifier(random_state=0).fit(X, y > 0),
        BootstrapBlendSurvival(random_state=0).fit(X, outcomes),
        quick().fit(sparse.csr_array(wide), y),
        search.fit(X, y).best_estimator_,
    ):
        assert units_in_bag(model, SPECIMEN) == 0


def test_an_explicit_plan_is_obeyed_with_a_warning():
    X, y = specimens(np.random.default_rng(0))
    model = quick(resampling=Bootstrap())
    assert "repeat 30 sets of inputs" in leaks(model, X, y)
    assert units_in_bag(model, SPECIMEN) > 0.9


def test_shuffled_dates_give_the_blocks_of_sorted_ones():
    X, y = drift(np.random.default_rng(0))
    order = np.random.default_rng(0).permutation(150)
    found, blocks = quick(), quick(resampling=BlockBootstrap())
    assert not leaks(found, X.iloc[order], y[order])
    assert "column 'day'" in found.summary()
    assert "sort the rows" in leaks(blocks, X.iloc[order], y[order])
    assert not leaks(blocks, X, y)
    assert_array_equal(found.oob_counts_, blocks.oob_counts_[order])
    assert_allclose(found.oob_score_, blocks.oob_score_, atol=1e-6)


def test_rows_of_one_date_stay_together_and_hansen_gets_periods():
    X, y = drift(np.random.default_rng(0))
    day = np.arange(150) // 3
    X, weights = X.iloc[day].copy(), 1.0 * (np.arange(150) % 10 > 0)
    X.iloc[7] = pd.NaT
    model = quick().fit(X, y, sample_weight=weights)
    assert not (model.oob_counts_ * (weights == 0)).any()
    counts = pd.Series(model.oob_counts_)[(weights > 0) & (np.arange(150) != 7)]
    assert counts.groupby(day[counts.index]).nunique().max() == 1
    X, y = drift(np.random.default_rng(0))
    found, told = quick(criterion="hansen"), quick(criterion="hansen")
    told.fit(X, y, groups=np.arange(150) // 12)
    assert_array_equal(found.fit(X, y).gamma_curve_, told.gamma_curve_)


def test_classes_and_a_pipeline_that_reads_the_dates_itself():
    X, y = drift(np.random.default_rng(1))
    as_days = FunctionTransformer(lambda X: X.astype("int64"))
    trees = GradientBoostingRegressor(learning_rate=0.5)
    base = make_pipeline(make_column_transformer((as_days, ["day"])), trees)
    for model in (
        BootstrapBlendClassifier(random_state=0).fit(X, y // 4 % 2 > 0),
        Regressor(base, n_iter_no_change=2, tol=0.5, random_state=0).fit(X, y),
    ):
        assert "in 13 groups or blocks" in " ".join(model.summary().split())


def test_a_cohort_of_repeats_is_resampled_by_its_own_sets():
    model = quick().fit(*specimens(np.random.default_rng(0)))
    cohort = specimens(np.random.default_rng(1))
    found, told = evaluate(model, *cohort), evaluate(model, *cohort, groups=SPECIMEN)
    assert_allclose(found.high - found.low, told.high - told.low, rtol=0.25)


@pytest.mark.parametrize(("run", "is_whole"), [(5, True), (12, True), (50, False)])
def test_blocks_that_draw_whole_groups(run, is_whole):
    rng = np.random.default_rng(0)
    model = Regressor(resampling=BlockBootstrap(), max_iter=2, random_state=0)
    X, y, groups = (
        rng.normal(size=(150, 2)),
        rng.normal(size=150),
        np.arange(150) // run,
    )
    assert ("whole groups" in leaks(model, X, y, groups=groups)) == is_whole
