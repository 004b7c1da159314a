"""How the wrapper takes a plan, and what dependent rows do to its estimate."""

import warnings

import numpy as np
import pytest
import tolerate
from numpy.testing import assert_array_equal
from scipy.signal import lfilter
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit

from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop.exceptions import LeakWarning
from skbootstop.resampling import BlockBootstrap, Bootstrap

GROUPS = np.arange(60) // 4


@tolerate.untested_rows
@pytest.mark.parametrize(
    "plan", [KFold(3), TimeSeriesSplit(3), Bootstrap(4, random_state=5)]
)
def test_splits_are_used_as_given(regression, plan):
    splits = list(plan.split(regression[0]))
    for given in (plan, splits, iter(splits)):
        model = Regressor(resampling=given, random_state=0).fit(*regression)
        for drawn, (train, _) in zip(model.estimators_samples_, splits, strict=True):
            assert_array_equal(drawn, train)
        tested = np.concatenate([test for _, test in splits])
        assert_array_equal(model.oob_counts_, np.bincount(tested, minlength=60))


@tolerate.untested_rows
@tolerate.few_left_out
@pytest.mark.parametrize("plan", [ShuffleSplit(2, test_size=0.3), BlockBootstrap(2)])
def test_an_unseeded_splitter_takes_the_wrappers_seed(regression, plan):
    first, again, other = (
        Regressor(resampling=plan, random_state=seed)
        .fit(*regression)
        .estimators_samples_
        for seed in (0, 0, 1)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert plan.random_state is None


@tolerate.untested_rows
@pytest.mark.parametrize(
    ("plan", "groups", "message"),
    [
        (Bootstrap(3), GROUPS, "ignores groups"),
        ([(np.arange(40), np.arange(30, 60))], None, "rows that they train on"),
        (BlockBootstrap(block_length=6, gap=8), None, "few rows out of bag"),
    ],
)
def test_doubtful_plans_warn(regression, plan, groups, message):
    with pytest.warns(UserWarning, match=message):
        Regressor(resampling=plan, random_state=0).fit(*regression, groups=groups)


@tolerate.untested_rows
def test_duplicates_warn_if_the_users_plan_parts_them(regression):
    X, y = (np.repeat(part[:15], 4, axis=0) for part in regression)
    with pytest.warns(UserWarning, match="resamples part such rows"):
        Regressor(resampling=Bootstrap(3), tol=0.5, random_state=0).fit(X, y)
    with warnings.catch_warnings(action="error"):
        for plan in (None, GroupKFold(15)):
            Regressor(resampling=plan, random_state=0).fit(X, y, groups=GROUPS)


def honesty(data, n_rows, **settings):
    X, y = data
    groups = settings.pop("groups", None)
    model = Regressor(**settings).fit(
        X[:n_rows], y[:n_rows], groups=groups, X_test=X[n_rows:], y_test=y[n_rows:]
    )
    return model.best_gamma_ / model.test_curve_[model.best_iter_ - 1]


@tolerate.untested_rows
@pytest.mark.slow
def test_drawing_subjects_is_honest_where_drawing_rows_is_not():
    ratios = []
    for seed in range(7):
        rng = np.random.RandomState(seed)
        X = np.repeat(rng.randn(130, 5), 8, axis=0) + 0.05 * rng.randn(1040, 5)
        data = X, X[:, 0] + np.repeat(rng.randn(130), 8) + 0.2 * rng.randn(1040)
        shared = {"n_estimators": 6, "tol": 0.02, "random_state": seed}
        by_subject = honesty(data, 240, groups=np.arange(240) // 8, **shared)
        with pytest.warns(LeakWarning, match="resamples part such rows"):
            by_row = honesty(data, 240, resampling=Bootstrap(6), **shared)
        ratios.append([by_row, by_subject, honesty(data, 240, **shared)])
    by_row, by_subject, by_default = np.median(ratios, axis=0)
    assert by_row < 0.4 and 0.7 < by_subject < 1.3 and 0.7 < by_default < 1.3


@tolerate.untested_rows
@pytest.mark.slow
def test_drawing_blocks_is_honest_where_drawing_rows_is_not():
    ratios = []
    for seed in range(7):
        shocks = np.random.RandomState(seed).randn(2500, 6)
        series = lfilter([0.19**0.5], [1, -0.9], shocks, axis=0)
        data = series[:, :5], series[:, 0] + series[:, 5]
        plans = BlockBootstrap(6), Bootstrap(6)
        ratios.append(
            [honesty(data, 500, resampling=p, random_state=seed) for p in plans]
        )
    by_block, by_row = np.median(ratios, axis=0)
    assert by_row < 0.65 and 0.7 < by_block < 1.3
