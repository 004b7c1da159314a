"""Standard errors, the stop's range and prediction intervals."""

import tracemalloc

import numpy as np
import pytest
import tolerate
from known_learners import Echo
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold

from skbootstop import BootstrapEarlyStoppingRegressor as Regressor


@tolerate.still_falling
@pytest.mark.parametrize("repeats", [1, 4], ids=["rows", "groups"])
@pytest.mark.parametrize("scoring", ["loss", "neg_mean_squared_error"])
@pytest.mark.slow
def test_the_standard_error_is_gammas_spread_over_new_tables(descent, repeats, scoring):
    gammas, errors = [], []
    groups = None if repeats == 1 else np.arange(50 * repeats) // repeats
    for seed in range(60):
        rng = np.random.RandomState(seed)
        table = np.repeat(rng.randn(50, 4), repeats, axis=0)
        model = Regressor(descent(0.5), max_iter=1, scoring=scoring, random_state=seed)
        model.fit(table[:, :3], table[:, 0] + table[:, 3], groups=groups)
        gammas.append(model.best_gamma_)
        errors.append(model.gamma_se_[0])
    # A scorer's error rests on the members' spread, and is known to run high.
    limit = 1.3 if scoring == "loss" else 1.7
    assert 0.75 < np.mean(errors) / np.std(gammas) < limit


@pytest.mark.slow
def test_the_range_is_paired_and_holds_the_truly_best_iteration(descent):
    hits, is_narrower = [], []
    for seed in range(20):
        rng = np.random.RandomState(seed)
        X = rng.randn(2060, 20)
        y = X[:, :5].sum(axis=1) + 2 * rng.randn(2060)
        model = Regressor(descent(0.05), n_estimators=10, random_state=seed)
        model.fit(X[:60], y[:60], X_test=X[60:], y_test=y[60:])
        first, last = model.best_iter_range_
        assert first <= model.best_iter_ <= last <= model.n_iter_
        hits.append(first <= model.test_curve_.argmin() + 1 <= last)
        unpaired = model.gamma_curve_ < model.best_gamma_ + 2 * model.gamma_se_
        is_narrower.append(last - first + 1 < unpaired.sum())
    assert np.mean(hits) >= 0.8 and np.mean(is_narrower) >= 0.3


@tolerate.untested_rows
@pytest.mark.parametrize("level", [0.5, 0.8, 0.9])
def test_intervals_are_the_order_statistics_of_the_definition(regression, level):
    X, y = regression
    model = Regressor(n_estimators=5, interval="constant", random_state=0).fit(X, y)
    new, lows, highs = X[:7] + 0.3, [], []
    for row in range(60):
        members = zip(model.estimators_, model.estimators_samples_, strict=True)
        if blind := [member for member, drawn in members if row not in drawn]:
            own = np.mean([member.predict(X[[row]]) for member in blind])
            centre = np.mean([member.predict(new) for member in blind], axis=0)
            lows.append(centre - abs(y[row] - own))
            highs.append(centre + abs(y[row] - own))
    rank = -(-round(10 * level) * (len(lows) + 1) // 10)
    expected = np.sort(lows, axis=0)[-rank], np.sort(highs, axis=0)[rank - 1]
    assert_allclose(model.predict_interval(new, level), np.transpose(expected))


def test_weights_move_the_quantile():
    def half_width(weights):
        X = np.random.RandomState(0).randn(40, 2) * [0, 1]
        y = np.arange(1, 41) * (-1.0) ** np.arange(40)
        model = Regressor(Echo(), resampling=KFold(2), interval="constant")
        return model.fit(X, y, sample_weight=weights).predict_interval(X, 0.8)[0, 1]

    assert half_width(np.full(40, 7.0)) == 33  # 0.8 * 41, rounded up
    assert half_width(np.repeat([1, 1e-9], 20)) == 17  # 0.8 * 21
    assert half_width(np.repeat([1e-9, 1], 20)) == 37


def test_coverage_is_near_the_level():
    covered = []
    for seed in range(15):
        rng = np.random.RandomState(seed)
        X = rng.randn(600, 3)
        y = np.sin(X[:, 0]) + 0.3 * rng.standard_t(4, 600)
        model = Regressor(random_state=seed).fit(X[:100], y[:100])
        for interval in ("adaptive", "constant"):
            low, high = model.set_params(interval=interval).predict_interval(X[100:]).T
            covered.append(np.mean((low <= y[100:]) & (y[100:] <= high)))
    assert_allclose(np.reshape(covered, (-1, 2)).mean(axis=0), 0.905, atol=0.035)


@tolerate.untested_rows
@pytest.mark.parametrize("interval", ["adaptive", "constant"])
def test_memory_is_bounded(regression, interval):
    model = Regressor(n_estimators=3, interval=interval, random_state=0).fit(
        *regression
    )
    new = np.tile(regression[0], (1700, 1))
    tracemalloc.start()
    bounds = model.predict_interval(new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(new) * 60 / 3
    assert_allclose(bounds[-60:], bounds[:60])


def test_refusals(regression):
    X, y = regression
    model = Regressor(random_state=0).fit(X, y)
    for level in (0, 1, 90, np.nan, "0.9"):
        with pytest.raises(ValueError, match="confidence_level must be"):
            model.predict_interval(X, level)
    with pytest.raises(ValueError, match=r"Too few rows.*needs 99"):
        model.predict_interval(X, 0.99)
    with pytest.raises(ValueError, match="refit=True"):
        model.set_params(refit=True).fit(X, y).predict(X, confidence_level=0.9)


@tolerate.still_falling
@pytest.mark.slow
def test_two_standard_errors_reach_the_true_error_with_few_subjects(descent):
    hits, groups = [], np.arange(48) // 3
    for seed in range(400):
        table = np.random.RandomState(seed).randn(16, 7)[groups]
        model = Regressor(descent(0.5), max_iter=2, random_state=seed)
        model.fit(table[:, :6], table[:, 0] + table[:, 6], groups=groups)
        misfit = [member.coef_ - np.eye(6)[0] for member in model.estimators_]
        true = 1 + np.square(misfit).sum(axis=1).mean()
        hits.append(
            abs(model.best_gamma_ - true) < 2 * model.gamma_se_[model.best_iter_ - 1]
        )
    assert 0.9 <= np.mean(hits) < 1
