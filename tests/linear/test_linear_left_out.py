"""The law's claims, against the errors of the rows themselves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import scale

from skbootstop import LinearEarlyStopAnalyzer

# These tables are made to belie the law.
CONTRADICTS = pytest.mark.filterwarnings("ignore:The validation rows contradict")
X, y = load_diabetes(return_X_y=True)
X = scale(X)


def fit(X, y, **params):
    return LinearEarlyStopAnalyzer(n_draws=100, random_state=0, **params).fit(X, y)


def stop(X, y, seed):
    """Return the weights at the stop, which do not depend on the law."""
    analyzer = LinearEarlyStopAnalyzer(noise_std=55, n_times=2, n_draws=1)
    return analyzer.set_params(random_state=seed).fit(X, y).coef_stop_


def with_a_rare_column(n_rows, seed=0):
    """Add a column that is next to zero in all rows but one, as a trace is."""
    rng = np.random.default_rng(seed)
    rows, trace = rng.permutation(len(y))[:n_rows], rng.normal(size=n_rows) / 1000
    trace[0] = 5
    return np.c_[X[rows], trace], y[rows]


def refit_without_each_row(X, y, alpha=0, fit_intercept=True, initial_coef=0):
    errors, start = [], np.zeros(X.shape[1]) + initial_coef * (alpha == 0)
    for others in ~np.eye(len(y), dtype=bool):
        A = X - fit_intercept * X[others].mean(axis=0)
        b = y - fit_intercept * y[others].mean() - A @ start
        stacked = np.r_[A[others], np.sqrt(alpha) * np.eye(len(start))]
        coef = np.linalg.lstsq(stacked, np.r_[b[others], 0 * start], rcond=1e-11)[0]
        errors.append((b - A @ coef)[~others] ** 2)
    return np.mean(errors)


@pytest.mark.parametrize(
    "params",
    [{}, {"alpha": 1e-5}, {"fit_intercept": False}, {"initial_coef": np.arange(13.0)}],
    ids=["plain", "decay", "no intercept", "start"],
)
@CONTRADICTS
def test_where_the_law_fails_the_end_has_its_leave_one_out_error(params):
    X, y = with_a_rare_column(60)
    # A copied column, and one whose only row is predicted without it.
    X, y = np.c_[X, X[:, 0], np.arange(60) == 7], y - y.mean()
    analyzer = fit(X, y, **params)
    end = analyzer.validation_fraction_curve().end_risk_all_rows
    assert_allclose(end, refit_without_each_row(X, y, **params), rtol=1e-5)
    text = analyzer.summary()
    assert text.startswith("Advice: stop early") and "over 10 times as much" in text
    assert "the rows' own leave-one-out errors" in text


@CONTRADICTS
def test_a_wide_table_has_its_leave_one_out_error_too():
    rng = np.random.default_rng(0)
    wide = X[:20] @ rng.normal(size=(10, 30)) + rng.normal(size=(20, 30)) / 100
    wide[0] += rng.normal(size=30) * 30
    end = fit(wide, y[:20]).validation_fraction_curve().end_risk_all_rows
    assert_allclose(end, refit_without_each_row(wide, y[:20]), rtol=1e-5)


@CONTRADICTS
def test_a_wrong_level_is_replaced_by_that_of_new_rows():
    """A row in a hundred has a wild cell, in a column that the stop relies on."""
    wild, ratios = X.copy(), []
    wild[::100, 2] = 100
    for start in (0, 100, 200, 300):
        seen, clean = slice(start, start + 100), slice(start + 1, start + 100)
        curve = fit(wild[seen], y[seen]).validation_fraction_curve()
        stops = [stop(wild[clean], y[clean], seed) for seed in range(6)]
        true = np.mean([np.var(y - wild @ coef) for coef in stops])
        ratios.append(np.interp(0.2, curve.fractions, curve.risk) / true)
    assert 0.5 < np.mean(ratios) < 2


def test_a_law_that_is_right_is_rarely_corrected():
    texts = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        rows, square = rng.permutation(len(y))[:60], rng.normal(size=(20, 25))
        texts.append(fit(X[rows], y[rows]).summary())
        texts.append(fit(square, square[:, 0] + rng.normal(size=20)).summary())
    assert sum("leave-one-out" in text for text in texts) <= 1
