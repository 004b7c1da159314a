"""Warnings of dependent rows that the user has not declared."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skbootstop import BootstrapBlendClassifier, BootstrapBlendRegressor
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop._oob import _dependence
from skbootstop.exceptions import LeakWarning
from skbootstop.resampling import BlockBootstrap

SPECIMEN = np.arange(150) // 5


def specimens(rng, effect=1.0):
    traits = rng.normal(size=(30, 4))
    means = traits[:, 0] + np.sin(2 * traits[:, 1]) + 1.5 * effect * rng.normal(size=30)
    return traits[SPECIMEN], means[SPECIMEN] + 0.3 * rng.normal(size=150)


def replicates(rng):
    return specimens(rng, effect=0)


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


@pytest.mark.slow
@pytest.mark.parametrize("kind", [Regressor, BootstrapBlendRegressor])
@pytest.mark.parametrize("problem", [specimens, drift, replicates, factorial, seasons])
def test_how_often_it_warns(kind, problem):
    tables = [problem(np.random.default_rng(seed)) for seed in range(10)]
    rate = np.mean([bool(leaks(kind(random_state=0), *each)) for each in tables])
    assert rate >= 0.8 if problem in (specimens, drift) else rate <= 0.1


def test_repeats_name_groups_and_groups_cure_it():
    X, y = specimens(np.random.default_rng(0))
    model = Regressor(random_state=0)
    assert "repeat 30 sets of inputs" in leaks(model, X, y)
    assert "groups=" in model.summary()
    flattered = model.oob_score_
    assert not leaks(model, X, y, groups=SPECIMEN)
    assert model.oob_score_ < flattered - 0.3


def test_shuffled_dates_name_their_column_and_only_sorted_blocks_cure_it():
    X, y = drift(np.random.default_rng(0))
    order = np.random.default_rng(0).permutation(150)
    shuffled = X.iloc[order], y[order]
    weights = (np.arange(150) % 10 > 0) * 1.0
    said = leaks(Regressor(random_state=0), *shuffled, sample_weight=weights)
    assert "column 'day'" in said and "BlockBootstrap" in said
    blocks = Regressor(resampling=BlockBootstrap(), random_state=0)
    assert "Sort the rows" in leaks(blocks, *shuffled)
    assert not leaks(blocks, X, y)


def test_classes_and_a_pipeline_that_reads_the_dates_itself():
    X, y = drift(np.random.default_rng(1))
    assert leaks(BootstrapBlendClassifier(random_state=0), X, y // 4 % 2 > 0)
    as_days = FunctionTransformer(lambda X: X.astype("int64"))
    trees = GradientBoostingRegressor(learning_rate=0.5)
    base = make_pipeline(make_column_transformer((as_days, ["day"])), trees)
    assert leaks(Regressor(base, n_estimators=6, max_iter=8, random_state=0), X, y)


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


def test_the_stand_ins_errors_are_those_of_refitting_without_each_fold():
    rng = np.random.default_rng(0)
    X, y = _dependence._standardize(rng.normal(size=(12, 2))), rng.normal(size=(12, 1))
    folds, kernel = np.arange(12).reshape(3, 4), 1 + X @ X.T / 2
    errors = _dependence._held_out_errors(X, y, folds)
    for penalty, found in zip(_dependence._PENALTIES, errors, strict=False):
        for fold in folds:
            rest = np.setdiff1d(np.arange(12), fold)
            system = kernel[np.ix_(rest, rest)] + penalty * np.eye(8)
            predicted = kernel[np.ix_(fold, rest)] @ np.linalg.solve(system, y[rest])
            assert_allclose(found[fold], (predicted - y[fold]).ravel() ** 2, rtol=1e-5)
